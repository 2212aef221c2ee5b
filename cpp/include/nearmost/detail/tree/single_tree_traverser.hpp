// One query's walks through a tree. They go three levels at a step, testing a block of eight nodes.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <type_traits>
#include <utility>
#include <vector>

#include "nearmost/detail/core/thread_scratch.hpp"
#include "nearmost/detail/result/knn_result_set.hpp"
#include "nearmost/detail/result/radius_result_set.hpp"
#include "nearmost/detail/tree/empty_subtrees.hpp"
#include "nearmost/detail/tree/wide_node_cursor.hpp"

namespace nearmost::detail {

/// What the walks of one batch share.
struct Trail {
  Trail(const NodeBounds& geometry, bool alone)
      : bounds(geometry),
        is_alone(alone),
        leaves_at_once(ResultSet::max_block /
                       (1 + (bounds.tree().size() >> bounds.tree().depth()))) {}

  const NodeBounds& bounds;
  EmptySubtrees* vacancies = nullptr;
  bool is_alone;               ///< no earlier query has brought the nodes into the cache
  std::size_t leaves_at_once;  ///< whose rows a collector can take
};

/// Makes one walk. C is Nearest or Within, and is open. `Bounds` may be the geometry's own class,
/// to inline its calls.
template <class C, class Bounds = NodeBounds>
class Walk {
 public:
  Walk(const Trail& trail, C& result)
      : trail_(trail),
        bounds_(static_cast<const Bounds&>(trail.bounds)),
        tree_(trail.bounds.tree()),
        point_(result.probe().point),
        result_(result) {}

  /// `home` is a leaf that the cuts lead the query to.
  [[gnu::flatten]] void depth_first(std::size_t home) {
    climb(home, [&](Others others) { descend(others); });
    report();
  }

  /// After the home leaf, always visits the nearest node that is waiting.
  void best_first(std::size_t home) {
    ThreadScratch<Frontier> frontier;
    std::vector<WideNodeCursor>& fans = frontier->fans;
    std::vector<Waiting>& heap = frontier->heap;
    fans.clear();
    heap.clear();
    const auto enqueue = [&](std::size_t slot) {
      if (!fans[slot].narrow(result_.threshold())) return;
      heap.emplace_back(fans[slot].least_key(), slot);
      std::ranges::push_heap(heap, std::greater{}, &Waiting::first);
    };
    const auto wait = [&](Others others) {
      fans.emplace_back(bounds_, point_, others);
      enqueue(fans.size() - 1);
    };
    climb(home, wait);
    while (!heap.empty() && heap.front().first <= result_.threshold()) {
      std::ranges::pop_heap(heap, std::greater{}, &Waiting::first);
      const std::size_t slot = heap.back().second;
      heap.pop_back();
      const std::size_t node = fans[slot].take_nearest();
      if (!settle(node)) wait({node + 1});
      enqueue(slot);
    }
    for (const WideNodeCursor& fan : fans) work_.splits += fan.splits();
    report();
  }

  /// Searches under a node that is terminal, or a multiple of three levels above the leaves.
  void under(std::size_t node) {
    if (!settle(node)) descend({node + 1});
    report();
  }

 private:
  static constexpr bool is_nearest = std::is_same_v<C, KnnResultSet>;
  using Waiting = std::pair<double, std::size_t>;

  struct Frontier {
    std::vector<WideNodeCursor> fans;
    std::vector<Waiting> heap;  // each fan's least key, and its place
  };

  /// Scans the home leaf, then calls look(Others) for each block above it, unless the cuts put
  /// that out of reach.
  template <class Look>
  void climb(std::size_t home, const Look& look) {
    std::size_t entry = home + 1;
    // Equal rows are best met at the top of their subtree.
    while (entry >= Tree::block_size && tree_.nodes[entry / Tree::block_size - 1].all_equal != 0) {
      entry /= Tree::block_size;
    }
    settle(entry - 1);
    work_.splits += static_cast<std::size_t>(std::bit_width(entry)) - 1;
    for (; entry > 1; entry /= Tree::block_size) {
      if (bounds_.beyond_cuts(point_, entry) > result_.threshold()) continue;
      const std::uint32_t level = entry >= 8 ? 0xFF : entry >= 4 ? 0xF0 : 0x0C;
      const std::uint32_t own = 1U << (entry % Tree::block_size);
      look({entry / Tree::block_size, level ^ own, own});
    }
  }

