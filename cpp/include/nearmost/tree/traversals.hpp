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

namespace nearmost::detail {

/// `Bounds` is Geometry, or a final class of it whose calls are then inlined. C is a collector.
template <class Bounds, class C>
class Walk {
 public:
  Walk(const Bounds& bounds, C& collector, Stats& stats)
      : bounds_(bounds),
        tree_(bounds.tree()),
        point_(collector.probe().point),
        collector_(collector),
        stats_(stats) {}

  /// Searches a subtree, nearer child first.
  void descend(std::size_t node) {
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

  /// Starts in the query's home leaf, and searches the far side of each cut above it that is in
  /// reach. Every point there is at least as far as the cut, in an open space.
  void climb(std::size_t home) {
    std::array<double, Tree::deepest> cuts;  // NOLINT(*-member-init)
    const std::size_t depth = tree_.depth();
    for (std::size_t up = 0; up < depth; ++up) {
      const Node& parent = tree_.nodes[((home + 1) >> (up + 1)) - 1];
      cuts[up] = bounds_.gauge().key_of(std::abs(point_[parent.column] - parent.cut));
    }
    stats_.splits += depth;
    std::uint64_t open = (std::uint64_t{1} << depth) - 1;
    for (std::size_t node = home;;) {
      descend(node);
      std::uint64_t near = 0;
      for_vectors(depth, [&](std::size_t at, std::uint32_t /*live*/) {
        const simd::Doubles cutoff = simd::splat(collector_.cutoff());
        near |= std::uint64_t{simd::at_most(simd::load(&cuts[at]), cutoff)} << at;
      });
      open &= near;
      do {
        if (open == 0) return;
        node = (((home + 1) >> std::countr_zero(open)) ^ 1U) - 1;
        open &= open - 1;
      } while (bounds_.near(point_, node) > collector_.cutoff());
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
  [[gnu::always_inline]] bool settle(std::size_t node) {
    const Node& record = tree_.nodes[node];
    if constexpr (std::is_same_v<C, Within>) {
      if (!tree_.is_leaf(node) && bounds_.far(point_, node) <= collector_.inside()) {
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
    if (record.uniform != 0 || record.range().size() > Collector::most_at_once) [[unlikely]] {
      scan_in_pieces(record);
    } else {
      scan(record.range());
    }
    return true;
  }

 private:
  /// Equal rows ascend, so only the first k of them can be among the k nearest.
  [[gnu::noinline]] void scan_in_pieces(const Node& node) {
    for (std::size_t first = node.begin, taken = 0; first < node.end;) {
      std::size_t count = std::min<std::size_t>(Collector::most_at_once, node.end - first);
      if constexpr (std::is_same_v<C, Nearest>) {
        if (node.uniform != 0 && taken >= collector_.k()) return;
        if (node.uniform != 0) count = std::min(count, collector_.k() + (first - node.begin));
        taken -= collector_.admitted();
      }
      const std::size_t passed = scan({first, first + count});
      if constexpr (std::is_same_v<C, Nearest>) taken += collector_.admitted();
      if (node.uniform != 0 && passed == 0) return;
      first += count;
    }
  }

  /// Returns how many positions passed the cutoff.
  [[gnu::always_inline]] std::size_t scan(Range range) {
    stats_.distances += range.size();
    const Collector::Tail tail = collector_.tail();
    const double cutoff = collector_.cutoff();
    std::size_t kept = 0;
    if constexpr (requires { bounds_.gauge(); }) {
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
};

}  // namespace nearmost::detail
