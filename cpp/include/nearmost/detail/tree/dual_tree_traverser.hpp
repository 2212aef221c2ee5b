// Walks a subtree of queries and a tree of rows together, so that one test prunes for many queries.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

#include "nearmost/detail/tree/single_tree_traverser.hpp"

namespace nearmost::detail {

/// It ends three levels above the leaves, where each query tests a block of eight by itself.
class DualWalk {
 public:
  static bool suits(const Tree& rows) { return rows.depth() >= 3; }

  /// `collectors` are open, one for each position under the query tree's node `root`.
  static void run(const Trail& trail, const Tree& queries, std::size_t root,
                  std::span<KnnResultSet> results) {
    DualWalk walk(trail, queries, root, results);
    walk.start({root, 0});
    walk.visit({root, 0}, 0, -infinity);
  }

 private:
  /// A query node, by its number in the query tree and in the subtree.
  struct Group {
    std::size_t node;
    std::size_t local;

    Group child(std::size_t side) const { return {2 * node + 1 + side, 2 * local + 1 + side}; }
  };

  DualWalk(const Trail& trail, const Tree& queries, std::size_t root,
           std::span<KnnResultSet> results)
      : trail_(trail),
        rows_(trail.bounds.tree()),
        queries_(queries),
        first_(queries.nodes[root].begin),
        collectors_(results),
        workspace_(results[0].workspace()),
        homes_(results.size()),
        cutoffs_(2 * results.size()) {}

  bool is_bottom(std::size_t node) const {
    return Tree::block_size * node + 7 >= rows_.first_leaf() || rows_.nodes[node].all_equal != 0;
  }

  /// Calls query(i) for each query of a leaf, or child(group) under an inner node, and then brings
  /// the group's cutoff up to date.
  template <class Query, class Child>
  void for_members(Group group, const Query& query, const Child& child) {
    double threshold = -infinity;
    if (queries_.is_leaf(group.node)) {
      const Range range = queries_.nodes[group.node].range();
      for (std::size_t i = range.begin - first_; i < range.end - first_; ++i) {
        query(i);
        threshold = std::max(threshold, collectors_[i].threshold());
      }
    } else {
      for (std::size_t side = 0; side < 2; ++side) {
        child(group.child(side));
        threshold = std::max(threshold, cutoffs_[group.child(side).local]);
      }
    }
    cutoffs_[group.local] = threshold;
  }

  /// Each query searches its own surroundings first, so that the walk starts with cutoffs that
  /// prune.
  void start(Group group) {
    const auto query = [&](std::size_t i) {
      const double* point = collectors_[i].probe().point;
      while (!is_bottom(homes_[i])) homes_[i] = rows_.child_for(homes_[i], point);
      Walk(trail_, collectors_[i]).under(homes_[i]);
    };
    for_members(group, query, [&](Group child) { start(child); });
  }

  void visit(Group group, std::size_t node, double near) {
    if (near > cutoffs_[group.local]) {
      ++workspace_.stats.pruned;
      return;
    }
    const bool splits_queries =
        !queries_.is_leaf(group.node) &&
        queries_.nodes[group.node].range().size() > rows_.nodes[node].range().size();
    if (is_bottom(node) || splits_queries) {
      const auto query = [&](std::size_t i) {
        KnnResultSet& result = collectors_[i];
        if (homes_[i] == node) return;
        const double* point = result.probe().point;
        if (trail_.bounds.beyond_cut(point, Tree::fork_of(homes_[i], node)) > result.threshold() ||
            trail_.bounds.around(point, node).low > result.threshold()) {
          return;
        }
        Walk(trail_, result).under(node);
      };
      for_members(group, query, [&](Group child) {
        visit(child, node, trail_.bounds.between(queries_, child.node, node).low);
      });
      return;
    }
    ++workspace_.stats.splits;
    workspace_.pace(128);
    const Interval keys[2] = {trail_.bounds.between(queries_, group.node, 2 * node + 1),
                              trail_.bounds.between(queries_, group.node, 2 * node + 2)};
    const std::size_t side =
        std::pair(keys[1].low, keys[1].high) < std::pair(keys[0].low, keys[0].high) ? 1 : 0;
    visit(group, 2 * node + 1 + side, keys[side].low);
    visit(group, 2 * node + 2 - side, keys[1 - side].low);
  }

  const Trail& trail_;
  const Tree& rows_;
  const Tree& queries_;
  std::size_t first_;
  std::span<KnnResultSet> collectors_;
  Workspace& workspace_;
  std::vector<std::size_t> homes_;
  std::vector<double> cutoffs_;  // the largest under each group
};

}  // namespace nearmost::detail
