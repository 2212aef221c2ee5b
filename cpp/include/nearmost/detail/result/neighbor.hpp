// Measured neighbours, and their one order.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "nearmost/detail/core/network_sort.hpp"
#include "nearmost/detail/core/reserve.hpp"
#include "nearmost/detail/core/rows.hpp"
#include "nearmost/detail/core/selection.hpp"
#include "nearmost/options.hpp"

namespace nearmost::detail {

struct Neighbor {
  double distance;
  Id row;
};

/// By distance with NaN last, then by row.
inline bool nearer(const Neighbor& a, const Neighbor& b) {
  if (a.distance < b.distance) return true;
  if (a.distance > b.distance) return false;
  const bool a_is_nan = std::isnan(a.distance);
  return a_is_nan == std::isnan(b.distance) ? a.row < b.row : !a_is_nan;
}

/// A comparison sort mispredicts a branch or two for each hit, so this ranks a few hits by
/// counting, and sends more through a network.
class NeighborSorter {
 public:
  void reserve(std::size_t count) {
    reserve_aligned(values_, count + simd_padding);
    reserve_values(sorted_, count);
  }

  /// The result lasts until the next call.
  std::span<Neighbor> operator()(std::span<const Neighbor> hits, Order order = Order::nearest_first,
                                 Job* job = nullptr) {
    job_ = job;
    reserve(hits.size());
    if (hits.size() == 1) {
      sorted_[0] = hits[0];
    } else if (order == Order::nearest_first) {
      sort(
          hits, [](const Neighbor& hit) { return simd::min(hit.distance, infinity); },
          [](const Neighbor& a, const Neighbor& b) { return nearer(a, b); });
    } else {
      sort(
          hits, [](const Neighbor& hit) { return static_cast<double>(hit.row); },
          [](const Neighbor& a, const Neighbor& b) { return a.row < b.row; });
    }
    return {sorted_.data(), hits.size()};
  }

 private:
  template <class Value, class Before>
  void sort(std::span<const Neighbor> hits, Value value, Before before) {
    const std::size_t count = hits.size();
    double* values = reserve_aligned(values_, count + simd_padding);
    for (std::size_t i = 0; i < count; ++i) values[i] = value(hits[i]);
    if (count > 2 * simd::lanes<double> + 8 || !sort_by_rank(hits, values))
      sort_any(hits, values, before);
  }

  template <class Before>
  [[gnu::noinline]] void sort_any(std::span<const Neighbor> hits, double* values, Before before) {
    const std::size_t count = hits.size();
    sort_roughly(hits, values);
    Neighbor* sorted = sorted_.data();
    for (std::size_t i = 1, moves = 0; i < count; ++i) {
      if (!before(sorted[i], sorted[i - 1])) continue;
      for (std::size_t at = i; at > 0 && before(sorted[at], sorted[at - 1]); --at, ++moves) {
        std::swap(sorted[at], sorted[at - 1]);
      }
      if (moves > 8 * count) return std::sort(sorted, sorted + count, before);
    }
  }

  /// Puts each hit after those with smaller values. False if two values are equal.
  bool sort_by_rank(std::span<const Neighbor> hits, const double* values) {
    const std::size_t count = hits.size();
    std::size_t total = 0;
    for_vectors(count, [&](std::size_t first, std::uint32_t /*live*/) {
      const simd::Doubles some = simd::load(values + first);
      decltype(some < some) ranks{};
      // A true lane is -1. Selecting between integer lanes instead crashes GCC 12 at SSE2.
      for (std::size_t i = 0; i < count; ++i) ranks -= values[i] < some;
      for (std::size_t i = first; i < std::min(count, first + simd::lanes<double>); ++i) {
        const auto rank = static_cast<std::size_t>(ranks[i - first]);
        sorted_[rank] = hits[i];
        total += rank;
      }
    });
    return 2 * total + count == count * count;
  }

  /// Sorts numbers in [1, 2) whose 52 bits hold the top of a hit's value, then its row if there is
  /// room, then its place. Only hits whose values nearly agree can come out of order.
  void sort_roughly(std::span<const Neighbor> hits, double* values) {
    const std::size_t count = hits.size();
    Id rows = 0;
    for (const Neighbor& hit : hits) rows |= hit.row;
    const auto place_bits = static_cast<int>(std::bit_width(count));
    const int row_bits = static_cast<int>(std::bit_width(rows));
    const int lost_bits = std::max(place_bits + row_bits - 44, 0);
    const std::uint64_t top = ~std::uint64_t{0} << (place_bits + row_bits - lost_bits);
    const Interval extent = min_max(values, count);
    const double scale = 0.99 / (extent.high - extent.low);
    for (std::size_t i = 0; i < count; ++i) {
      const double share = simd::min(1 + (values[i] - extent.low) * scale, 1.995);
      values[i] =
          std::bit_cast<double>((std::bit_cast<std::uint64_t>(share) & top) |
                                (std::uint64_t{hits[i].row} >> lost_bits << place_bits) | i);
    }
    simd::store(values + count, simd::splat(infinity));
    NetworkSort::sort(values,
                      (count + simd::lanes<double> - 1) / simd::lanes<double> * simd::lanes<double>,
                      job_);
    const std::uint64_t place = (std::uint64_t{1} << place_bits) - 1;
    for (std::size_t i = 0; i < count; ++i) {
      sorted_[i] = hits[std::bit_cast<std::uint64_t>(values[i]) & place];
    }
  }

  Job* job_ = nullptr;
  std::vector<double> values_;
  std::vector<Neighbor> sorted_;
};

}  // namespace nearmost::detail
