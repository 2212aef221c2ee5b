// Vectors of the width that the compile flags allow, and arithmetic on them.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include "nearmost/detail/platform/config.hpp"

#if defined(__SSE2__)
// GCC 12.2 warns inside its own AVX-512 intrinsics (GCC bug 105593).
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__) || \
    (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#error "nearmost needs IEEE arithmetic: compile this file without -ffast-math and its parts"
#elif defined(__clang__) && defined(__SSE2__)
// Clang has no macro for the other parts, but rejects this pragma under them, and prints its line.
#pragma float_control(except, on, push)  // nearmost needs IEEE arithmetic
#pragma float_control(pop)
#endif

namespace nearmost::simd {

#if defined(NEARMOST_AVX512)
inline constexpr const char* level = "avx512";
inline constexpr std::size_t vector_bytes = 64;
inline constexpr std::size_t registers = 32;
#elif defined(__AVX2__)
inline constexpr const char* level = "avx2";
inline constexpr std::size_t vector_bytes = 32;
inline constexpr std::size_t registers = 16;
#elif defined(__aarch64__)
#if defined(__ARM_FEATURE_DOTPROD)
inline constexpr const char* level = "dotprod";
#else
inline constexpr const char* level = "neon";
#endif
inline constexpr std::size_t vector_bytes = 16;
inline constexpr std::size_t registers = 32;
#else
inline constexpr const char* level = "baseline";
inline constexpr std::size_t vector_bytes = 16;
inline constexpr std::size_t registers = 16;
#endif

template <class T, std::size_t Bytes>
struct VectorOf {
  // GCC drops the attribute from an alias whose type is dependent.
  typedef T type __attribute__((vector_size(Bytes)));  // NOLINT(modernize-use-using)
};

template <class T, std::size_t Bytes = vector_bytes>
using Vector = typename VectorOf<T, Bytes>::type;

using Doubles = Vector<double>;
using Pair = Vector<double, 16>;
template <class T>
inline constexpr std::size_t lanes = vector_bytes / sizeof(T);

template <class V = Doubles>
inline V load(const void* from) {
  V value;  // NOLINT(*-member-init)
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class V>
inline void store(void* to, V value) {
  std::memcpy(to, &value, sizeof value);
}

/// `value` in every lane. V may be a scalar.
template <class V = Doubles, class T>
inline V splat(T value) {
  return value - V{};
}

/// {lane(0), lane(1), ...}.
template <class Lane>
inline Doubles from_lanes(Lane lane) {
  return [&]<std::size_t... I>(std::index_sequence<I...>) {
    return Doubles{lane(I)...};
  }(std::make_index_sequence<lanes<double>>{});
}

/// A vector's worth of values, widened to double.
template <class T>
inline Doubles widen(const T* values) {
  if constexpr (std::is_same_v<T, double>) return load(values);
#if defined(NEARMOST_AVX512)
  if constexpr (std::is_same_v<T, std::uint8_t>) {
    return _mm512_cvtepi32_pd(_mm256_cvtepu8_epi32(_mm_loadu_si64(values)));
  }
  if constexpr (std::is_same_v<T, std::int8_t>) {
    return _mm512_cvtepi32_pd(_mm256_cvtepi8_epi32(_mm_loadu_si64(values)));
  }
#elif defined(__AVX2__)
  if constexpr (std::is_same_v<T, std::uint8_t>) {
    return _mm256_cvtepi32_pd(_mm_cvtepu8_epi32(_mm_cvtsi32_si128(load<int>(values))));
  }
  if constexpr (std::is_same_v<T, std::int8_t>) {
    return _mm256_cvtepi32_pd(_mm_cvtepi8_epi32(_mm_cvtsi32_si128(load<int>(values))));
  }
  if constexpr (std::is_same_v<T, float>) return _mm256_cvtps_pd(load<__m128>(values));
#endif
  return from_lanes([&](std::size_t lane) -> double { return values[lane]; });
}

/// The larger or the smaller value in each lane. If either is NaN, the result is `b`.
template <bool Largest, class V>
inline V extreme(V a, V b) {
#if defined(__AVX2__) && !defined(__clang__)
  // Where one side is a constant, GCC would compare and blend, which takes three times as long.
  if constexpr (requires { requires std::is_same_v<decltype(+a[0]), double>; }) {
    if constexpr (Largest) asm("vmaxpd %2, %1, %0" : "=v"(a) : "v"(a), "v"(b));
    if constexpr (!Largest) asm("vminpd %2, %1, %0" : "=v"(a) : "v"(a), "v"(b));
    return a;
  } else if constexpr (requires { requires std::is_same_v<decltype(+a[0]), float>; }) {
    if constexpr (Largest) asm("vmaxps %2, %1, %0" : "=v"(a) : "v"(a), "v"(b));
    if constexpr (!Largest) asm("vminps %2, %1, %0" : "=v"(a) : "v"(a), "v"(b));
    return a;
  }
#endif
  if constexpr (Largest) return a > b ? a : b;
  return a < b ? a : b;
}

template <class V>
inline V min(V a, V b) {
  return extreme<false>(a, b);
}

template <class V>
inline V max(V a, V b) {
  return extreme<true>(a, b);
}

template <class V>
inline V abs(V value) {
  if constexpr (std::is_floating_point_v<V>) {
    return std::fabs(value);
  } else {
    using Bits = Vector<std::int64_t, sizeof(V)>;
    return std::bit_cast<V>(std::bit_cast<Bits>(value) & INT64_MAX);
  }
}

/// `size`, which is not negative, with the sign of `value`.
template <class V>
inline V with_sign(V size, V value) {
  using Bits = std::conditional_t<std::is_floating_point_v<V>, std::int64_t,
                                  Vector<std::int64_t, sizeof(V)>>;
  return std::bit_cast<V>(std::bit_cast<Bits>(size) | (std::bit_cast<Bits>(value) & INT64_MIN));
}

/// Hides where `value` came from, so that no flag can fuse the product that made it into a sum.
template <class V>
inline V unfused(V value) {
#if defined(__SSE2__)
  asm("" : "+v"(value));
#elif defined(__aarch64__)
  asm("" : "+w"(value));
#else
  asm("" : "+m"(value));
#endif
  return value;
}

/// The lanes First, First + 1, ... of `a` followed by `b`.
template <std::size_t First, class V, std::size_t... Lane>
inline auto window(V a, V b, std::index_sequence<Lane...> /*lanes*/) {
  return __builtin_shufflevector(a, b, (First + Lane)...);
}

/// Folds the lanes into one with `join`, which also takes vectors, in no promised order.
template <class V, class Join>
inline auto fold(V value, Join join) {
  constexpr std::size_t half = sizeof(V) / sizeof(value[0]) / 2;
  if constexpr (half == 1) {
    return join(value[0], value[1]);
  } else {
    constexpr std::make_index_sequence<half> each;
    return fold(join(window<0>(value, value, each), window<half>(value, value, each)), join);
  }
}

/// Swaps each lane with the one whose number differs in the bits of `Flip`.
template <std::size_t Flip>
inline Doubles flip_lanes(Doubles value) {
  return [&]<std::size_t... Lane>(std::index_sequence<Lane...>) {
    return __builtin_shufflevector(value, value, (Lane ^ Flip)...);
  }(std::make_index_sequence<lanes<double>>{});
}

/// Folds the lanes in a fixed order: adjacent lanes, then adjacent pairs, and so on.
template <std::size_t Stride = 1, class Join>
inline double fold_pairwise(Doubles value, Join join) {
  const Doubles joined = join(value, flip_lanes<Stride>(value));
  if constexpr (2 * Stride == lanes<double>) {
    return joined[0];
  } else {
    return fold_pairwise<2 * Stride>(joined, join);
  }
}

template <class V>
inline auto sum(V value) {
  return fold(value, [](auto a, auto b) { return a + b; });
}

template <class V>
inline auto lowest(V value) {
  return fold(value, [](auto a, auto b) { return min(a, b); });
}

template <class V>
inline auto highest(V value) {
  return fold(value, [](auto a, auto b) { return max(a, b); });
}

/// The last `By` lanes of `before`, then the first of `after`.
template <std::size_t By, class V>
inline V shift_in(V before, V after) {
  constexpr std::size_t count = sizeof(V) / sizeof(after[0]);
  return window<count - By>(before, after, std::make_index_sequence<count>{});
}

/// The even lanes of `a` and then of `b`, or their odd lanes.
template <std::size_t Odd, class V>
inline V every_other(V a, V b) {
  return [&]<std::size_t... Lane>(std::index_sequence<Lane...>) {
    return __builtin_shufflevector(a, b, (2 * Lane + Odd)...);
  }(std::make_index_sequence<sizeof(V) / sizeof(a[0])>{});
}

/// {0, 1, 2, ...}.
template <class V>
inline V lane_numbers() {
  using Lane = std::remove_cvref_t<decltype(V{}[0])>;
  return []<std::size_t... I>(std::index_sequence<I...>) {
    return V{static_cast<Lane>(I)...};
  }(std::make_index_sequence<sizeof(V) / sizeof(Lane)>{});
}

/// Into [-limit, limit], with NaN as `limit`.
template <class V, class T>
inline V clamp(V value, T limit) {
  return max(min(value, splat<V>(limit)), splat<V>(-limit));
}

/// Writes change(value, index) for each value, in double precision, to `out`, which may be `from`.
/// `change` also takes a vector, with its first index.
template <class From, class To, class Change>
[[gnu::flatten]] inline void convert(const From* from, std::size_t count, To* out, Change change) {
  if (count < lanes<double>) {
    for (std::size_t i = 0; i < count; ++i)
      out[i] = static_cast<To>(change(static_cast<double>(from[i]), i));
    return;
  }
  const auto changed = [&](std::size_t i) {
    return __builtin_convertvector(change(widen(from + i), i),
                                   Vector<To, lanes<double> * sizeof(To)>);
  };
  const auto last = changed(count - lanes<double>);
  for (std::size_t i = 0; i + lanes<double> < count; i += lanes<double>) store(out + i, changed(i));
  store(out + count - lanes<double>, last);
}

/// Starts fetching a cache line. GCC drops any call to a function that only prefetches, so this one
/// claims a side effect.
inline void prefetch(const void* address) {
  __builtin_prefetch(address);
  asm volatile("");
}

/// Calls step(0), ..., step(Count - 1) with no loop left, so that arrays indexed by the step stay
/// in registers.
template <std::size_t Count, class Step>
[[gnu::always_inline, gnu::flatten]] inline void unrolled(Step step) {
  [&]<std::size_t... I>(std::index_sequence<I...>) __attribute__((always_inline, flatten)) {
    (step(I), ...);
  }(std::make_index_sequence<Count>{});
}

/// Transposes a square of vectors: lane j of vector i becomes lane i of vector j.
template <class V, std::size_t Count>
[[gnu::always_inline]] inline void transpose(V (&vectors)[Count]) {
  static_assert(sizeof(V) == Count * sizeof(vectors[0][0]));
  unrolled<std::bit_width(Count) - 1>([&](std::size_t /*round*/) {
    V before[Count];
    unrolled<Count>([&](std::size_t i) { before[i] = vectors[i]; });
    unrolled<Count / 2>([&](std::size_t i) {
      vectors[i] = every_other<0>(before[2 * i], before[2 * i + 1]);
      vectors[Count / 2 + i] = every_other<1>(before[2 * i], before[2 * i + 1]);
    });
  });
}

/// Writes the sum of each vector's `Spread` lanes, in no promised order of addition, and fills up a
/// whole vector after them. Each round packs twice as many sums into a vector.
template <std::size_t Spread, class T, class V, std::size_t Count>
[[gnu::always_inline]] inline void store_sums(T* out, const V (&vectors)[Count]) {
  if constexpr (Spread == 1) {
    std::memcpy(out, vectors, sizeof vectors);
  } else {
    V joined[(Count + 1) / 2];
    unrolled<(Count + 1) / 2>([&](std::size_t i) {
      const V a = vectors[2 * i];
      const V b = vectors[std::min(2 * i + 1, Count - 1)];
      joined[i] = every_other<0>(a, b) + every_other<1>(a, b);
    });
    store_sums<Spread / 2>(out, joined);
  }
}

}  // namespace nearmost::simd
