// One query's keys to a block of eight nodes, and the order in which it visits them.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "nearmost/detail/tree/node_bounds.hpp"

namespace nearmost::detail {

/// The nodes of a block, but for the one that a query comes up from. Each is a bit.
struct Others {
  std::size_t block;
  std::uint32_t nodes = 0xFF;
  std::uint32_t own = 0;
};

/// The nodes of one block that a query has yet to visit.
class WideNodeCursor {
 public:
  template <class Bounds>
  WideNodeCursor(const Bounds& bounds, const double* point, Others others)  // NOLINT(*-member-init)
      : first_(others.block * Tree::block_size - 1),
        waiting_(others.nodes),
        own_(others.own),
        taken_(own_) {
    bounds.near_block(point, others.block, others.nodes, keys_);
  }

  /// Forgets the nodes beyond the cutoff, and returns whether any are left.
  bool narrow(double threshold) { return (waiting_ &= at_most(threshold)) != 0; }

  double least_key() const {
    simd::Doubles least = simd::splat(infinity);
    simd::unrolled<vectors>([&](std::size_t v) {
      least = simd::blend(waiting_ >> (v * simd::lanes<double>), simd::min(keys_[v], least), least);
    });
    return simd::lowest(least);
  }

  std::size_t take_first() { return take(waiting_); }

  /// Takes the first node and those that follow it without a gap, up to `most` in all.
  Range take_run(std::size_t most) {
    const auto skipped = static_cast<std::size_t>(std::countr_zero(waiting_));
    const std::size_t count =
        std::min(static_cast<std::size_t>(std::countr_one(waiting_ >> skipped)), most);
    const std::uint32_t run = ((1U << count) - 1) << skipped;
    waiting_ ^= run;
    taken_ |= run;
    return {first_ + skipped, first_ + skipped + count};
  }

  std::size_t take_nearest() {
    return take(std::has_single_bit(waiting_) ? waiting_ : waiting_ & at_most(least_key()));
  }

  /// The nodes of the two levels above that were opened to reach those taken.
  std::size_t splits() const { return ancestors_of(taken_) - ancestors_of(own_); }

  /// Starts fetching the nodes together, instead of missing on each in turn.
  [[gnu::noinline]] static void prefetch(const Tree& tree, WideNodeCursor fan) {
    while (fan.waiting_ != 0) tree.prefetch(fan.take_first());
  }

 private:
  static constexpr std::size_t vectors = std::tuple_size_v<BlockKeys>;

  static std::size_t ancestors_of(std::uint32_t nodes) {
    const std::uint32_t parents = (nodes | nodes >> 1U) & 0x55U;
    const std::uint32_t grandparents = (parents | parents >> 2U) & 0x11U;
    return static_cast<std::size_t>(std::popcount(parents | grandparents << 1U));
  }

  std::uint32_t at_most(double limit) const {
    std::uint32_t chosen = 0;
    simd::unrolled<vectors>([&](std::size_t v) {
      chosen |= simd::at_most(keys_[v], simd::splat(limit)) << (v * simd::lanes<double>);
    });
    return chosen;
  }

  std::size_t take(std::uint32_t among) {
    const std::uint32_t lowest = among & (0U - among);
    waiting_ ^= lowest;
    taken_ |= lowest;
    return first_ + static_cast<std::size_t>(std::countr_zero(among));
  }

  BlockKeys keys_;
  std::size_t first_;
  std::uint32_t waiting_;
  std::uint32_t own_;
  std::uint32_t taken_;
};

}  // namespace nearmost::detail
