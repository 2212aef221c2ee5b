// Neighbours, their order, and the one way to sort them and keep the k nearest.
#pragma once

#include "nearmost/detail/core/buffer.hpp"
#include "nearmost/detail/core/network_sort.hpp"
#include "nearmost/detail/core/parallel.hpp"
#include "nearmost/detail/core/rows.hpp"
#include "nearmost/detail/core/selection.hpp"
#include "nearmost/options.hpp"

namespace nearmost::detail {

struct Neighbor {
  double distance;
  Id row;
};

/// Orders by distance, with NaN last, and then by row.
inline bool nearer(const Neighbor& a, const Neighbor& b) {
  if (a.distance < b.distance) return true;
  if (a.distance > b.distance) return false;
  const bool a_is_nan = std::isnan(a.distance);
  return a_is_nan == std::isnan(b.distance) ? a.row < b.row : !a_is_nan;
}

/// A comparison sort mispredicts a branch or two for each element. This uses a rank sort for a few
/// neighbours and a sorting network for more, and neither of them branches on the data.
class NeighborSorter {
 public:
  /// Allocates enough to sort this many.
  void reserve(std::size_t count) {
    reserve_aligned(values_, std::min(count, max_run) + simd_padding);
    reserve_values(sorted_, std::min(count, max_run));
  }

  /// Moves the first `k` neighbours in the given order to the front, sorted. The rest are lost.
  void top_k(std::span<Neighbor> neighbors, std::size_t k, Order order, Job& job) {
    if (order == Order::nearest_first) {
      const auto distance = [](const Neighbor& n) { return simd::min(n.distance, infinity); };
      sort(neighbors, k, job, distance, [](const auto& a, const auto& b) { return nearer(a, b); });
    } else if (!std::ranges::is_sorted(neighbors, {}, &Neighbor::row)) {
      const auto row = [](const Neighbor& n) { return static_cast<double>(n.row); };
      sort(neighbors, k, job, row, [](const auto& a, const auto& b) { return a.row < b.row; });
    }
  }

 private:
  /// Longer lists are first split at their medians, which bounds the scratch memory and the time
  /// between checkpoints.
  static constexpr std::size_t max_run = 1U << 15U;

  /// `value` gives a number whose order agrees with `before`, apart from ties.
  template <class Value, class Before>
  void sort(std::span<Neighbor> neighbors, std::size_t k, Job& job, Value value, Before before) {
    const std::size_t count = neighbors.size();
    if (count <= 1) return;
    if (count > max_run) return sort_halves(neighbors, k, job, value, before);
    reserve(count);
    double* values = reserve_aligned(values_, count + simd_padding);
    for (std::size_t i = 0; i < count; ++i) values[i] = value(neighbors[i]);
    if (count > 2 * simd::lanes<double> + 8 || !rank_sort(neighbors, values)) {
      network_sort(neighbors, values);
      insertion_sort({sorted_.data(), count}, before);
    }
    for (std::size_t i = 0; i < std::min(count, k); ++i) {
      neighbors[i] = {sorted_[i].distance, sorted_[i].row};
    }
  }

  template <class Value, class Before>
  [[gnu::noinline]] void sort_halves(std::span<Neighbor> all, std::size_t k, Job& job, Value value,
                                     Before before) {
    const std::size_t half = all.size() / 2;
    job.checkpoint();
    std::nth_element(all.data(), all.data() + half, all.data() + all.size(), before);
    sort(all.first(half), k, job, value, before);
    if (k > half) sort(all.subspan(half), k - half, job, value, before);
  }

  /// Puts each neighbour after those with smaller values. Returns false if two values are equal.
  bool rank_sort(std::span<const Neighbor> neighbors, const double* values) {
    const std::size_t count = neighbors.size();
    std::size_t rank_total = 0;
    for_vectors(count, [&](std::size_t first, std::uint32_t /*live*/) {
      const simd::Doubles some = simd::load(values + first);
      decltype(some < some) ranks{};
      // A true lane is -1. Selecting between integer lanes instead crashes GCC 12 at SSE2.
      for (std::size_t i = 0; i < count; ++i) ranks -= values[i] < some;
      for (std::size_t i = first; i < std::min(count, first + simd::lanes<double>); ++i) {
        const auto rank = static_cast<std::size_t>(ranks[i - first]);
        sorted_[rank] = neighbors[i];
        rank_total += rank;
      }
    });
    // Equal values share a rank, which brings the total below 0 + 1 + ... + (count - 1).
    return 2 * rank_total + count == count * count;
  }

  /// Packs each neighbour into one double in [1, 2), and sorts those. The 52 fraction bits hold the
  /// top bits of its value, then the top bits of its row, and then its index in the list. So only
  /// neighbours whose values nearly agree can come out of order.
  [[gnu::noinline]] void network_sort(std::span<const Neighbor> neighbors, double* values) {
    const std::size_t count = neighbors.size();
    Id rows = 0;
    for (const Neighbor& neighbor : neighbors) rows |= neighbor.row;
    const auto index_bits = static_cast<int>(std::bit_width(count));
    const auto row_bits = static_cast<int>(std::bit_width(rows));
    const int lost_bits = std::max(index_bits + row_bits - 44, 0);
    const std::uint64_t value_mask = ~std::uint64_t{0} << (index_bits + row_bits - lost_bits);
    const Interval extent = min_max(values, count);
    const double scale = 0.99 / (extent.high - extent.low);
    for (std::size_t i = 0; i < count; ++i) {
      const double scaled = simd::min(1 + (values[i] - extent.low) * scale, 1.995);
      const std::uint64_t row = std::uint64_t{neighbors[i].row} >> lost_bits << index_bits;
      values[i] =
          std::bit_cast<double>((std::bit_cast<std::uint64_t>(scaled) & value_mask) | row | i);
    }
    simd::store(values + count, simd::splat(infinity));
    NetworkSort::sort(values, round_up(count, simd::lanes<double>));
    const std::uint64_t index_mask = (std::uint64_t{1} << index_bits) - 1;
    for (std::size_t i = 0; i < count; ++i) {
      sorted_[i] = neighbors[std::bit_cast<std::uint64_t>(values[i]) & index_mask];
    }
  }

  /// Finishes a list that is nearly sorted, and hands any other to std::sort.
  template <class Before>
  [[gnu::noinline]] static void insertion_sort(std::span<Neighbor> list, Before before) {
    for (std::size_t i = 1, moves = 0; i < list.size(); ++i) {
      for (std::size_t at = i; at > 0 && before(list[at], list[at - 1]); --at, ++moves) {
        std::swap(list[at], list[at - 1]);
      }
      if (moves > 8 * list.size()) return std::sort(list.data(), list.data() + list.size(), before);
    }
  }

  std::vector<double> values_;
  std::vector<Neighbor> sorted_;
};

}  // namespace nearmost::detail
