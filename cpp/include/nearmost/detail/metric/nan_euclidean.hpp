// Euclidean distance over the columns that both rows have, scaled up to all the columns.
#pragma once

#include "nearmost/detail/metric/metric.hpp"
#include "nearmost/detail/simd/masks.hpp"

namespace nearmost {

/// NaN marks a missing value. Rows that share no column are at distance NaN.
struct NanEuclidean {
  static constexpr const char* registered_name = "nan_euclidean";

  static void describe(detail::MetricTraits& traits) { traits.allows_nan = true; }

  double operator()(Row a, Row b) const {
    const auto gap = [a, b](auto at) {
      return simd::max(simd::abs(at(a) - at(b)), decltype(at(a)){});
    };
    const double shared = detail::sum_columns(a.size(), [&](auto at) {
      using V = decltype(at(a));
      return simd::abs(at(a) - at(b)) >= 0.0 ? simd::splat<V>(1.0) : V{};
    });
    if (shared == 0) return detail::not_a_number;
    const double weight = static_cast<double>(a.size()) / shared;
    const double sum =
        detail::sum_columns(a.size(), [&](auto at) { return detail::square(gap(at)); });
    if (detail::in_safe_range(sum)) return std::sqrt(sum * weight);
    return detail::rescaled_norm(a.size(), gap) * std::sqrt(weight);
  }

  /// Taking min_safe_sum off covers squares that were rounded among the subnormals.
  static simd::Doubles lower_bounds(Row a, detail::InterleavedRows b) {
    simd::Vector<std::int64_t> count{};
    const auto square = [&](std::size_t column) {
      const simd::Doubles gap = a[column] - b[column];
      const auto is_shared = gap <= detail::infinity;
      count -= is_shared;  // A true lane is -1.
      return detail::square(is_shared ? gap : simd::Doubles{});
    };
    // Two columns a step halve the chain of additions, whose latency would set the pace.
    simd::Doubles sum = detail::sum_lower_bound(
        a.size() / 2, [&](std::size_t pair) { return square(2 * pair) + square(2 * pair + 1); });
    if (a.size() % 2 != 0) {
      sum += detail::sum_lower_bound(1, [&](std::size_t) { return square(a.size() - 1); });
    }
    // The last bit of 2^52 is worth 1, so this converts the counts to doubles.
    const simd::Doubles shared =
        std::bit_cast<simd::Doubles>(count + std::bit_cast<std::int64_t>(0x1p52)) - 0x1p52;
    const simd::Doubles safe = simd::max(
        simd::min(sum, simd::splat(detail::max_safe_sum)) - detail::min_safe_sum, simd::Doubles{});
    return simd::sqrt(safe / shared) * std::sqrt(static_cast<double>(a.size()));
  }
};

}  // namespace nearmost
