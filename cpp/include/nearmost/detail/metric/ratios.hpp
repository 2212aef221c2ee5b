// Gaps relative to the size of the values. 0 / 0 counts as 0.
#pragma once

#include "nearmost/detail/metric/metric.hpp"

namespace nearmost {

/// The sum of |a - b| / (|a| + |b|).
struct Canberra {
  static constexpr const char* registered_name = "canberra";
  static constexpr bool triangle_inequality = true;
  static detail::SparseForm sparse_form() { return {detail::SparseForm::Kind::canberra, 1}; }

  double operator()(Row a, Row b) const {
    return detail::sum_columns(a.size(), [&](auto at) {
      auto x = at(a);
      auto y = at(b);
      const auto overflows = simd::abs(x) + simd::abs(y) > std::numeric_limits<double>::max();
      x = overflows ? x / 2 : x;
      y = overflows ? y / 2 : y;
      const auto size = simd::abs(x) + simd::abs(y);
      return size > 0.0 ? simd::abs(x - y) / size : size;
    });
  }

  /// A term whose size overflows counts as 0.
  static simd::Doubles lower_bounds(Row a, detail::InterleavedRows b) {
    return detail::sum_lower_bound(a.size(), [&](std::size_t c) {
      return simd::max(simd::abs(a[c] - b[c]) / (std::abs(a[c]) + simd::abs(b[c])),
                       simd::Doubles{});
    });
  }
};

/// The sum of |a - b| over the sum of |a| + |b|. That is scikit-learn's definition; SciPy's
/// divides by the sum of |a + b|, which differs where signs do.
struct BrayCurtis {
  static constexpr const char* registered_name = "braycurtis";
  static detail::SparseForm sparse_form() { return {detail::SparseForm::Kind::braycurtis, 1}; }

  /// A prepared row ends with the sum of its magnitudes.
  static void describe(detail::MetricTraits& traits) {
    traits.prepared_columns = traits.columns + 1;
  }

  static void prepare(std::span<double> row) {
    row.back() = detail::total_magnitude(row.first(row.size() - 1));
  }

  double operator()(Row a, Row b) const {
    const std::size_t columns = a.size() - 1;
    const double size = a.back() + b.back();
    if (size == 0) return 0;
    if (size < 1e300) {
      return detail::sum_columns(columns, [&](auto at) { return simd::abs(at(a) - at(b)); }) / size;
    }
    const auto small = [](auto value) { return value * 0x1p-64; };
    const auto gap = [&](auto at) { return simd::abs(small(at(a)) - small(at(b))); };
    const auto both = [&](auto at) { return simd::abs(small(at(a))) + simd::abs(small(at(b))); };
    return detail::sum_columns(columns, gap) / detail::sum_columns(columns, both);
  }

  static simd::Doubles lower_bounds(Row a, detail::InterleavedRows b) {
    const std::size_t columns = a.size() - 1;
    const simd::Doubles size = a.back() + b[columns];
    const auto sum =
        detail::sum_lower_bound(columns, [&](std::size_t c) { return simd::abs(a[c] - b[c]); });
    return size < 1e300 ? simd::max(sum / size, simd::Doubles{}) : simd::Doubles{};
  }
};

}  // namespace nearmost
