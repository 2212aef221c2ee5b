// The k-th lowest of a stream of keys, rounded up, kept without a branch.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <utility>

#include "nearmost/detail/core/selection.hpp"

namespace nearmost::detail {

/// A sorted list of the top 32 bits of each key. Read as floats, those are in the keys' order, or
/// else NaN, which counts as infinite. Inserting x1 <= ... <= x4 turns entry i into the least of
/// itself and each max(entry i - j, xj).
class KthSmallest {
 public:
  static constexpr std::size_t per_vector = simd::lanes<float>;
  static constexpr std::size_t most = 4 * per_vector;

  void clear(std::size_t k) {
    k_ = k;
    lowest_ = infinity;
    for (simd::Floats& part : list_) part = simd::splat<simd::Floats>(beyond);
  }

  /// Overwrites the four keys after the last.
  void insert(double* keys, std::size_t count) {
    if (k_ == 1) {
      simd::Doubles lowest = simd::splat(lowest_);
      for_vectors(count, [&](std::size_t at, std::uint32_t live) {
        lowest = simd::blend(live, simd::min(simd::load(keys + at), lowest), lowest);
      });
      lowest_ = simd::lowest(lowest);
      return;
    }
    for (std::size_t i = 0; i < 4; ++i) keys[count + i] = infinity;
    if (k_ <= per_vector) {
      insert_in<1>(keys, count);
    } else {
      insert_in_many(keys, count);
    }
  }

  /// No less than the k-th lowest key; infinite while there are fewer.
  double kth() const {
    if (k_ == 1) return lowest_;
    // Adding 0 turns -0, which ties with +0, into it.
    const float top = list_[(k_ - 1) / per_vector][(k_ - 1) % per_vector] + 0.0F;
    const std::uint64_t bits = std::bit_cast<std::uint32_t>(top);
    return top == beyond ? infinity : std::bit_cast<double>((bits + (top >= 0 ? 1 : 0)) << 32U);
  }

 private:
  static constexpr float beyond = std::numeric_limits<float>::infinity();
  static_assert(std::endian::native == std::endian::little);

  [[gnu::flatten, gnu::noinline]] void insert_in_many(const double* keys, std::size_t count) {
    if (k_ <= 2 * per_vector) return insert_in<2>(keys, count);
    if (k_ <= 3 * per_vector) return insert_in<3>(keys, count);
    insert_in<4>(keys, count);
  }

  template <std::size_t Vectors>
  void insert_in(const double* keys, std::size_t count) {
    using simd::Floats;
    Floats list[Vectors];
    simd::unrolled<Vectors>([&](std::size_t v) { list[v] = list_[v]; });
    std::size_t done = 0;
    do {
      Floats x[4];
      simd::unrolled<4>([&](std::size_t j) {
        const auto top = simd::load<float>(reinterpret_cast<const char*>(keys + done + j) + 4);
        x[j] = simd::min(simd::splat<Floats>(top), simd::splat<Floats>(beyond));
      });
      const auto order = [](Floats& a, Floats& b) {
        b = simd::max(std::exchange(a, simd::min(a, b)), b);
      };
      order(x[0], x[1]), order(x[2], x[3]), order(x[0], x[2]), order(x[1], x[3]), order(x[1], x[2]);
      Floats before = simd::splat<Floats>(-beyond);
      simd::unrolled<Vectors>([&](std::size_t v) {
        const Floats old = list[v];
        const Floats near = simd::min(simd::max(simd::shift_in<1>(before, old), x[0]),
                                      simd::max(simd::shift_in<2>(before, old), x[1]));
        const Floats far = simd::min(simd::max(simd::shift_in<3>(before, old), x[2]),
                                     simd::max(simd::shift_in<4>(before, old), x[3]));
        list[v] = simd::min(simd::min(old, near), far);
        before = old;
      });
      done += 4;
    } while (done < count);
    simd::unrolled<Vectors>([&](std::size_t v) { list_[v] = list[v]; });
  }

  simd::Floats list_[most / per_vector] = {};
  std::size_t k_ = 1;
  double lowest_ = infinity;  // stands in for the list if k is 1
};

}  // namespace nearmost::detail
