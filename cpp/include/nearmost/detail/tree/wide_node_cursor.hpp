// A traversal reads the binary tree as one of wide nodes: three levels at a step, eight children
// each.
#pragma once

#include "nearmost/detail/tree/node_bounds.hpp"

namespace nearmost::detail {

/// Some of a wide node's children. Those are the nodes 8 block - 1 to 8 block + 6, whose bounds are
/// stored together (see Tree). The masks have a bit for each.
struct WideNode {
  std::size_t block;
  std::uint32_t children = 0xFF;
  std::uint32_t visited = 0;  ///< the child that the traversal has come up from, if any

  /// The eight nodes that are three levels below this one.
  static WideNode below(std::size_t node) { return {node + 1}; }
  /// The two or four nodes that are one or two levels below the root. They all lie in block 0.
  static WideNode top(std::size_t levels) { return {0, levels == 1 ? 0x0CU : 0xF0U}; }
};

/// The children of a wide node that one query has yet to visit, with a lower bound for each.
class WideNodeCursor {
 public:
  // NOLINTNEXTLINE(*-member-init)
  WideNodeCursor(const NodeBounds& bounds, const double* point, WideNode node)
      : first_(node.block * Tree::block_size - 1),
        waiting_(node.children),
        visited_before_(node.visited),
        visited_(node.visited) {
    simd::Octet values;
    bounds.point_to_block(point, node.block, node.children, values);
    keys_ = {values, 0, node.children};
  }

  /// Drops the children beyond the threshold, and returns whether any are left.
  bool prune(double threshold) {
    return (waiting_ &= keys_.at_most(simd::key_limit(threshold))) != 0;
  }

  /// The key of the nearest child that is waiting (see simd/keys.hpp).
  std::int32_t lowest_key() const { return keys_.lowest(); }

  /// Each of these removes a waiting child, and returns its node number. A traversal uses either
  /// this one or the others.
  std::size_t take(std::int32_t key) {
    keys_.remove(key);
    return take_child(simd::place_of(key));
  }

  std::size_t take_first() {
    return take_child(static_cast<std::size_t>(std::countr_zero(waiting_)));
  }

  /// Removes the first waiting child and those that follow it without a gap, and returns them.
  Range take_run() {
    const auto skipped = static_cast<std::size_t>(std::countr_zero(waiting_));
    const auto count = static_cast<std::size_t>(std::countr_one(waiting_ >> skipped));
    const std::uint32_t run = ((1U << count) - 1) << skipped;
    waiting_ ^= run;
    visited_ |= run;
    return {first_ + skipped, first_ + skipped + count};
  }

  /// How many binary nodes within the wide node were opened to reach the children that were taken.
  std::size_t splits() const { return ancestors_of(visited_) - ancestors_of(visited_before_); }

 private:
  /// Block 0 also holds the root, which the traversal counts for itself.
  std::size_t ancestors_of(std::uint32_t nodes) const {
    const std::uint32_t below_root = first_ + 1 == 0 ? 0x50U : 0xFFU;
    const std::uint32_t parents = (nodes | nodes >> 1U) & 0x55U;
    const std::uint32_t grandparents = (parents | parents >> 2U) & 0x11U;
    return static_cast<std::size_t>(std::popcount((parents | grandparents << 1U) & below_root));
  }

  std::size_t take_child(std::size_t child) {
    waiting_ ^= 1U << child;
    visited_ |= 1U << child;
    return first_ + child;
  }

  simd::Keys keys_;
  std::size_t first_;
  std::uint32_t waiting_;
  std::uint32_t visited_before_;
  std::uint32_t visited_;
};

}  // namespace nearmost::detail
