// Measured neighbours, and their one order.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

#include "nearmost/data/room.hpp"
#include "nearmost/data/rows.hpp"
#include "nearmost/data/selection.hpp"
#include "nearmost/options.hpp"

namespace nearmost::detail {

struct Hit {
  double distance;
  Id row;
};

/// By distance with NaN last, then by row.
inline bool nearer(const Hit& a, const Hit& b) {
  if (a.distance < b.distance) return true;
  if (a.distance > b.distance) return false;
  const bool a_is_nan = std::isnan(a.distance);
  return a_is_nan == std::isnan(b.distance) ? a.row < b.row : !a_is_nan;
}

/// A comparison sort mispredicts a branch or two for each hit. This deals the hits into slots
/// without comparing them, and leaves only those that share a slot to put in order.
class HitSorter {
 public:
  void reserve(std::size_t count) {
    room(values_, 3 * (count + overhang));
    room(slots_, count);
    room(starts_, 2 * count + 2);
    room(sorted_, count);
  }

  /// The result lasts until the next call.
  std::span<Hit> operator()(std::span<const Hit> hits, Order order = Order::nearest_first) {
    reserve(hits.size());
    if (hits.size() == 1) {
      sorted_[0] = hits[0];
    } else if (order == Order::nearest_first) {
      sort(
          hits, [](const Hit& hit) { return simd::min(hit.distance, infinity); },
          [](const Hit& a, const Hit& b) { return nearer(a, b); });
    } else {
      sort(
          hits, [](const Hit& hit) { return static_cast<double>(hit.row); },
          [](const Hit& a, const Hit& b) { return a.row < b.row; });
    }
    return {sorted_.data(), hits.size()};
  }

  /// Moves the k nearest of many hits to the front, in no order, and returns them.
  std::span<Hit> nearest(std::span<Hit> hits, std::size_t k) {
    const std::size_t count = hits.size();
    if (count <= k + k / 2 + 2 * simd::lanes) return hits;
    double* values = room(values_, 3 * (count + overhang));
    const auto value_of_rank = [&](std::size_t size, std::size_t rank) {
      return select(values, size, rank, extent_of(values, size), values + count + overhang);
    };
    for (std::size_t i = 0; i < count; ++i) values[i] = simd::min(hits[i].distance, infinity);
    const double distance = value_of_rank(count, k - 1);
    if (distance == infinity) return hits;
    std::size_t ties = 0;
    std::size_t rank = k - 1;
    for (const Hit& hit : hits) {
      values[ties] = hit.row;
      ties += hit.distance == distance ? 1U : 0U;
      rank -= hit.distance < distance ? 1U : 0U;
    }
    const auto row = static_cast<Id>(value_of_rank(ties, rank));
    std::size_t kept = 0;
    for (const Hit hit : hits) {
      hits[kept] = hit;
      kept += (hit.distance < distance) | ((hit.distance == distance) & (hit.row <= row)) ? 1U : 0U;
    }
    return hits.first(kept);
  }

 private:
  template <class Value, class Before>
  void sort(std::span<const Hit> hits, Value value, Before before) {
    const std::size_t count = hits.size();
    for (std::size_t i = 0; i < count; ++i) values_[i] = value(hits[i]);
    if (count <= 6 * simd::lanes && (deal_by_rank<false>(hits) || deal_by_rank<true>(hits))) return;
    deal_by_value(hits, before);
    Hit* sorted = sorted_.data();
    for (std::size_t i = 1; i < count; ++i) {
      if (!before(sorted[i], sorted[i - 1])) continue;
      const Hit hit = sorted[i];
      std::size_t at = i;
      for (; at > 0 && before(hit, sorted[at - 1]); --at) sorted[at] = sorted[at - 1];
      sorted[at] = hit;
    }
  }

  /// Puts each hit after those with smaller values and, if `ByRow`, after those with equal, finite
  /// values and lower rows. False if that leaves two in one place.
  template <bool ByRow>
  bool deal_by_rank(std::span<const Hit> hits) {
    const std::size_t count = hits.size();
    const double* values = values_.data();
    double* rows = values_.data() + count + overhang;
    for (std::size_t i = 0; ByRow && i < count; ++i)
      rows[i] = values[i] < infinity ? hits[i].row : 0;
    std::size_t total = 0;
    for_vectors(count, [&](std::size_t first, std::uint32_t /*live*/) {
      const simd::Doubles some = simd::load(values + first);
      const simd::Doubles their_rows = simd::load(rows + first);
      decltype(some < some) ranks{};
      for (std::size_t i = 0; i < count; ++i) {
        ranks = values[i] < some ? ranks + 1 : ranks;
        if constexpr (ByRow)
          ranks = (values[i] == some) & (rows[i] < their_rows) ? ranks + 1 : ranks;
      }
      for (std::size_t i = first; i < std::min(count, first + simd::lanes); ++i) {
        const auto rank = static_cast<std::size_t>(ranks[i - first]);
        sorted_[rank] = hits[i];
        total += rank;
      }
    });
    return 2 * total + count == count * count;
  }

  /// Deals into evenly spaced slots, and sorts any slot too full for an insertion pass.
  template <class Before>
  void deal_by_value(std::span<const Hit> hits, Before before) {
    constexpr std::size_t crowded = 16;
    const std::size_t count = hits.size();
    const std::size_t slots = std::min<std::size_t>(2 * count, 1U << 30U);
    const Interval extent = extent_of(values_.data(), count);
    const auto last = static_cast<double>(slots - 1);
    const double scale = last / (extent.high - extent.low);
    Id* starts = starts_.data();
    std::fill_n(starts, slots + 1, 0);
    for (std::size_t i = 0; i < count; ++i) {
      slots_[i] = static_cast<std::int32_t>(simd::min((values_[i] - extent.low) * scale, last));
    }
    const auto slot = [&](std::size_t i) { return static_cast<std::size_t>(slots_[i]); };
    Id fullest = 0;
    for (std::size_t i = 0; i < count; ++i) fullest = std::max(fullest, ++starts[slot(i) + 1]);
    std::partial_sum(starts, starts + slots, starts);
    for (std::size_t i = 0; i < count; ++i) sorted_[starts[slot(i)]++] = hits[i];
    if (fullest <= crowded) return;
    for (std::size_t s = 0, begin = 0; s < slots; begin = starts[s++]) {
      if (starts[s] - begin > crowded) std::sort(&sorted_[begin], &sorted_[0] + starts[s], before);
    }
  }

  std::vector<double> values_;
  std::vector<std::int32_t> slots_;
  std::vector<Id> starts_;
  std::vector<Hit> sorted_;
};

}  // namespace nearmost::detail
