// One query's walks through a tree. Each counts the leaves that it scans and the nodes it opens.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <type_traits>
#include <utility>
#include <vector>

#include "nearmost/collect/nearest.hpp"
#include "nearmost/collect/within.hpp"
#include "nearmost/tree/geometry.hpp"
#include "nearmost/tree/vacancies.hpp"

namespace nearmost::detail {

/// What the walks of one thread share.
struct Trail {
  Stats& stats;
  Vacancies* vacancies;  ///< may be null
  bool is_alone;         ///< no earlier query has brought the nodes into the cache
};

/// `Bounds` is Geometry, or a final class of it whose calls are then inlined. C is a collector.
template <class Bounds, class C>
class Walk {
 public:
  Walk(const Bounds& bounds, C& collector, const Trail& trail)
      : bounds_(bounds),
        tree_(bounds.tree()),
        point_(collector.probe().point),
        collector_(collector),
        stats_(trail.stats),
        vacancies_(trail.vacancies),
        is_alone_(trail.is_alone) {}

  /// Searches a subtree, nearer child first.
  [[gnu::flatten, gnu::noinline]] void descend(std::size_t node) {
    std::array<std::size_t, Tree::deepest + 1> nodes;  // NOLINT(*-member-init)
    std::array<double, Tree::deepest + 1> keys;        // NOLINT(*-member-init)
    for (std::size_t waiting = 0;;) {
      if (!settle(node)) {
        const simd::Pair near = bounds_.near_children(point_, node);
        const std::size_t side = near[1] < near[0] ? 1 : 0;
        nodes[waiting] = 2 * node + 2 - side;
        keys[waiting] = std::max(near[0], near[1]);
        waiting += keys[waiting] <= collector_.cutoff() ? 1U : 0U;
        node = 2 * node + 1 + side;
        if (std::min(near[0], near[1]) <= collector_.cutoff()) continue;
      }
      do {
        if (waiting == 0) return;
      } while (keys[--waiting] > collector_.cutoff());
      node = nodes[waiting];
    }
  }

  /// Depth first. Starts in the query's home leaf, and looks beyond each cut above it that is in
  /// reach.
  [[gnu::flatten]] void climb(std::size_t home) {
    // Equal rows are best met at the top of their subtree.
    if (tree_.nodes[home].uniform != 0) return descend(0);
    settle(home);
    stats_.splits += tree_.depth();
    for (std::size_t entry = home + 1; entry > 1;) {
      if constexpr (has_boxes) {
        look_round_block(entry);
        entry /= Tree::block;
      } else {
        const std::size_t sibling = (entry ^ 1U) - 1;
        entry /= 2;
        if (bounds_.beyond_cut(point_, entry - 1) > collector_.cutoff()) continue;
        if (bounds_.near(point_, sibling) <= collector_.cutoff()) descend(sibling);
      }
    }
  }

  /// Always opens the nearest node that is waiting.
  void best_first() {
    thread_local std::vector<std::pair<double, std::size_t>> spare;
    auto heap = std::move(spare);
    heap.assign(1, {-infinity, 0});
    while (!heap.empty() && heap.front().first <= collector_.cutoff()) {
      std::pop_heap(heap.begin(), heap.end(), std::greater{});
      const std::size_t node = heap.back().second;
      heap.pop_back();
      if (settle(node)) continue;
      const simd::Pair near = bounds_.near_children(point_, node);
      for (std::size_t side = 0; side < 2; ++side) {
        if (near[side] > collector_.cutoff()) continue;
        heap.emplace_back(near[side], 2 * node + 1 + side);
        std::push_heap(heap.begin(), heap.end(), std::greater{});
      }
    }
    spare = std::move(heap);
  }

  /// Deals with the node whole, if it can be. Otherwise the caller must open it.
  bool settle(std::size_t node) {
    const Node& record = tree_.nodes[node];
    if (vacancies_ != nullptr && !tree_.is_leaf(node) && vacancies_->is_vacant(node)) return true;
    if constexpr (std::is_same_v<C, Within>) {
      if ((!tree_.is_leaf(node) || collector_.is_counting()) &&
          bounds_.far(point_, node) <= collector_.inside()) {
        collector_.admit_inside(record.range());
        ++stats_.leaves;
        return true;
      }
    }
    if (!tree_.is_terminal(node)) {
      ++stats_.splits;
      return false;
    }
    ++stats_.leaves;
    collector_.desk().pace(record.range().size());
    if (record.uniform != 0 || record.range().size() > Collector::most_at_once) [[unlikely]] {
      scan_in_pieces(node);
    } else {
      scan(record.range());
    }
    return true;
  }

 private:
  static constexpr bool has_boxes = !std::is_same_v<Bounds, Geometry>;

  /// Three levels of a climb at once: searches the others in the block of boxes with this entry.
  void look_round_block(std::size_t entry) {
    double cut = infinity;
    simd::unrolled<3>([&](std::size_t up) {
      cut = std::min(cut,
                     bounds_.beyond_cut(point_, std::max<std::size_t>(entry >> (up + 1), 1) - 1));
    });
    if (cut > collector_.cutoff()) return;
    const std::uint32_t level = entry >= 8 ? 0xFF : entry >= 4 ? 0xF0 : 0x0C;
    const std::uint32_t own = 1U << (entry % Tree::block);
    stats_.splits += parents_of(fan_out(entry / Tree::block, level ^ own) | own) - 2;
  }

