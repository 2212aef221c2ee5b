// Tracks the k-th smallest of a stream of doubles, rounded up, in vector registers.
#pragma once

#include "nearmost/detail/core/selection.hpp"

namespace nearmost::detail {

/// Holds a sorted list of the top 32 bits of the smallest values. Read as floats, those bits are in
/// the values' order, or else NaN, which counts as infinite.
///
/// Insertion has no branch. Merging x1 <= ... <= x4 into the list turns entry i into the least of
/// itself and each max(entry i - j, xj).
class KthSmallest {
 public:
  static constexpr std::size_t max_k = 4 * simd::lanes<float>;

  void clear(std::size_t k) {
    k_ = k;
    minimum_ = infinity;
    for (simd::Floats& part : list_) part = simd::splat<simd::Floats>(empty);
  }

  /// Inserts `count` values. It uses the four places after them as padding, and overwrites those.
  void insert(double* values, std::size_t count) {
    if (k_ == 1) {
      simd::Doubles minima = simd::splat(minimum_);
      for_vectors(count, [&](std::size_t at, std::uint32_t live) {
        minima = simd::blend(live, simd::min(simd::load(values + at), minima), minima);
      });
      minimum_ = simd::lowest(minima);
      return;
    }
    for (std::size_t i = 0; i < 4; ++i) values[count + i] = infinity;
    k_ <= lanes ? merge<1>(values, count) : merge_into_many(values, count);
  }

  /// At least the k-th smallest value. It is infinite while there are fewer than k.
  double kth() const {
    if (k_ == 1) return minimum_;
    // Adding 0 turns -0 into +0. The two compare equal, so the list may hold either.
    const float top = list_[(k_ - 1) / lanes][(k_ - 1) % lanes] + 0.0F;
    const std::uint64_t bits = std::bit_cast<std::uint32_t>(top);
    return top == empty ? infinity : std::bit_cast<double>((bits + (top >= 0 ? 1 : 0)) << 32U);
  }

 private:
  static constexpr std::size_t lanes = simd::lanes<float>;
  static constexpr float empty = std::numeric_limits<float>::infinity();
  static_assert(std::endian::native == std::endian::little);

  [[gnu::flatten, gnu::noinline]] void merge_into_many(const double* values, std::size_t count) {
    if (k_ <= 2 * lanes) return merge<2>(values, count);
    k_ <= 3 * lanes ? merge<3>(values, count) : merge<4>(values, count);
  }

  /// Merges the values, four at a time, into the first `Vectors` vectors of the list.
  template <std::size_t Vectors>
  void merge(const double* values, std::size_t count) {
    using simd::Floats;
    Floats list[Vectors];
    simd::unrolled<Vectors>([&](std::size_t v) { list[v] = list_[v]; });
    std::size_t done = 0;
    do {
      Floats x[4];
      simd::unrolled<4>([&](std::size_t j) {
        const auto top = simd::load<float>(reinterpret_cast<const char*>(values + done + j) + 4);
        x[j] = simd::min(simd::splat<Floats>(top), simd::splat<Floats>(empty));
      });
      const auto order = [](Floats& a, Floats& b) {
        b = simd::max(std::exchange(a, simd::min(a, b)), b);
      };
      order(x[0], x[1]), order(x[2], x[3]), order(x[0], x[2]), order(x[1], x[3]), order(x[1], x[2]);
      Floats before = simd::splat<Floats>(-empty);
      simd::unrolled<Vectors>([&](std::size_t v) {
        const Floats old = list[v];
        const Floats first_two = simd::min(simd::max(simd::shift_in<1>(before, old), x[0]),
                                           simd::max(simd::shift_in<2>(before, old), x[1]));
        const Floats last_two = simd::min(simd::max(simd::shift_in<3>(before, old), x[2]),
                                          simd::max(simd::shift_in<4>(before, old), x[3]));
        list[v] = simd::min(simd::min(old, first_two), last_two);
        before = old;
      });
      done += 4;
    } while (done < count);
    simd::unrolled<Vectors>([&](std::size_t v) { list_[v] = list[v]; });
  }

  simd::Floats list_[max_k / lanes] = {};
  std::size_t k_ = 1;
  double minimum_ = infinity;  // takes the list's place if k is 1
};

}  // namespace nearmost::detail