  /// Searches those of the nodes that are in reach.
  [[gnu::flatten, gnu::noinline]] void descend(Others others) {
    WideNodeCursor fan(bounds_, point_, others);
    if (trail_.is_alone && fan.narrow(result_.threshold())) WideNodeCursor::prefetch(tree_, fan);
    if constexpr (!is_nearest) {
      const bool holds_leaves = others.block > 0 && tree_.is_leaf(others.block * Tree::block_size);
      if (holds_leaves && !(result_.is_counting() && may_hold_nodes())) scan_runs(fan);
    }
    while (fan.narrow(result_.threshold())) {
      const std::size_t node = is_nearest ? fan.take_nearest() : fan.take_first();
      if (!settle(node)) descend({node + 1});
    }
    work_.splits += fan.splits();
  }

  /// A radius that has met few rows so far is unlikely to hold a whole node.
  bool may_hold_nodes() const { return result_.admitted() >= 64; }

  /// A radius never shrinks, so neighbouring leaves in its reach are best scanned as one.
  void scan_runs(WideNodeCursor& leaves) {
    const std::size_t most = trail_.leaves_at_once;
    while (most > 1 && leaves.narrow(result_.threshold())) {
      const Range run = leaves.take_run(most);
      work_.leaves += run.size();
      scan({tree_.nodes[run.begin].begin, tree_.nodes[run.end - 1].end});
    }
  }

  /// The top node, and both children of each node that was split, were split, scanned or pruned.
  void report() {
    work_.pruned = 1 + work_.splits - work_.leaves;
    result_.workspace().stats += work_;
  }

  /// Deals with the node whole, if it can be. Otherwise the caller must open it.
  bool settle(std::size_t node) {
    const Node& record = tree_.nodes[node];
    if (trail_.vacancies != nullptr && !tree_.is_leaf(node) && trail_.vacancies->is_vacant(node)) {
      return true;
    }
    if constexpr (!is_nearest) {
      if (record.all_equal != 0 && record.range().size() > ResultSet::max_block) {
        result_.admit_copies(record.range());
        ++work_.distances;
        ++work_.leaves;
        return true;
      }
      if (may_hold_nodes() && (!tree_.is_leaf(node) || result_.is_counting()) &&
          bounds_.around(point_, node).high <= result_.inside()) {
        result_.admit_inside(record.range());
        ++work_.leaves;
        return true;
      }
    }
    if (!tree_.is_terminal(node)) {
      ++work_.splits;
      return false;
    }
    ++work_.leaves;

    if (record.all_equal != 0 || record.range().size() > ResultSet::max_block) [[unlikely]] {
      scan_in_pieces(node);
    } else {
      scan(record.range());
    }
    return true;
  }

  [[gnu::noinline]] void scan_in_pieces(std::size_t node) {
    const Node& record = tree_.nodes[node];
    const std::size_t begin =
        trail_.vacancies == nullptr ? record.begin : trail_.vacancies->first_occupied(node);
    // Equal rows ascend, so only the first k of them can be among the k nearest.
    std::size_t wanted = record.range().size();
    if constexpr (is_nearest) wanted = record.all_equal != 0 ? result_.k() : wanted;
    const std::size_t enough = result_.admitted() + wanted;
    for (Range piece{begin, begin}; piece.end < record.end && result_.admitted() < enough;) {
      const std::size_t count = std::min(ResultSet::max_block, wanted + (piece.end - begin));
      piece = {piece.end, std::min<std::size_t>(piece.end + count, record.end)};
      if (scan(piece) == 0 && record.all_equal != 0) return;
    }
  }

  /// Returns how many positions passed the cutoff.
  std::size_t scan(Range range) {
    work_.distances += range.size();
    result_.workspace().pace(range.size());
    const std::size_t kept = bounds_.keep(point_, range, result_.threshold(), result_.tail());
    if (kept > 0) result_.admit(kept);
    return kept;
  }

  const Trail& trail_;
  const Bounds& bounds_;
  const Tree& tree_;
  const double* point_;
  C& result_;
  Stats work_;
};

}  // namespace nearmost::detail
