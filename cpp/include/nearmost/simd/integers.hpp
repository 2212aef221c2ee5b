// The integer multiply-adds behind the scan's screens. All lanes wrap on overflow.
#pragma once

#include <bit>
#include <cstdint>

#include "nearmost/simd/vectors.hpp"

namespace nearmost::simd {

using Bytes = Vector<std::uint8_t>;

/// For each 16-bit lane, the dot product of its two unsigned bytes in `rows` and its two signed
/// bytes in `query`. The product must fit int16.
inline Vector<std::uint16_t> dot_byte_pairs(Bytes rows, Bytes query) {
  using Words = Vector<std::uint16_t>;
#if defined(__AVX2__)
  return std::bit_cast<Words>(
      _mm256_maddubs_epi16(std::bit_cast<__m256i>(rows), std::bit_cast<__m256i>(query)));
#else
  const auto high_signed = [](Words pairs) {
    return std::bit_cast<Words>(std::bit_cast<Vector<std::int16_t> >(pairs) >> 8);
  };
  const auto a = std::bit_cast<Words>(rows);
  const auto b = std::bit_cast<Words>(query);
  return (a & 0xFF) * high_signed(b << 8) + (a >> 8) * high_signed(b);
#endif
}

/// For each 32-bit lane, the dot product of its two int16 values in `rows` and in `query`.
inline Vector<std::uint32_t> dot_short_pairs(Bytes rows, Bytes query) {
  using Words = Vector<std::uint32_t>;
#if defined(__AVX2__)
  return std::bit_cast<Words>(
      _mm256_madd_epi16(std::bit_cast<__m256i>(rows), std::bit_cast<__m256i>(query)));
#elif defined(__SSE2__)
  return std::bit_cast<Words>(
      _mm_madd_epi16(std::bit_cast<__m128i>(rows), std::bit_cast<__m128i>(query)));
#elif defined(__aarch64__)
  const auto a = std::bit_cast<int16x8_t>(rows);
  const auto b = std::bit_cast<int16x8_t>(query);
  return std::bit_cast<Words>(
      vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b)));
#else
#error "nearmost supports x86-64 and AArch64"
#endif
}

/// For each 64-bit lane, the sum of the absolute differences of its eight bytes.
inline Vector<std::int64_t> sum_byte_gaps(Bytes rows, Bytes query) {
  using Words = Vector<std::int64_t>;
#if defined(__AVX2__)
  return std::bit_cast<Words>(
      _mm256_sad_epu8(std::bit_cast<__m256i>(rows), std::bit_cast<__m256i>(query)));
#elif defined(__SSE2__)
  return std::bit_cast<Words>(
      _mm_sad_epu8(std::bit_cast<__m128i>(rows), std::bit_cast<__m128i>(query)));
#else
  const auto gaps = vabdq_u8(std::bit_cast<uint8x16_t>(rows), std::bit_cast<uint8x16_t>(query));
  return std::bit_cast<Words>(vpaddlq_u32(vpaddlq_u16(vpaddlq_u8(gaps))));
#endif
}

}  // namespace nearmost::simd
