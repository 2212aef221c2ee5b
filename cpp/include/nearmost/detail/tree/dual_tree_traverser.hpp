// Takes a tree of queries and a tree of rows down together, so that one test prunes many pairs.
#pragma once

#include "nearmost/detail/tree/node_bounds.hpp"

namespace nearmost::detail {

/// A rule has these members. `group` is a node of the queries, and `node` is one of the rows.
///
///     State                                passed down by value, from each pair to its children
///     bool score(group, node, State&)      false if the pair is pruned, or has been dealt with
///     bool is_base(group, node)            true if `node` must not be split, as a leaf must not
///     void base_case(group, node, State)   handles such a node against a leaf of the queries
template <class Rule>
class DualTreeTraverser {
 public:
  DualTreeTraverser(const Tree& queries, const Tree& rows, Rule& rule, Stats& stats)
      : queries_(queries), rows_(rows), rule_(rule), stats_(stats) {}

  /// Opens whichever of the two nodes is farther from its leaves.
  void visit(std::size_t group, std::size_t node, typename Rule::State state) {
    if (!rule_.score(group, node, state)) {
      ++stats_.pruned;
    } else if (height(rows_, node) >= height(queries_, group) && !rule_.is_base(group, node)) {
      ++stats_.splits;
      for (const std::size_t child : {2 * node + 1, 2 * node + 2}) visit(group, child, state);
    } else if (!queries_.is_leaf(group)) {
      for (const std::size_t child : {2 * group + 1, 2 * group + 2}) visit(child, node, state);
    } else {
      rule_.base_case(group, node, state);
    }
  }

 private:
  static std::size_t height(const Tree& tree, std::size_t node) {
    return tree.depth() + 1 - static_cast<std::size_t>(std::bit_width(node + 1));
  }

  const Tree& queries_;
  const Tree& rows_;
  Rule& rule_;
  Stats& stats_;
};

}  // namespace nearmost::detail
