// Comparisons that give one bit a lane, lowest lane first, and operations on the chosen lanes.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "nearmost/detail/simd/vectors.hpp"

namespace nearmost::simd {

using Floats = Vector<float>;
using Ints = Vector<std::int32_t>;
/// As many 32-bit lanes as Doubles has.
using Ids = Vector<std::uint32_t, vector_bytes / 2>;

inline Floats to_floats(Ints values) { return __builtin_convertvector(values, Floats); }

inline constexpr std::uint32_t all_lanes = (1U << lanes<double>)-1;

/// The number of chosen lanes of Doubles.
inline std::size_t count(std::uint32_t chosen) {
#if defined(__AVX2__)
  return static_cast<std::size_t>(std::popcount(chosen));
#else
  return chosen - (chosen >> 1U);  // two lanes, and no instruction that counts bits
#endif
}

/// The first `wanted` lanes of Doubles, or all of them.
inline std::uint32_t first_lanes(std::size_t wanted) {
  return (1U << (wanted < lanes<double> ? wanted : lanes<double>)) - 1;
}

/// The lanes where a <= b. V is Doubles, Floats or Ints.
template <class V>
inline std::uint32_t at_most(V a, V b) {
#if defined(NEARMOST_AVX512)
  if constexpr (std::is_same_v<V, Doubles>) {
    return _mm512_cmp_pd_mask(a, b, _CMP_LE_OQ);
  } else if constexpr (std::is_same_v<V, Floats>) {
    return _mm512_cmp_ps_mask(a, b, _CMP_LE_OQ);
  } else {
    return _mm512_cmple_epi32_mask(std::bit_cast<__m512i>(a), std::bit_cast<__m512i>(b));
  }
#elif defined(__AVX2__)
  return static_cast<std::uint32_t>(sizeof(a[0]) == 8
                                        ? _mm256_movemask_pd(std::bit_cast<__m256d>(a <= b))
                                        : _mm256_movemask_ps(std::bit_cast<__m256>(a <= b)));
#elif defined(__SSE2__)
  return static_cast<std::uint32_t>(sizeof(a[0]) == 8
                                        ? _mm_movemask_pd(std::bit_cast<__m128d>(a <= b))
                                        : _mm_movemask_ps(std::bit_cast<__m128>(a <= b)));
#else
  using Mask = decltype(a <= b);
  return static_cast<std::uint32_t>(sum((a <= b) & (1 << lane_numbers<Mask>())));
#endif
}

/// The lanes where a < b, if neither is NaN.
inline std::uint32_t below(Doubles a, Doubles b) {
#if defined(NEARMOST_AVX512)
  return _mm512_cmp_pd_mask(a, b, _CMP_LT_OQ);
#else
  return at_most(b, a) ^ all_lanes;
#endif
}

inline double sqrt(double value) { return std::sqrt(value); }

inline Doubles sqrt(Doubles values) {
#if defined(NEARMOST_AVX512)
  return _mm512_maskz_sqrt_pd(0xFF, values);
#elif defined(__AVX2__)
  return _mm256_sqrt_pd(values);
#else
  return Doubles{std::sqrt(values[0]), std::sqrt(values[1])};
#endif
}

/// `a` in the chosen lanes and `b` in the others.
inline Doubles blend(std::uint32_t chosen, Doubles a, Doubles b) {
#if defined(NEARMOST_AVX512)
  return _mm512_mask_blend_pd(static_cast<__mmask8>(chosen), b, a);
#else
  using Bits = Vector<std::int64_t>;
  const Bits flags = splat<Bits>(1) << lane_numbers<Bits>();
  return (flags & chosen) == flags ? a : b;
#endif
}

/// Loads the `live` lanes, which come first. It reads nothing past them, where another thread may
/// be writing, unless no lane is live. V is Doubles or Ids.
template <class V = Doubles, class T>
[[gnu::always_inline]] inline V load_live(const T* from, std::uint32_t live) {
  if (__builtin_constant_p(live) && live == all_lanes) return load<V>(from);
#if defined(NEARMOST_AVX512)
  const auto mask = static_cast<__mmask8>(live);
  if constexpr (std::is_same_v<V, Doubles>) {
    return _mm512_maskz_loadu_pd(mask, from);
  } else {
    return std::bit_cast<V>(_mm256_maskz_loadu_epi32(mask, from));
  }
#elif defined(__AVX2__)
  // These instructions read the top bit of each lane of the mask.
  if constexpr (std::is_same_v<V, Doubles>) {
    const auto mask = splat<Vector<std::uint64_t>>(live) << Vector<std::uint64_t>{63, 62, 61, 60};
    return _mm256_maskload_pd(from, std::bit_cast<__m256i>(mask));
  } else {
    const Ids mask = splat<Ids>(live) << Ids{31, 30, 29, 28};
    return std::bit_cast<V>(
        _mm_maskload_epi32(reinterpret_cast<const int*>(from), std::bit_cast<__m128i>(mask)));
  }
#else
  return V{from[0], from[live >> 1U]};
#endif
}

/// Compresses the chosen lanes to the front, in order. V is Doubles or Ids.
template <class V>
inline V pack(V values, std::uint32_t chosen) {
#if defined(NEARMOST_AVX512)
  const auto mask = static_cast<__mmask8>(chosen);
  if constexpr (std::is_same_v<V, Doubles>) {
    return _mm512_mask_compress_pd(values, mask, values);
  } else {
    const auto raw = std::bit_cast<__m256i>(values);
    return std::bit_cast<V>(_mm256_mask_compress_epi32(raw, mask, raw));
  }
#elif defined(__AVX2__)
  constexpr std::uint32_t words = sizeof(values[0]) / 4;
  alignas(32) static constexpr auto sources = [] {
    std::array<std::array<std::uint32_t, std::size_t{4} * words>, 16> table{};
    for (std::uint32_t set = 0; set < 16; ++set) {
      for (std::uint32_t word = 0, out = 0; word < 4 * words; ++word) {
        if (((set >> (word / words)) & 1U) != 0) table[set][out++] = word;
      }
    }
    return table;
  }();
  if constexpr (words == 2) {
    return std::bit_cast<V>(
        _mm256_permutevar8x32_ps(std::bit_cast<__m256>(values), load<__m256i>(&sources[chosen])));
  } else {
    return std::bit_cast<V>(
        _mm_permutevar_ps(std::bit_cast<__m128>(values), load<__m128i>(&sources[chosen])));
  }
#else
  return V{values[~chosen & 1U], values[1]};
#endif
}

/// Appends the chosen lanes at `out`, and returns the new end. Writes nothing from `limit` on.
template <class T, class V>
inline T* append(T* out, [[maybe_unused]] const T* limit, V values, std::uint32_t chosen) {
  const std::size_t added = count(chosen);
  const V packed = pack(values, chosen);
#if defined(NEARMOST_AVX512)
  const auto mask = static_cast<__mmask8>((1U << added) - 1);
  if constexpr (std::is_same_v<V, Doubles>) {
    _mm512_mask_storeu_pd(out, mask, packed);
  } else {
    _mm256_mask_storeu_epi32(out, mask, std::bit_cast<__m256i>(packed));
  }
#else
  if (limit - out >= static_cast<std::ptrdiff_t>(lanes<double>)) {
    store(out, packed);
  } else {
    for (std::size_t lane = 0; lane < added; ++lane) out[lane] = packed[lane];
  }
#endif
  return out + added;
}

/// Orders each lane with the one whose number differs in the bits of `Flip`, the lesser first.
template <std::size_t Flip>
inline Doubles order_lanes(Doubles values) {
  const Doubles low = min(values, flip_lanes<Flip>(values));
  const Doubles high = max(values, flip_lanes<Flip>(values));
  return [&]<std::size_t... Lane>(std::index_sequence<Lane...>) {
    return __builtin_shufflevector(low, high,
                                   (Lane < (Lane ^ Flip) ? Lane : Lane + lanes<double>)...);
  }(std::make_index_sequence<lanes<double>>{});
}

}  // namespace nearmost::simd
