// The metrics that measure sparse rows by merging them, at a cost that ignores the column count.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "nearmost/detail/core/sparse_row.hpp"
#include "nearmost/detail/metric/angular.hpp"
#include "nearmost/detail/metric/inner_product.hpp"
#include "nearmost/detail/metric/norms.hpp"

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
  double bulk(Row values, double scale = 1) const {
    double sum = 0;
    for (const double value : values) {
      sum += simd::unfused(is(Kind::manhattan) ? std::abs(value * scale) : square(value * scale));
    }
    return sum;
  }

  /// NaN for bulks so extreme that the rows must be merged after all. Otherwise it never falls as
  /// a bulk grows.
  double apart(double a, double b) const {
    if (is(Kind::cosine)) return 1;
    if (is(Kind::inner_product)) return 0;
    if (a + b < min_safe_sum || std::max(a, b) > max_safe_sum) return not_a_number;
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
    const double unshared = shared ? not_a_number : apart(bulk(x), bulk(y));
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
    using Bits = std::uint64_t;
    std::size_t size = 0;
    bool shared = false;
    const auto put = [&](Bits from_a, Bits from_b) {
      x[size] = std::bit_cast<double>(from_a);
      y[size] = std::bit_cast<double>(from_b);
      size += (from_a | from_b) << 1U != 0 ? 1U : 0U;
      shared |= std::min(from_a << 1U, from_b << 1U) != 0;
    };
    const auto bits = [](double value) { return std::bit_cast<Bits>(value); };
    std::size_t i = 0;
    std::size_t j = 0;
    while (i < a.size() && j < b.size()) {
      // Masks spare a branch that nothing could predict, and that any comparison here becomes.
      const auto in_a = static_cast<Bits>(~(b.columns[j] - a.columns[i]) >> 63);
      const auto in_b = static_cast<Bits>(~(a.columns[i] - b.columns[j]) >> 63);
      put(bits(a.values[i]) & in_a, bits(b.values[j]) & in_b);
      i -= in_a;
      j -= in_b;
    }
    for (; i < a.size(); ++i) put(bits(a.values[i]), 0);
    for (; j < b.size(); ++j) put(0, bits(b.values[j]));
    return {size, shared};
  }

  Kind kind_;
};

}  // namespace nearmost::detail