  /// How many parents and grandparents the chosen nodes of a block have.
  static std::size_t parents_of(std::uint32_t chosen) {
    static constexpr auto counts = [] {
      std::array<std::uint8_t, 256> table{};
      for (std::uint32_t set = 0; set < 256; ++set) {
        for (const std::uint32_t family : {0x03U, 0x0CU, 0x30U, 0xC0U, 0x0FU, 0xF0U}) {
          if ((set & family) != 0) ++table[set];
        }
      }
      return table;
    }();
    return counts[chosen];
  }

  /// Starts fetching the chosen nodes of a block together, instead of missing on each in turn.
  [[gnu::noinline]] void fetch(std::size_t first, std::uint32_t chosen) const {
    for (; chosen != 0; chosen &= chosen - 1) {
      tree_.prefetch(first + static_cast<std::size_t>(std::countr_zero(chosen)));
    }
  }

  /// Searches those of the `wanted` nodes in a block of boxes that are in reach, nearest first, and
  /// returns which they were.
  [[gnu::flatten, gnu::noinline]] std::uint32_t fan_out(std::size_t block, std::uint32_t wanted) {
    constexpr std::size_t vectors = Tree::block / simd::lanes;
    const std::size_t first = block * Tree::block - 1;
    simd::Doubles keys[vectors];
    simd::unrolled<vectors>([&](std::size_t v) {
      keys[v] = bounds_.template near_from<simd::Doubles>(point_, first + v * simd::lanes);
    });
    const auto at_most = [&](double limit) {
      std::uint32_t chosen = 0;
      simd::unrolled<vectors>([&](std::size_t v) {
        chosen |= simd::at_most(keys[v], simd::splat(limit)) << (v * simd::lanes);
      });
      return chosen;
    };
    wanted &= at_most(collector_.cutoff());
    if (is_alone_) fetch(first, wanted);
    std::uint32_t visited = 0;
    while (wanted != 0) {
      std::uint32_t next = wanted;
      if (std::is_same_v<C, Nearest> && !std::has_single_bit(wanted)) {
        simd::Doubles least = simd::splat(infinity);
        simd::unrolled<vectors>([&](std::size_t v) {
          least = simd::blend(wanted >> (v * simd::lanes), simd::min(keys[v], least), least);
        });
        next &= at_most(simd::lowest(least));
      }
      next &= 0U - next;
      const std::size_t node = first + static_cast<std::size_t>(std::countr_zero(next));
      if (!settle(node)) stats_.splits += parents_of(fan_out(node + 1, 0xFF));
      visited |= next;
      wanted &= ~next & (std::is_same_v<C, Nearest> ? at_most(collector_.cutoff()) : 0xFF);
    }
    return visited;
  }

  [[gnu::noinline]] void scan_in_pieces(std::size_t node) {
    const Node& record = tree_.nodes[node];
    const std::size_t begin =
        vacancies_ == nullptr ? record.begin : vacancies_->first_occupied(node);
    // Equal rows ascend, so only the first k of them can be among the k nearest.
    std::size_t wanted = record.range().size();
    if constexpr (std::is_same_v<C, Nearest>)
      wanted = record.uniform != 0 ? collector_.k() : wanted;
    const std::size_t enough = collector_.admitted() + wanted;
    for (Range piece{begin, begin}; piece.end < record.end && collector_.admitted() < enough;) {
      const std::size_t count = std::min(Collector::most_at_once, wanted + (piece.end - begin));
      piece = {piece.end, std::min<std::size_t>(piece.end + count, record.end)};
      if (scan(piece) == 0 && record.uniform != 0) return;
    }
  }

  /// Returns how many positions passed the cutoff.
  std::size_t scan(Range range) {
    stats_.distances += range.size();
    std::size_t kept = 0;
    const Collector::Tail tail = collector_.tail();
    const double cutoff = collector_.cutoff();
    if constexpr (has_boxes) {
      const double* points = tree_.points.data();
      std::uint32_t live = simd::all_lanes << (range.begin % simd::lanes);
      for (std::size_t at = range.begin / simd::lanes * simd::lanes; at < range.end;
           at += simd::lanes, live = simd::all_lanes) {
        kept += Collector::keep(bounds_.gauge().keys_at(points, point_, at),
                                live & simd::first_lanes(range.end - at), at, cutoff, tail, kept);
      }
    } else {
      std::array<double, Collector::most_at_once + overhang> keys;  // NOLINT(*-member-init)
      bounds_.keys(point_, range, keys.data());
      for_vectors(range.size(), [&](std::size_t at, std::uint32_t live) {
        kept += Collector::keep(simd::load(&keys[at]), live, range.begin + at, cutoff, tail, kept);
      });
    }
    if (kept > 0) collector_.admit(kept);
    return kept;
  }

  const Bounds& bounds_;
  const Tree& tree_;
  const double* point_;
  C& collector_;
  Stats& stats_;
  Vacancies* vacancies_;
  bool is_alone_;
};

}  // namespace nearmost::detail
