// The k-th lowest of a stream of keys, rounded up, kept without a branch.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "nearmost/simd/masks.hpp"

namespace nearmost::detail {

/// A sorted list of the top 32 bits of each key, in vectors. Inserting x turns entry i into
/// min(entry i, max(entry i - 1, x)).
class LowestKeys {
 public:
  static constexpr std::size_t per_vector = simd::width / 4;
  static constexpr std::size_t most = 8 * per_vector;

  void clear(std::size_t k) {
    k_ = k;
    const std::size_t vectors = std::bit_ceil((k + per_vector - 1) / per_vector);
    for (std::size_t v = 0; v < vectors; ++v) {
      simd::store(&list_[v * per_vector], simd::splat<simd::Ints>(top_of_infinity));
    }
  }

  [[gnu::always_inline]] void insert(const double* keys, std::size_t count) {
    if (k_ == 1) {
      std::int32_t lowest = list_[0];
      for (std::size_t i = 0; i < count; ++i) lowest = std::min(lowest, top_of(keys[i]));
      list_[0] = lowest;
    } else if (k_ <= per_vector) {
      insert_in<1>(keys, count);
    } else if (k_ <= 2 * per_vector) {
      insert_in<2>(keys, count);
    } else if (k_ <= 4 * per_vector) {
      insert_in<4>(keys, count);
    } else {
      insert_in<8>(keys, count);
    }
  }

  /// No less than the k-th lowest key; infinite while there are fewer.
  double kth() const {
    const std::int32_t top = list_[k_ - 1];
    const std::int32_t above = top < 0 ? top ^ INT32_MAX : std::min(top + 1, top_of_infinity);
    return std::bit_cast<double>(std::int64_t{above} * (std::int64_t{1} << 32U));
  }

 private:
  static constexpr std::int32_t top_of_infinity = 0x7FF00000;

  /// Ordered as the keys are.
  static std::int32_t top_of(double key) {
    const auto top = static_cast<std::int32_t>(std::bit_cast<std::int64_t>(key) >> 32);
    return top ^ ((top >> 31) & INT32_MAX);
  }

  template <std::size_t Vectors>
  void insert_in(const double* keys, std::size_t count) {
    simd::Ints list[Vectors];
    simd::unrolled<Vectors>(
        [&](std::size_t v) { list[v] = simd::load<simd::Ints>(&list_[v * per_vector]); });
    for (std::size_t i = 0; i < count; ++i) {
      const auto key = simd::splat<simd::Ints>(top_of(keys[i]));
      simd::Ints before = key;
      simd::unrolled<Vectors>([&](std::size_t v) {
        const simd::Ints shifted = simd::shift_in(before, list[v]);
        before = list[v];
        list[v] = simd::min(list[v], simd::max(shifted, key));
      });
    }
    simd::unrolled<Vectors>([&](std::size_t v) { simd::store(&list_[v * per_vector], list[v]); });
  }

  alignas(simd::width) std::array<std::int32_t, most> list_{};
  std::size_t k_ = 1;
};

}  // namespace nearmost::detail
