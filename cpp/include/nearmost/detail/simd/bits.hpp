// Packing truth values into bits, and counting bits.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include "nearmost/detail/simd/integers.hpp"

namespace nearmost::simd {

using Words = Vector<std::uint32_t>;

/// One bit for each of 32 bytes, lowest first, set where the byte is not zero.
inline std::uint32_t nonzero_bytes(const std::uint8_t* bytes) {
#if defined(__AVX2__)
  const auto zeros = load<Vector<std::uint8_t, 32>>(bytes) == 0;
  return ~static_cast<std::uint32_t>(_mm256_movemask_epi8(std::bit_cast<__m256i>(zeros)));
#else
  const auto half = [](Bytes some) {
#if defined(__SSE2__)
    return static_cast<std::uint32_t>(_mm_movemask_epi8(std::bit_cast<__m128i>(some != 0)));
#else
    const auto flags = std::bit_cast<uint8x16_t>((some != 0) & (1 << lane_numbers<Bytes>() % 8));
    return vaddv_u8(vget_low_u8(flags)) | std::uint32_t{vaddv_u8(vget_high_u8(flags))} << 8U;
#endif
  };
  return half(load<Bytes>(bytes)) | half(load<Bytes>(bytes + 16)) << 16U;
#endif
}

/// Up to this many results of partial_popcount() may be added up for one call of total_popcount().
inline constexpr std::size_t max_partial_popcounts = 31;

#if defined(NEARMOST_AVX512) && defined(__AVX512VPOPCNTDQ__)

inline Words partial_popcount(Words bits) {
  return std::bit_cast<Words>(_mm512_popcnt_epi32(std::bit_cast<__m512i>(bits)));
}

inline Ints total_popcount(Words partial) { return std::bit_cast<Ints>(partial); }

#else

/// The set bits of each byte.
inline Words partial_popcount(Words bits) {
#if defined(__AVX2__) && !defined(NEARMOST_AVX512)
  const auto look_up = [](Words nibbles) {
    const __m256i counts =
        _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4));
    return std::bit_cast<Words>(
        _mm256_shuffle_epi8(counts, std::bit_cast<__m256i>(nibbles & 0x0F0F0F0F)));
  };
  return look_up(bits) + look_up(bits >> 4);
#elif defined(__aarch64__)
  return std::bit_cast<Words>(vcntq_u8(std::bit_cast<uint8x16_t>(bits)));
#else
  bits -= (bits >> 1) & 0x55555555;
  bits = (bits & 0x33333333) + ((bits >> 2) & 0x33333333);
  return (bits + (bits >> 4)) & 0x0F0F0F0F;
#endif
}

/// The set bits of each lane.
inline Ints total_popcount(Words partial) {
#if defined(__AVX2__) && !defined(NEARMOST_AVX512)
  const __m256i pairs = _mm256_maddubs_epi16(std::bit_cast<__m256i>(partial), _mm256_set1_epi8(1));
  return std::bit_cast<Ints>(_mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
#else
  const Words pairs = (partial & 0x00FF00FF) + ((partial >> 8) & 0x00FF00FF);
  return std::bit_cast<Ints>((pairs & 0xFFFF) + (pairs >> 16));
#endif
}

#endif

}  // namespace nearmost::simd
