// Measures sparse rows by merging them, at a cost that ignores the column count.
#pragma once

#include "nearmost/detail/core/buffer.hpp"
#include "nearmost/detail/core/sparse_row.hpp"
#include "nearmost/detail/metric/fitted_metric.hpp"

namespace nearmost::detail {

/// A row whose nonzero values are all equal, as in one-hot data. For any other, `value` is NaN.
struct Indicator {
  double value = not_a_number;
  std::size_t count = 0;

  explicit Indicator(Row values = {}) {
    for (const double x : values) {
      if (x == 0) continue;
      value = count++ == 0 || x == value ? x : not_a_number;
      if (std::isnan(value)) return;
    }
  }
};

/// A distance is the dense metric's, over the columns where either row is nonzero. Two exceptions
/// agree with that to rounding, and let a search rank rows without reading them:
/// disjoint_distance() and depends_on_counts().
class SparseMetric {
 public:
  using Kind = SparseForm::Kind;

  /// The metric has a sparse form, and must outlive this.
  explicit SparseMetric(const FittedMetric& metric)
      : metric_(&metric),
        factors_(metric.traits().column_factors),
        kind_(metric.traits().sparse_form->kind),
        power_(metric.traits().sparse_form->p) {}

  bool is(Kind kind) const { return kind_ == kind; }
  const Power& power() const { return power_; }
  /// Whether terms() raises values to the power p, because p is neither 1 nor 2.
  bool has_powers() const { return power_.whole != 1 && power_.whole != 2; }

  /// Each value times its column's factor; then raised to p if has_powers(), or 1 for canberra.
  Row terms(SparseRow row, std::vector<double>& scratch) const {
    if (factors_.empty() && !has_powers() && !is(Kind::canberra)) return row.values;
    double* terms = reserve_values(scratch, row.size());
    for (std::size_t i = 0; i < row.size(); ++i) {
      const double value = row.values[i] * factor(row.columns[i]);
      terms[i] = has_powers() ? power_(std::abs(value)) : value;
      if (is(Kind::canberra)) terms[i] = value == 0 ? 0 : 1;
    }
    return {terms, row.size()};
  }

  double factor(std::int64_t column) const {
    return factors_.empty() ? 1 : factors_[static_cast<std::size_t>(column)];
  }

  /// A row's norm without its root, from its terms(). Zeros do not change its bits.
  double reduced_norm(Row terms, double scale = 1) const {
    if (is(Kind::chebyshev)) return largest_magnitude(terms) * scale;
    double sum = 0;
    for (const double term : terms) {
      sum += simd::unfused(power_.whole == 2 ? square(term * scale) : std::abs(term * scale));
    }
    return sum;
  }

  /// The distance between rows that share no nonzero column, from their reduced norms. It is NaN
  /// for norms so extreme that the rows must be merged after all, and otherwise never falls as one
  /// grows.
  double disjoint_distance(double a, double b) const {
    if (is(Kind::cosine)) return 1;
    if (is(Kind::inner_product)) return 0;
    if (is(Kind::braycurtis)) return a + b > 0 ? 1 : 0;
    if (is(Kind::chebyshev)) return std::max(a, b);
    if (a + b < min_safe_sum || std::max(a, b) > max_safe_sum) return not_a_number;
    if (!has_powers()) return is(Kind::norm) ? power_.root(a + b) : a + b;
    // pow() need not be monotone between adjacent numbers. It is between multiples of over 2p last
    // places, whose roots differ by a whole last place.
    const std::uint64_t step = std::uint64_t{1} << std::clamp(std::ilogb(power_.p) + 2, 0, 52);
    const std::uint64_t rounded = (std::bit_cast<std::uint64_t>(a + b) + step / 2) & ~(step - 1);
    return power_.root(std::bit_cast<double>(rounded));
  }

