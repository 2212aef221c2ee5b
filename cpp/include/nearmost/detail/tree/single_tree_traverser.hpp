// Takes one query through a tree, from the root or from its own leaf. A rule says what to do on the
// way.
#pragma once

#include "nearmost/detail/tree/empty_subtrees.hpp"
#include "nearmost/detail/tree/wide_node_cursor.hpp"

namespace nearmost::detail {

/// What all the traversals of one batch share.
struct TraversalContext {
  const NodeBounds& bounds;
  EmptySubtrees* empty_subtrees = nullptr;
  const GroupFilter* groups = nullptr;
  const GroupRange* node_groups = nullptr;  ///< set with `groups`

  /// Whether the node is known to hold no row that the query with this number wants.
  bool rules_out(std::size_t node, std::size_t query) const {
    if (groups != nullptr && !groups->may_accept(query, node_groups[node])) return true;
    return empty_subtrees != nullptr && !bounds.tree().is_leaf(node) &&
           empty_subtrees->is_empty(node);
  }

  /// The node's positions, less the first subtrees if they hold no row that the query wants.
  Range positions_of(std::size_t node, std::size_t query) const {
    const Tree& tree = bounds.tree();
    const std::size_t end = tree.nodes[node].end;
    while ((groups != nullptr || empty_subtrees != nullptr) && !tree.is_leaf(node))
      node = 2 * node + (rules_out(2 * node + 1, query) ? 2 : 1);
    return {tree.nodes[node].begin, end};
  }
};

/// A rule has these members:
///
///     double threshold()           nodes whose lower bound is larger are pruned
///     bool accept(node)            deals with a whole subtree and returns true, if it can
///     void base_case(Range)        deals with the positions of a leaf
///     static bool nearest_first    whether the order in which nodes are visited matters
///     bool joins_leaves()          if not: whether adjacent leaves may skip accept() and go as one
template <class Rule>
class SingleTreeTraverser {
 public:
  SingleTreeTraverser(const TraversalContext& context, const double* point, Rule& rule,
                      Stats& stats, std::size_t query = 0)
      : context_(context),
        bounds_(context.bounds),
        tree_(context.bounds.tree()),
        point_(point),
        rule_(rule),
        stats_(stats),
        query_(query) {}

  /// Starts from the root if `leaf` is 0. Otherwise it starts from that leaf and climbs, which is
  /// quicker, and the point must lie on the leaf's side of every split plane above it.
  [[gnu::flatten]] void depth_first(std::size_t leaf = 0) {
    climb(leaf, [&](WideNode siblings) { descend(siblings); });
    report();
  }

  /// After that start, always visits the nearest node that is waiting.
  void best_first(std::size_t leaf) {
    ThreadScratch<Frontier> frontier;
    auto& [cursors, heap] = *frontier;
    cursors.clear();
    heap.clear();
    const auto enqueue = [&, &cursors = cursors, &heap = heap](std::size_t slot) {
      if (cursors[slot].lowest_key() > simd::key_limit(rule_.threshold())) return;
      heap.emplace_back(cursors[slot].lowest_key(), slot);
      std::ranges::push_heap(heap, std::greater{}, &Entry::first);
    };
    const auto open = [&, &cursors = cursors](WideNode node) {
      cursors.emplace_back(bounds_, point_, node);
      enqueue(cursors.size() - 1);
    };
    climb(leaf, open);
    while (!heap.empty() && heap.front().first <= simd::key_limit(rule_.threshold())) {
      std::ranges::pop_heap(heap, std::greater{}, &Entry::first);
      const std::size_t slot = heap.back().second;
      const std::size_t node = cursors[slot].take(heap.back().first);
      heap.pop_back();
      if (!visit(node)) open(WideNode::below(node));
      enqueue(slot);
    }
    for (const WideNodeCursor& cursor : cursors) splits_ += cursor.splits();
    report();
  }

