// The metrics that measure sparse rows by merging them, at a cost that ignores the column count.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "nearmost/data/sparse_row.hpp"
#include "nearmost/metrics/angular.hpp"
#include "nearmost/metrics/inner_product.hpp"
#include "nearmost/metrics/norms.hpp"

namespace nearmost::detail {

/// A distance is the dense metric's, over the columns where either row is nonzero. Rows that share
/// no such column are instead apart() by their bulks alone, which agrees with that to rounding and
/// lets a search rank them without reading them.
class SparseMetric {
 public:
  enum class Kind : std::uint8_t { euclidean, sqeuclidean, manhattan, cosine, inner_product };

  static std::optional<SparseMetric> named(std::string_view name) {
    if (name == Euclidean::registered_name) return SparseMetric(Kind::euclidean);
    if (name == SquaredEuclidean::registered_name) return SparseMetric(Kind::sqeuclidean);
    if (name == Manhattan::registered_name) return SparseMetric(Kind::manhattan);
    if (name == Cosine::registered_name) return SparseMetric(Kind::cosine);
    if (name == InnerProduct::registered_name) return SparseMetric(Kind::inner_product);
    return {};
  }

  bool is(Kind kind) const { return kind_ == kind; }

  /// The sum of magnitudes for manhattan, and otherwise of squares. Zeros do not change its bits.
  double bulk(Row values, double zoom = 1) const {
    double sum = 0;
    for (const double value : values) {
      sum += simd::unfused(is(Kind::manhattan) ? std::abs(value * zoom) : square(value * zoom));
    }
    return sum;
  }

  /// NaN for bulks so extreme that the rows must be merged after all. Otherwise it never falls as
  /// a bulk grows.
  double apart(double a, double b) const {
    if (is(Kind::cosine)) return 1;
    if (is(Kind::inner_product)) return 0;
    if (a + b < least_safe_sum || std::max(a, b) > largest_safe_sum) return undefined;
    return is(Kind::euclidean) ? std::sqrt(a + b) : a + b;
  }

  /// So far below the largest bulk that apart() takes, that rows beyond that are farther too.
  static constexpr double large_bulk = 1e299;

  double operator()(SparseRow a, SparseRow b, std::vector<double>& scratch) const {
    const std::size_t stride = a.size() + b.size() + 1;
    scratch.resize(std::max(scratch.size(), 2 * stride));
    const auto [size, shared] = merge(a, b, scratch.data(), &scratch[stride]);
    const std::span x(scratch.data(), size);
    const std::span y(&scratch[stride], size);
    const double unshared = shared ? undefined : apart(bulk(x), bulk(y));
    if (!std::isnan(unshared)) return unshared;
    if (is(Kind::euclidean)) return Euclidean{}(x, y);
    if (is(Kind::sqeuclidean)) return SquaredEuclidean{}(x, y);
    if (is(Kind::manhattan)) return Manhattan{}(x, y);
    if (is(Kind::inner_product)) return InnerProduct()(x, y);
    const std::span marked_x(x.data(), size + 1);
    const std::span marked_y(y.data(), size + 1);
    Cosine::prepare(marked_x);
    Cosine::prepare(marked_y);
    return Cosine{}(marked_x, marked_y);
  }

  void distances(SparseRow query, const Rows& data, std::span<const Id> rows, double* out,
                 std::vector<double>& scratch) const {
    for (const Id row : rows) SparseRow::of(data, row).prefetch();
    for (const Id row : rows) *out++ = (*this)(query, SparseRow::of(data, row), scratch);
  }

 private:
  struct Merged {
    std::size_t size = 0;
    bool shared = false;
  };

  explicit SparseMetric(Kind kind) : kind_(kind) {}

  /// Writes both rows' values in the columns where either is nonzero.
  static Merged merge(SparseRow a, SparseRow b, double* x, double* y) {
    Merged merged;
    const auto put = [&](double from_a, double from_b) {
      x[merged.size] = from_a;
      y[merged.size] = from_b;
      merged.size += ((from_a != 0) | (from_b != 0)) ? 1U : 0U;
      merged.shared |= (from_a != 0) & (from_b != 0);
    };
    std::size_t i = 0;
    std::size_t j = 0;
    while (i < a.size() && j < b.size()) {
      // Multiplying by 0 or 1 spares a branch that nothing could predict.
      const int in_a = a.columns[i] <= b.columns[j] ? 1 : 0;
      const int in_b = b.columns[j] <= a.columns[i] ? 1 : 0;
      put(a.values[i] * in_a, b.values[j] * in_b);
      i += static_cast<std::size_t>(in_a);
      j += static_cast<std::size_t>(in_b);
    }
    for (; i < a.size(); ++i) put(a.values[i], 0);
    for (; j < b.size(); ++j) put(0, b.values[j]);
    return merged;
  }

  Kind kind_;
};

}  // namespace nearmost::detail
