// For metrics that no norm bounds well: a lower bound on the distance, to many rows at once.
#pragma once

#include <numbers>

#include "nearmost/detail/core/basics.hpp"
#include "nearmost/detail/simd/vectors.hpp"

namespace nearmost::detail {

/// As many prepared rows as a vector has lanes, stored column by column.
struct InterleavedRows {
  const double* values;

  simd::Doubles operator[](std::size_t column) const {
    return simd::load(values + column * simd::lanes<double>);
  }
};

/// The sum of term(column), none of them negative, less 2^-20 of it. That is far more than another
/// order of summation, a fused product and the few roundings that follow can change it by.
template <class Term>
[[gnu::always_inline]] inline simd::Doubles sum_lower_bound(std::size_t columns, Term term) {
  simd::Doubles sum{};
  for (std::size_t column = 0; column < columns; ++column) sum += term(column);
  return sum * (1 - 0x1p-20);
}

/// At most x^p, but for a relative rounding error under 1e-12, and within about 2e-4 (p + 1) of
/// it. x is not negative. Gives 0 where x or the result is subnormal, and NaN unless x is finite.
///
/// With x = 2^e m, ln m = 2 (s + s^3 / 3 + ...) for s = (m - 1) / (m + 1). With p log2 x = n + f,
/// 2^f = 1 + t + t^2 / 2 + ... for t = f ln 2. No term is negative, so cutting them short is safe.
inline simd::Doubles pow_lower_bound(simd::Doubles x, double p) {
  using simd::Doubles;
  using Bits = simd::Vector<std::uint64_t>;
  constexpr auto one = std::bit_cast<std::uint64_t>(1.0);
  constexpr double whole = 0x1.8p52;  // its last bit is worth 1
  const auto bits = std::bit_cast<Bits>(x);
  const auto e = std::bit_cast<Doubles>(bits >> 52 | std::bit_cast<std::uint64_t>(whole));
  const auto m = std::bit_cast<Doubles>((bits << 12 >> 12) | one);
  const Doubles s = (m - 1) / (m + 1);
  const Doubles ln_m = s * (2 + s * s * (2.0 / 3 + s * s * 0.4));
  Doubles y = p * (e - (whole + 1023) + ln_m * std::numbers::log2e);
  y = simd::min(simd::max(y, simd::splat(-1022.5)), simd::splat(1024.5));  // 2^n is then 0 or inf
  const Doubles n = y - 0.5 + whole;
  const Doubles t = (y - (n - whole)) * std::numbers::ln2;
  const Doubles rest = 1 + t * (1 + t * (0.5 + t * (1.0 / 6 + t * (1.0 / 24 + t * (1.0 / 120)))));
  const auto scale = std::bit_cast<Doubles>((std::bit_cast<Bits>(n) << 52) + one);
  return x < std::numeric_limits<double>::min() ? Doubles{} : rest * scale + x * 0;
}

}  // namespace nearmost::detail
