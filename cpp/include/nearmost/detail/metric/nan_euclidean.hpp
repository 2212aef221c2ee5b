// Euclidean distance over the columns that both rows have, scaled up to all the columns.
#pragma once

#include "nearmost/detail/metric/metric.hpp"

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
    simd::Doubles shared{};
    const simd::Doubles sum = detail::sum_lower_bound(a.size(), [&](std::size_t c) {
      const simd::Doubles square = detail::square(a[c] - b[c]);
      shared = square >= 0 ? shared + 1 : shared;
      return simd::max(square, simd::Doubles{});
    });
    const simd::Doubles safe = simd::max(
        simd::min(sum, simd::splat(detail::max_safe_sum)) - detail::min_safe_sum, simd::Doubles{});
    return detail::pow_lower_bound(safe * static_cast<double>(a.size()) / shared, 0.5);
  }
};

}  // namespace nearmost
