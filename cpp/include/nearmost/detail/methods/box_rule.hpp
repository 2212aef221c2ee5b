// The rule that finds the rows inside an axis-aligned box.
#pragma once

#include "nearmost/detail/query/box_search.hpp"
#include "nearmost/detail/tree/single_tree_traverser.hpp"

namespace nearmost::detail {

/// For SingleTreeTraverser, on a KD-tree whose points are its rows. It only compares coordinates,
/// so nothing is rounded.
class BoxRule {
 public:
  static constexpr bool nearest_first = false;

  BoxRule(const Tree& tree, Box box, ResultSet& result)
      : tree_(tree), box_(box), result_(static_cast<RadiusResultSet&>(result)) {}

  static double threshold() { return infinity; }
  static bool joins_leaves() { return false; }

  /// Deals with a node that lies wholly outside the box, or wholly inside it.
  bool accept(std::size_t node) {
    bool inside = true;
    for (std::size_t c = 0; c < tree_.columns; ++c) {
      const auto [low, high] = tree_.side(node, c);
      if ((high < box_.low[c]) | (low > box_.high[c])) return true;
      inside &= (low >= box_.low[c]) & (high <= box_.high[c]);
    }
    if (inside) result_.push_inside(tree_.nodes[node].range());
    return inside;
  }

  void base_case(Range positions) {
    tree_.points.typed([&](const auto* points) {
      push_where(result_, positions, [&](std::size_t position) {
        const auto* first = points + Tree::offset(position, tree_.columns);
        return box_.contains(tree_.columns,
                             [&](std::size_t c) { return first[c * Tree::block_size]; });
      });
    });
  }

 private:
  const Tree& tree_;
  Box box_;
  RadiusResultSet& result_;
};

}  // namespace nearmost::detail
