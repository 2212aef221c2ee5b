// Sort keys: 32-bit integers that stand for doubles, so that one minimum finds a value and its
// place.
//
// A key is the top 32 bits of a double, with its lowest bits replaced by the double's place in a
// list. If a value is at most some limit, its key is at most key_limit() of that limit. Keys of
// values that are not negative ascend with the values, apart from those that nearly agree.
#pragma once

#include <array>
#include <span>

#include "nearmost/detail/simd/masks.hpp"

namespace nearmost::simd {

/// Eight doubles.
using Octet = std::array<Doubles, 8 / lanes<double>>;

/// The number of places that a key can name.
inline constexpr std::int32_t key_places = 64;
/// Is above every key_limit().
inline constexpr std::int32_t no_key = INT32_MAX;

inline std::int32_t key_limit(double limit) {
  const auto top = static_cast<std::int32_t>(std::bit_cast<std::int64_t>(limit) >> 32);
  return std::max(top, 0) | (key_places - 1);
}

inline std::size_t place_of(std::int32_t key) {
  return static_cast<std::size_t>(key & (key_places - 1));
}

/// The keys of eight values, none of which is NaN.
class Keys {
  static constexpr std::size_t width = std::min<std::size_t>(lanes<std::int32_t>, 8);
  using Part = Vector<std::int32_t, 4 * width>;

 public:
  Keys() = default;

  /// The values have the places from `first` on. Those whose bits in `wanted` are clear get no_key.
  // NOLINTNEXTLINE(*-member-init)
  [[gnu::always_inline]] Keys(const Octet& values, std::size_t first, std::uint32_t wanted) {
    for_parts([&](std::size_t p) {
      const Part lane = lane_numbers<Part>() + static_cast<std::int32_t>(p * width);
      const Part top = top_halves(values[2 * p], values[(2 * p + 1) % values.size()]);
      const Part keys = (top & -key_places) | (lane + static_cast<std::int32_t>(first));
      const Part bits = splat<Part>(1) << lane & static_cast<std::int32_t>(wanted);
      parts_[p] = bits == 0 ? splat<Part>(no_key) : keys;
    });
  }

  /// Replaces this key, if it is there, with no_key.
  void remove(std::int32_t key) {
    for_parts(
        [&](std::size_t p) { parts_[p] = parts_[p] == key ? splat<Part>(no_key) : parts_[p]; });
  }

  std::int32_t lowest() const { return least_lane(min(parts_[0], parts_[8 / width - 1])); }

  /// The lowest key from `from` on in a list, or no_key. No key may be negative. Subtracting
  /// `from` wraps the lower keys around to above every other.
  static std::int32_t lowest_from(std::int32_t from, std::span<const Keys> list) {
    using Unsigned = Vector<std::uint32_t, sizeof(Part)>;
    const auto start = static_cast<std::uint32_t>(from);
    auto least = splat<Unsigned>(no_key - start);
    for (const Keys& keys : list) {
      for_parts([&](std::size_t p) {
        least = min(least, std::bit_cast<Unsigned>(keys.parts_[p]) - start);
      });
    }
    return static_cast<std::int32_t>(least_lane(least) + start);
  }

  /// A bit for each key that is at most the limit.
  std::uint32_t at_most(std::int32_t limit) const {
#if defined(__AVX2__)
    return static_cast<std::uint32_t>(
        _mm256_movemask_ps(std::bit_cast<__m256>(parts_[0] <= limit)));
#else
    return simd::at_most(parts_[0], splat<Part>(limit)) |
           simd::at_most(parts_[1], splat<Part>(limit)) << 4U;
#endif
  }

 private:
  /// The top 32 bits of each double in `a`, and then in `b` if a part has space for those.
  static Part top_halves(Doubles a, Doubles b) {
#if defined(__AVX2__) && !defined(NEARMOST_AVX512)
    // GCC would use two slow permutations and a blend.
    const __m256 mixed = _mm256_shuffle_ps(_mm256_castpd_ps(a), _mm256_castpd_ps(b), 0xDD);
    return std::bit_cast<Part>(_mm256_permute4x64_pd(_mm256_castps_pd(mixed), 0xD8));
#else
    const Ints both = every_other<1>(std::bit_cast<Ints>(a), std::bit_cast<Ints>(b));
    return window<0>(both, both, std::make_index_sequence<width>{});
#endif
  }

  /// Unlike simd::lowest(), this stays in vector registers to the end, which is quicker.
  template <class V>
  static auto least_lane(V value) -> std::remove_reference_t<decltype(value[0])> {
    constexpr std::make_index_sequence<4> half;
    auto four = min(window<0>(value, value, half), window<4>(value, value, half));
    four = min(four, __builtin_shufflevector(four, four, 2, 3, 0, 1));
    return min(four, __builtin_shufflevector(four, four, 1, 0, 3, 2))[0];
  }

  template <class Step>
  [[gnu::always_inline]] static void for_parts(Step step) {
    unrolled<8 / width>(step);
  }

  Part parts_[8 / width];
};

}  // namespace nearmost::simd
