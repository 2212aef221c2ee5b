// The integer kernels, which take a norm between one query's codes and those of a vector of rows.
//
// A kernel's sum starts at the row's bias, takes one step() for each `cell` bytes of codes, and is
// finished by total(). With remainder() added, that is the pair's value: at most half the
// squared norm plus 2 for L2, and the norm itself otherwise.
#pragma once

#include "nearmost/detail/metric/embedding.hpp"
#include "nearmost/detail/simd/integers.hpp"
#include "nearmost/options.hpp"

namespace nearmost::detail {

/// No pair whose codes are at most this many steps apart has a larger value.
template <Norm Kind>
double value_of(double steps) {
  return Kind == Norm::l2 ? steps * steps / 2 + 2 : steps;
}

/// The codes of a pair with this value are at least this many steps apart.
template <Norm Kind>
double steps_of(double value) {
  return Kind == Norm::l2 ? std::sqrt(simd::max(2 * value - 4, 0.0)) : value;
}

/// A lower bound on the reduced distance of a pair with this value, if rounding moved the two
/// points by `error` steps together, and a step is `unit` long.
template <Norm Kind>
double lower_bound_of(double value, double error, double unit) {
  const double norm = simd::max(steps_of<Kind>(value) - error, 0.0) * unit;
  return Kind == Norm::l2 ? norm * norm : norm;
}

/// Which half of a lane adds up this column, in a kernel that wraps. Column may be a vector.
template <class Column>
Column half_of(Column column) {
  return column >> 1 & 1;
}

/// The bias whose halves are these two, modulo 2^16.
inline std::int32_t packed_halves(std::int64_t low, std::int64_t high) {
  return static_cast<std::int32_t>((low & 0xFFFF) | (high & 0xFFFF) << 16);
}

/// How many codes a point takes in memory. Those past the columns are the same for all points.
inline std::size_t code_stride(std::size_t columns) { return round_up(columns, 16); }

template <class T, Norm Kind, int Limit>
struct KernelDefaults {
  using Code = T;
  static constexpr Norm norm = Kind;
  static constexpr int limit = Limit;     ///< no code's magnitude is larger
  static constexpr std::size_t cell = 4;  ///< the bytes of one row's codes in a step
  /// Whether each half of a lane keeps its own sum, modulo 2^16. Its bias is then two halves too.
  static constexpr bool wraps = false;
  static constexpr double step_cost = 1;  ///< in instructions
  static constexpr int row_offset = 0;  ///< added to the codes of rows; for L2, queries are negated

  static simd::Ints total(simd::Ints sums, std::int32_t /*query_bias*/) { return sums; }
  static std::int32_t remainder(std::int32_t query_bias) { return query_bias; }
};

/// No sum below overflows up to this many columns.
inline constexpr std::size_t max_quantized_columns = 1U << 14U;

/// |q - x|^2 / 2 = |q|^2 / 2 + |x|^2 / 2 - q.x. The biases are the halves, rounded up.
struct ByteProducts : KernelDefaults<std::int8_t, Norm::l2, simd::byte_limit> {
  static constexpr int row_offset = simd::byte_offset;
  static constexpr bool wraps = simd::byte_dots_wrap;
  static constexpr double step_cost = simd::byte_dots_cost;

  static simd::Ints step(simd::Ints sums, simd::Ints rows, simd::Ints query) {
    return simd::add_byte_dots(sums, rows, query);
  }

  /// Each half of a lane gives the value for its own columns, modulo 2^16. That value is never
  /// negative, so the residue is a lower bound on it. Taking 2^15 off each half lets one signed
  /// multiplication add the two.
  static simd::Ints total(simd::Ints sums, std::int32_t query_bias) {
    if constexpr (!wraps) return sums;
    const auto bias = simd::splat<simd::Ints>(query_bias ^ packed_halves(0x8000, 0x8000));
    return simd::add_short_dots(simd::Ints{}, simd::wrapping_add<std::uint16_t>(sums, bias),
                                simd::splat<simd::Ints>(0x00010001));
  }

  static std::int32_t remainder(std::int32_t query_bias) { return wraps ? 0x10000 : query_bias; }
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

/// Calls use(kernel) with the kernel for a quantized plan and a norm.
template <class Use>
auto with_kernel(Plan plan, Norm norm, const Use& use) {
  const bool is_8_bit = plan == Plan::int8 || plan == Plan::projected_int8;
  if (norm == Norm::l2) return is_8_bit ? use(ByteProducts{}) : use(ShortProducts{});
  if (norm == Norm::l1) return is_8_bit ? use(ByteGapSums{}) : use(ShortGapSums{});
  return is_8_bit ? use(ByteLargestGaps{}) : use(ShortLargestGaps{});
}

}  // namespace nearmost::detail