  /// A cap on the reduced norms that disjoint rows are ranked by. It is so far below max_safe_sum
  /// that any row whose norm is beyond that is farther than a row with this norm.
  static constexpr double large_norm = 1e299;

  /// Whether every column where two rows differ adds the same term. Their distance then depends
  /// only on how many values they have and share, because merging puts such rows in one fixed
  /// order.
  bool depends_on_counts(Indicator a, Indicator b) const {
    return a.value == b.value && factors_.empty() && (!is(Kind::cosine) || a.count == b.count);
  }

  double operator()(SparseRow a, SparseRow b, std::vector<double>& scratch) const {
    const std::size_t stride = a.size() + b.size() + 1;
    double* x = reserve_values(scratch, 2 * stride);
    double* y = x + stride;
    auto [size, shared] = factors_.empty() ? merge<false>(a, b, x, y) : merge<true>(a, b, x, y);
    if (shared == 0) {
      const double norm = reduced_norm(terms(a, scratch));
      const double distance = disjoint_distance(norm, reduced_norm(terms(b, scratch)));
      if (!std::isnan(distance)) return distance;
      factors_.empty() ? merge<false>(a, b, x, y) : merge<true>(a, b, x, y);  // terms() used x
    } else if (size > 16) {  // shorter sums are taken in order, where zeros change nothing
      const Indicator first(a.values);
      const Indicator second(b.values);
      const std::size_t longer = std::max(first.count, second.count);
      for (std::size_t i = 0; depends_on_counts(first, second) && i < size; ++i) {
        x[i] = i < longer ? first.value : 0;
        y[i] = i < shared || i >= longer ? first.value : 0;
      }
    }
    return metric_->merged_distance(x, y, size);
  }

  void distances(SparseRow query, const Rows& data, std::span<const Id> rows, double* out,
                 std::vector<double>& scratch) const {
    for (const Id row : rows) SparseRow::of(data, row).prefetch();
    for (const Id row : rows) *out++ = (*this)(query, SparseRow::of(data, row), scratch);
  }

 private:
  /// Writes both rows' values in the columns where either is nonzero or, with factors, their scaled
  /// gap and 0. Returns the number of those columns, and of the columns where both are nonzero.
  template <bool Weighted>
  std::pair<std::size_t, std::size_t> merge(SparseRow a, SparseRow b, double* x, double* y) const {
    using Bits = std::uint64_t;
    std::size_t size = 0;
    std::size_t shared = 0;
    const auto put = [&](Bits from_a, Bits from_b, std::int64_t column) {
      x[size] = std::bit_cast<double>(from_a);
      y[size] = std::bit_cast<double>(from_b);
      if (Weighted) x[size] = scaled_gap(x[size], std::exchange(y[size], 0), factor(column));
      size += (from_a | from_b) << 1U != 0 ? 1U : 0U;
      shared += std::min(from_a << 1U, from_b << 1U) != 0 ? 1U : 0U;
    };
    const auto bits = [](double value) { return std::bit_cast<Bits>(value); };
    std::size_t i = 0;
    std::size_t j = 0;
    while (i < a.size() && j < b.size()) {
      // These are masks, because a comparison would compile to an unpredictable branch.
      const auto in_a = static_cast<Bits>(~(b.columns[j] - a.columns[i]) >> 63);
      const auto in_b = static_cast<Bits>(~(a.columns[i] - b.columns[j]) >> 63);
      put(bits(a.values[i]) & in_a, bits(b.values[j]) & in_b, std::min(a.columns[i], b.columns[j]));
      i -= in_a;
      j -= in_b;
    }
    for (; i < a.size(); ++i) put(bits(a.values[i]), 0, a.columns[i]);
    for (; j < b.size(); ++j) put(0, bits(b.values[j]), b.columns[j]);
    return {size, shared};
  }

  const FittedMetric* metric_;
  Row factors_;
  Kind kind_;
  Power power_;
};

}  // namespace nearmost::detail