  /// Searches only under one node. Unless the rule accepts it, the node must lie a multiple of
  /// three levels above the leaves.
  void search_subtree(std::size_t node) {
    if (!visit(node)) descend(WideNode::below(node));
    report();
  }

 private:
  using Entry = std::pair<std::int32_t, std::size_t>;  ///< a cursor's lowest key, and its index

  struct Frontier {
    std::vector<WideNodeCursor> cursors;
    std::vector<Entry> heap;
  };

  /// Opens the root if `leaf` is 0, and otherwise visits the leaf. Then calls search(WideNode) with
  /// its siblings and with those of each ancestor, except where the split planes put them all
  /// beyond the threshold.
  template <class Search>
  void climb(std::size_t leaf, const Search& search) {
    constexpr std::size_t fanout = Tree::block_size;
    if (leaf == 0) {
      // The top step is 1, 2 or 3 levels deep, so that every later step is 3.
      const std::size_t levels = tree_.depth() % 3;
      if (!visit(0)) search(levels == 0 ? WideNode::below(0) : WideNode::top(levels));
      return;
    }
    std::size_t number = leaf + 1;  // counted from 1, so that three levels up is number / 8
    // A subtree of equal rows is visited whole.
    while (number >= fanout && tree_.nodes[number / fanout - 1].all_equal != 0) number /= fanout;
    visit(number - 1);
    splits_ += static_cast<std::size_t>(std::bit_width(number)) - 1;
    for (; number > 1; number /= fanout) {
      if (bounds_.point_to_siblings(point_, number - 1) > rule_.threshold()) continue;
      const std::uint32_t children =
          number >= fanout ? 0xFF : WideNode::top(number >= 4 ? 2 : 1).children;
      const std::uint32_t visited = 1U << (number % fanout);
      search({number / fanout, children ^ visited, visited});
    }
  }

  [[gnu::flatten, gnu::noinline]] void descend(WideNode parent) {
    WideNodeCursor cursor(bounds_, point_, parent);
    const auto open = [&](std::size_t node) {
      if (!visit(node)) descend(WideNode::below(node));
    };
    if constexpr (Rule::nearest_first) {
      for (std::int32_t key = cursor.lowest_key(); key <= simd::key_limit(rule_.threshold());
           key = cursor.lowest_key())
        open(cursor.take(key));
    } else {
      const bool has_leaves = parent.block > 0 && tree_.is_leaf(parent.block * Tree::block_size);
      while (has_leaves && rule_.joins_leaves() && cursor.prune(rule_.threshold())) {
        const Range run = cursor.take_run();
        leaves_ += run.size();
        rule_.base_case({tree_.nodes[run.begin].begin, tree_.nodes[run.end - 1].end});
      }
      while (cursor.prune(rule_.threshold())) open(cursor.take_first());
    }
    splits_ += cursor.splits();
  }

  /// Returns false if the caller must open the node.
  bool visit(std::size_t node) {
    const bool is_leaf = tree_.is_leaf(node);
    if (context_.rules_out(node, query_)) return true;
    if (!rule_.accept(node)) {
      if (!is_leaf) {
        ++splits_;
        return false;
      }
      rule_.base_case(tree_.nodes[node].range());
    }
    ++leaves_;
    return true;
  }

  /// Adds to the statistics. The traversal met the top node and two children for each split. Those
  /// that it neither split nor scanned were pruned.
  void report() {
    stats_.splits += splits_;
    stats_.leaves += leaves_;
    stats_.pruned += 1 + splits_ - leaves_;
  }

  const TraversalContext& context_;
  const NodeBounds& bounds_;
  const Tree& tree_;
  const double* point_;
  Rule& rule_;
  Stats& stats_;
  std::size_t query_;  // its number, which only a search by groups needs
  std::size_t splits_ = 0;
  std::size_t leaves_ = 0;
};

}  // namespace nearmost::detail
