// The integer arithmetic of the quantized filters. All sums wrap on overflow.
#pragma once

#include <bit>
#include <cstdint>

#include "nearmost/detail/simd/masks.hpp"

namespace nearmost::simd {

using Bytes = Vector<std::uint8_t>;
using Shorts = Vector<std::int16_t>;

/// Forces `value` to be computed at this point. Without it, GCC starts all of a
/// kernel's products before it adds any, runs out of registers, and halves the speed.
inline Ints scheduling_barrier(Ints value) {
#if defined(__SSE2__)
  asm volatile("" : "+v"(value));
#endif
  return value;
}

/// Adds in lanes of type Lane, which is unsigned.
template <class Lane = std::uint32_t, class A, class B>
inline Ints wrapping_add(A a, B b) {
  return std::bit_cast<Ints>(std::bit_cast<Vector<Lane>>(a) + std::bit_cast<Vector<Lane>>(b));
}

inline Ints wrapping_subtract(Ints a, Ints b) {
  using Unsigned = Vector<std::uint32_t>;
  return std::bit_cast<Ints>(std::bit_cast<Unsigned>(a) - std::bit_cast<Unsigned>(b));
}

/// Adds to each lane the dot product of its two int16 values in `rows` and in `query`.
inline Ints add_short_dots(Ints sums, Ints rows, Ints query) {
#if defined(NEARMOST_AVX512)
  // Given the intrinsic, GCC 12 copies each sum to another register and back.
  asm("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(rows), "v"(query));
  return sums;
#elif defined(__AVX2__)
  return wrapping_add(
      sums, _mm256_madd_epi16(std::bit_cast<__m256i>(rows), std::bit_cast<__m256i>(query)));
#elif defined(__SSE2__)
  return wrapping_add(sums,
                      _mm_madd_epi16(std::bit_cast<__m128i>(rows), std::bit_cast<__m128i>(query)));
#elif defined(__aarch64__)
  const auto a = std::bit_cast<int16x8_t>(rows);
  const auto b = std::bit_cast<int16x8_t>(query);
  return wrapping_add(
      sums, vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b)));
#else
#error "nearmost supports x86-64 and AArch64"
#endif
}

/// add_byte_dots() adds to each lane the dot product of its four bytes in `rows`, each within
/// byte_limit of byte_offset, and its four signed bytes in `query`, each at most byte_limit in
/// size. Without an instruction for that, each half of a lane keeps its own sum, modulo 2^16.
#if defined(__ARM_FEATURE_DOTPROD)
inline constexpr int byte_limit = 127;
inline constexpr int byte_offset = 0;
inline constexpr bool byte_dots_wrap = false;

inline Ints add_byte_dots(Ints sums, Ints rows, Ints query) {
  return vdotq_s32(sums, std::bit_cast<int8x16_t>(rows), std::bit_cast<int8x16_t>(query));
}
#elif defined(NEARMOST_AVX512)
inline constexpr int byte_limit = 127;
inline constexpr int byte_offset = byte_limit;
inline constexpr bool byte_dots_wrap = false;

inline Ints add_byte_dots(Ints sums, Ints rows, Ints query) {
  asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(rows), "v"(query));
  return sums;
}
#else
inline constexpr int byte_limit = 90;  // so that two products fit int16
inline constexpr int byte_offset = byte_limit;
inline constexpr bool byte_dots_wrap = true;

inline Ints add_byte_dots(Ints sums, Ints rows, Ints query) {
#if defined(__AVX2__)
  return wrapping_add<std::uint16_t>(
      sums, _mm256_maddubs_epi16(std::bit_cast<__m256i>(rows), std::bit_cast<__m256i>(query)));
#else
  using Words = Vector<std::uint16_t>;
  const auto high = [](Words pairs) {
    return std::bit_cast<Words>(std::bit_cast<Shorts>(pairs) >> 8);
  };
  const auto a = std::bit_cast<Words>(rows);
  const auto b = std::bit_cast<Words>(query);
  return wrapping_add<std::uint16_t>(sums, (a & 0xFF) * high(b << 8) + (a >> 8) * high(b));
#endif
}
#endif

/// What add_byte_dots() costs, in instructions for products.
inline constexpr double byte_dots_cost = byte_dots_wrap && vector_bytes == 16 ? 3 : 1;

/// Adds to each even lane the absolute differences of the eight bytes that start there.
inline Ints add_byte_gaps(Ints sums, Ints rows, Ints query) {
#if defined(NEARMOST_AVX512)
  return wrapping_add(sums,
                      _mm512_sad_epu8(std::bit_cast<__m512i>(rows), std::bit_cast<__m512i>(query)));
#elif defined(__AVX2__)
  return wrapping_add(sums,
                      _mm256_sad_epu8(std::bit_cast<__m256i>(rows), std::bit_cast<__m256i>(query)));
#elif defined(__SSE2__)
  return wrapping_add(sums,
                      _mm_sad_epu8(std::bit_cast<__m128i>(rows), std::bit_cast<__m128i>(query)));
#else
  const auto gaps = vabdq_u8(std::bit_cast<uint8x16_t>(rows), std::bit_cast<uint8x16_t>(query));
  return wrapping_add(sums, vpaddlq_u32(vpaddlq_u16(vpaddlq_u8(gaps))));
#endif
}

inline Ints truncate(Floats values) { return __builtin_convertvector(values, Ints); }

/// Stores the low 8 or 16 bits of each lane, whose value must fit the signed type T.
template <class T>
inline void store_narrowed(T* out, Ints values) {
#if defined(__SSE2__) && !defined(NEARMOST_AVX512)
  // GCC would narrow these one lane at a time.
  const auto* halves = reinterpret_cast<const __m128i*>(&values);
  __m128i packed = _mm_packs_epi32(halves[0], halves[vector_bytes / 16 - 1]);
  if constexpr (sizeof(T) == 1) packed = _mm_packs_epi16(packed, packed);
  std::memcpy(out, &packed, vector_bytes / 4 * sizeof(T));
#else
  store(out, __builtin_convertvector(values, Vector<T, vector_bytes / 4 * sizeof(T)>));
#endif
}

}  // namespace nearmost::simd
