// The integer kernels, which take a norm between one query's codes and those of a vector of rows.
//
// A kernel's sum starts at the row's bias, takes one step() for each `cell` bytes of codes, and is
// finished by total(). With the query's bias added, that is the pair's value: at most half the
// squared norm plus 1 for L2, and the norm itself otherwise.
#pragma once

#include "nearmost/detail/metric/embedding.hpp"
#include "nearmost/detail/simd/integers.hpp"

namespace nearmost::detail {

template <class T, Norm Kind, int Limit>
struct KernelDefaults {
  using Code = T;
  static constexpr Norm norm = Kind;
  static constexpr int limit = Limit;     ///< no code's magnitude is larger
  static constexpr std::size_t cell = 4;  ///< the bytes of one row's codes in a step
  /// Whether values are known only modulo 2^16, and so can be too low.
  static constexpr bool wraps = false;
  static constexpr double step_cost = 1;  ///< in instructions
  static constexpr int row_offset = 0;  ///< added to the codes of rows; for L2, queries are negated

  static simd::Ints total(simd::Ints sums, std::int32_t /*query_bias*/) { return sums; }
};

/// No sum below overflows up to this many columns.
inline constexpr std::size_t max_quantized_columns = 1U << 14U;

/// |q - x|^2 / 2 = |q|^2 / 2 + |x|^2 / 2 - q.x. The biases are the halves, rounded up.
struct ByteProducts : KernelDefaults<std::int8_t, Norm::l2, simd::byte_limit> {
  static constexpr int row_offset = limit;
  static constexpr bool wraps = simd::byte_dots_wrap;
  static constexpr double step_cost = simd::vector_bytes > 16 ? 1 : 3;

  static simd::Ints step(simd::Ints sums, simd::Ints rows, simd::Ints query) {
    return simd::add_byte_dots(sums, rows, query);
  }

  /// Gives the value modulo 2^16. A value is never negative, so that is still a lower bound.
  static simd::Ints total(simd::Ints sums, std::int32_t query_bias) {
    if constexpr (!wraps) return sums;
    const simd::Ints both = simd::wrapping_add(sums, sums >> 16);
    return simd::wrapping_add(both, simd::splat<simd::Ints>(query_bias)) & 0xFFFF;
  }
};

/// The same in 16 bits. `limit` bounds a point's length here, so a sum stays within 1.5 limit^2.
struct ShortProducts : KernelDefaults<std::int16_t, Norm::l2, 32000> {
  static simd::Ints step(simd::Ints sums, simd::Ints rows, simd::Ints query) {
    return simd::add_short_dots(sums, rows, query);
  }
};

/// The L1 norm, as a sum of absolute differences. Rows and queries are offset to be unsigned.
struct ByteGapSums : KernelDefaults<std::int8_t, Norm::l1, 127> {
  static constexpr std::size_t cell = 8;
  static constexpr int row_offset = limit;

  static simd::Ints step(simd::Ints sums, simd::Ints rows, simd::Ints query) {
    return simd::add_byte_gaps(sums, rows, query);
  }
};

template <class V>
V absolute_difference(simd::Ints rows, simd::Ints query) {
  const V a = std::bit_cast<V>(rows);
  const V b = std::bit_cast<V>(query);
  return simd::max(a, b) - simd::min(a, b);
}

struct ShortGapSums : KernelDefaults<std::int16_t, Norm::l1, 16000> {
  static constexpr double step_cost = 2;

  static simd::Ints step(simd::Ints sums, simd::Ints rows, simd::Ints query) {
    return simd::add_short_dots(
        sums, std::bit_cast<simd::Ints>(absolute_difference<simd::Shorts>(rows, query)),
        simd::splat<simd::Ints>(0x00010001));
  }
};

/// The maximum norm. V is the vector type of the codes, which are offset so that none is negative.
template <class T, class V, int Limit>
struct LargestGaps : KernelDefaults<T, Norm::max, Limit> {
  static constexpr int row_offset = Limit;
  static constexpr double step_cost = 2;

  static simd::Ints larger(simd::Ints a, simd::Ints b) {
    return std::bit_cast<simd::Ints>(simd::max(std::bit_cast<V>(a), std::bit_cast<V>(b)));
  }

  static simd::Ints step(simd::Ints largest, simd::Ints rows, simd::Ints query) {
    return larger(largest, std::bit_cast<simd::Ints>(absolute_difference<V>(rows, query)));
  }

  static simd::Ints total(simd::Ints largest, std::int32_t /*query_bias*/) {
    largest = larger(largest, largest >> 16);
    return sizeof(T) == 1 ? larger(largest, largest >> 8) & 0xFF : largest & 0xFFFF;
  }
};

using ByteLargestGaps = LargestGaps<std::int8_t, simd::Bytes, 127>;
using ShortLargestGaps = LargestGaps<std::int16_t, simd::Shorts, 16000>;

}  // namespace nearmost::detail
