// Metrics that count columns. Each is a formula on an Overlap, which a scan gets from packed bits.
// Its overlap_limit(d) is the inequality formula <= d with the denominator multiplied out.
#pragma once

#include "nearmost/detail/metric/metric.hpp"

namespace nearmost {
namespace detail {

template <class Test>
double count_columns(std::size_t columns, Test test) {
  return sum_columns(columns, [&]<class V>(At<V> at) {  //
    return test(at) ? simd::splat<V>(1.0) : V{};
  });
}

/// Any value but zero is true.
template <class Self>
struct Boolean {
  static void describe(MetricTraits& traits) { traits.is_boolean = true; }

  double operator()(Row a, Row b) const {
    const std::size_t n = a.size();
    return Self::from_overlap(
        {count_columns(n, [&](auto at) { return (at(a) != 0.0) && (at(b) != 0.0); }),
         count_columns(n, [&](auto at) { return at(a) != 0.0; }),
         count_columns(n, [&](auto at) { return at(b) != 0.0; }), static_cast<double>(n)});
  }
};

/// part / whole for counts, with 0 / 0 as 0.
inline double ratio(double part, double whole) { return part / (whole + (whole == 0 ? 1 : 0)); }

}  // namespace detail

/// The share of columns that differ, for any values.
struct Hamming {
  static constexpr const char* registered_name = "hamming";
  static constexpr bool triangle_inequality = true;

  static double from_overlap(detail::Overlap n) { return n.differing() / n.columns; }
  static detail::OverlapLimit overlap_limit(double d) { return {1, 0, -d}; }

  double operator()(Row a, Row b) const {
    return detail::count_columns(a.size(), [&](auto at) { return at(a) != at(b); }) /
           static_cast<double>(a.size());
  }

  /// Counts are exact in any order.
  static simd::Doubles lower_bounds(Row a, detail::InterleavedRows b) {
    simd::Doubles differing{};
    for (std::size_t c = 0; c < a.size(); ++c) differing = a[c] != b[c] ? differing + 1 : differing;
    return differing / static_cast<double>(a.size());
  }
};

/// Two all-false rows are at distance 0.
struct Jaccard : detail::Boolean<Jaccard> {
  static constexpr const char* registered_name = "jaccard";
  static constexpr bool triangle_inequality = true;

  static double from_overlap(detail::Overlap n) {
    return detail::ratio(n.differing(), n.differing() + n.both);
  }
  static detail::OverlapLimit overlap_limit(double d) { return {1 - d, -d, 0}; }
};

/// Two all-false rows are at distance NaN.
struct Dice : detail::Boolean<Dice> {
  static constexpr const char* registered_name = "dice";

  static double from_overlap(detail::Overlap n) { return n.differing() / (n.first + n.second); }
  static detail::OverlapLimit overlap_limit(double d) { return {1 - d, -2 * d, 0}; }
};

/// Also known as Sokal-Michener.
struct RogersTanimoto : detail::Boolean<RogersTanimoto> {
  static constexpr const char* registered_name = "rogerstanimoto";
  static constexpr bool triangle_inequality = true;

  static double from_overlap(detail::Overlap n) {
    return 2 * n.differing() / (n.columns + n.differing());
  }
  static detail::OverlapLimit overlap_limit(double d) { return {2 - d, 0, -d}; }
};

struct RussellRao : detail::Boolean<RussellRao> {
  static constexpr const char* registered_name = "russellrao";
  static constexpr bool triangle_inequality = true;

  static double from_overlap(detail::Overlap n) { return (n.columns - n.both) / n.columns; }
  static detail::OverlapLimit overlap_limit(double d) { return {0, -1, 1 - d}; }
};

/// Two all-false rows are at distance NaN.
struct SokalSneath : detail::Boolean<SokalSneath> {
  static constexpr const char* registered_name = "sokalsneath";

  static double from_overlap(detail::Overlap n) {
    return 2 * n.differing() / (2 * n.differing() + n.both);
  }
  static detail::OverlapLimit overlap_limit(double d) { return {2 - 2 * d, -d, 0}; }
};

struct Yule : detail::Boolean<Yule> {
  static constexpr const char* registered_name = "yule";

  static double from_overlap(detail::Overlap n) {
    const double discordant = (n.first - n.both) * (n.second - n.both);
    return detail::ratio(2 * discordant, n.both * n.neither() + discordant);
  }
};

}  // namespace nearmost
