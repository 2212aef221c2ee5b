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
};

/// The children of a wide node that one query has yet to visit, with a lower bound for each.
class WideNodeCursor {
 public:
  template <class Bounds>
  WideNodeCursor(const Bounds& bounds, const double* point, WideNode node)  // NOLINT(*-member-init)
      : first_(node.block * Tree::block_size - 1),
        waiting_(node.children),
        visited_before_(node.visited),
        visited_(node.visited) {
    bounds.point_to_block(point, node.block, node.children, bounds_);
  }

  /// Drops the children beyond the threshold, and returns whether any are left.
  bool prune(double threshold) { return (waiting_ &= at_most(threshold)) != 0; }

  double min_bound() const {
    simd::Doubles smallest = simd::splat(infinity);
    simd::unrolled<vectors>([&](std::size_t v) {
      smallest = simd::blend(waiting_ >> (v * simd::lanes<double>), simd::min(bounds_[v], smallest),
                             smallest);
    });
    return simd::lowest(smallest);
  }

  /// Each of these removes a waiting child, and returns its node number.
  std::size_t take_first() { return take(waiting_); }
  std::size_t take_nearest() {
    return take(std::has_single_bit(waiting_) ? waiting_ : waiting_ & at_most(min_bound()));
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
  static constexpr std::size_t vectors = std::tuple_size_v<BlockValues>;

  static std::size_t ancestors_of(std::uint32_t nodes) {
    const std::uint32_t parents = (nodes | nodes >> 1U) & 0x55U;
    const std::uint32_t grandparents = (parents | parents >> 2U) & 0x11U;
    return static_cast<std::size_t>(std::popcount(parents | grandparents << 1U));
  }

  std::uint32_t at_most(double limit) const {
    std::uint32_t chosen = 0;
    simd::unrolled<vectors>([&](std::size_t v) {
      chosen |= simd::at_most(bounds_[v], simd::splat(limit)) << (v * simd::lanes<double>);
    });
    return chosen;
  }

  std::size_t take(std::uint32_t among) {
    const std::uint32_t lowest = among & (0U - among);
    waiting_ ^= lowest;
    visited_ |= lowest;
    return first_ + static_cast<std::size_t>(std::countr_zero(among));
  }

  BlockValues bounds_;
  std::size_t first_;
  std::uint32_t waiting_;
  std::uint32_t visited_before_;
  std::uint32_t visited_;
};

}  // namespace nearmost::detail
