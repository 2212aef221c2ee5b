// The one order in which a distance adds up its columns, and its rescue from over- and underflow.
#pragma once

#include "nearmost/detail/core/basics.hpp"
#include "nearmost/detail/simd/vectors.hpp"

namespace nearmost {

/// One row, as a metric sees it.
using Row = std::span<const double>;

namespace detail {

/// Reads a row at one column, or at several columns side by side.
template <class V>
struct At {
  std::size_t column;
  V operator()(Row row) const { return simd::load<V>(row.data() + column); }
};

/// Up to this many columns are added in order.
inline constexpr std::size_t max_ordered_columns = 16;

/// Joins term(at) over the columns: in order up to 16 columns, and otherwise as eight partial
/// results by column mod 8, joined as ((0 1)(2 3))((4 5)(6 7)). Every SIMD level gives these bits.
template <class Term, class Join>
inline double fold_columns(std::size_t columns, Term term, Join join) {
  const auto one = [&](std::size_t column) { return simd::unfused(term(At<double>{column})); };
  if (columns <= max_ordered_columns) {
    double total = 0;
    for (std::size_t column = 0; column < columns; ++column) total = join(total, one(column));
    return total;
  }
  constexpr std::size_t vectors = 8 / simd::lanes<double>;
  simd::Doubles running[vectors] = {};
  std::size_t column = 0;
  for (; column + 8 <= columns; column += 8) {
    simd::unrolled<vectors>([&](std::size_t v) {
      const auto terms = term(At<simd::Doubles>{column + v * simd::lanes<double>});
      running[v] = join(running[v], simd::unfused(terms));
    });
  }
  // Joining 0 changes no partial result, as none of them is -0.
  simd::unrolled<vectors>([&](std::size_t v) {
    if (column + v * simd::lanes<double> >= columns) return;
    simd::Doubles last{};
    simd::unrolled<simd::lanes<double>>([&](std::size_t lane) {
      if (column + v * simd::lanes<double> + lane < columns)
        last[lane] = one(column + v * simd::lanes<double> + lane);
    });
    running[v] = join(running[v], last);
  });
  const auto part = [&](std::size_t v) { return simd::fold_pairwise(running[v], join); };
  if constexpr (vectors == 1)
    return part(0);
  else if constexpr (vectors == 2)
    return join(part(0), part(1));
  else
    return join(join(part(0), part(1)), join(part(2), part(3)));
}

template <class Term>
inline double sum_columns(std::size_t columns, Term term) {
  return fold_columns(columns, term, [](auto a, auto b) { return a + b; });
}

/// The largest term, or 0 if that is larger. NaN terms are passed over.
template <class Term>
inline double max_columns(std::size_t columns, Term term) {
  return fold_columns(columns, term, [](auto a, auto b) { return simd::max(b, a); });
}

template <class V>
inline V square(V value) {
  return value * value;
}

inline constexpr double min_safe_sum = 1e-280;
inline constexpr double max_safe_sum = 1e300;

/// Whether a plain sum of powers has neither overflowed nor lost digits to underflow, given the
/// largest factor that was applied to a power after it was rounded.
inline bool in_safe_range(double sum, double max_weight = 1) {
  return sum >= min_safe_sum * max_weight && sum <= max_safe_sum;
}

/// Raises magnitudes to the power p, and takes the p-th root of their sum.
struct Power {
  double p;
  int whole;  ///< p, if it is a whole number small enough to multiply out; otherwise 0

  explicit Power(double exponent)
      : p(exponent), whole(p >= 1 && p <= 16 && p == std::floor(p) ? static_cast<int>(p) : 0) {}

  /// V is a double or a vector of them.
  template <class V>
  V operator()(V size) const {
    V result = size;
    if (whole > 0) {
      for (int i = 1; i < whole; ++i) result *= size;
    } else if constexpr (std::is_same_v<V, double>) {
      result = std::pow(size, p);
    } else {
      result = simd::from_lanes([&](std::size_t lane) { return std::pow(size[lane], p); });
    }
    return result;
  }

  double root(double sum) const {
    if (whole == 1) return sum;
    return whole == 2 ? std::sqrt(sum) : std::pow(sum, 1 / p);
  }
};

/// Power for p = 2, which compiles to far less.
struct Square {
  static double root(double sum) { return std::sqrt(sum); }
  auto operator()(auto size) const { return size * size; }
};

/// The p-norm of value(at) over the columns, with each value first divided by the largest.
template <class Value, class P = Square>
[[gnu::noinline]] double rescaled_norm(std::size_t columns, Value value, P power = {}) {
  const double largest = max_columns(columns, [&](auto at) { return simd::abs(value(at)); });
  if (largest == 0 || std::isinf(largest)) return largest;
  const auto term = [&](auto at) { return power(simd::abs(value(at)) / largest); };
  return simd::unfused(largest * power.root(sum_columns(columns, term)));
}

/// |a - b| times a factor, which may fit a double even if the gap does not.
template <class V>
inline V scaled_gap(V a, V b, V factor) {
  const V gap = simd::abs(a - b);
  return gap < infinity ? gap * factor : simd::abs(a / 2 - b / 2) * factor * 2;
}

/// The Euclidean length of value(at) over the columns, at any scale.
template <class Value>
inline double length(std::size_t columns, Value value) {
  const double sum = sum_columns(columns, [&](auto at) { return square(value(at)); });
  return in_safe_range(sum) ? std::sqrt(sum) : rescaled_norm(columns, value);
}

inline double length(Row row) {
  return length(row.size(), [row](auto at) { return at(row); });
}

inline double largest_magnitude(Row row) {
  return max_columns(row.size(), [row](auto at) { return simd::abs(at(row)); });
}

inline double total_magnitude(Row row) {
  return sum_columns(row.size(), [row](auto at) { return simd::abs(at(row)); });
}

}  // namespace detail
}  // namespace nearmost
