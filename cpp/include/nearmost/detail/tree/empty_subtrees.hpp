// Which subtrees hold no row that a query wants. Without this, a query among forbidden rows would
// scan them all.
#pragma once

#include "nearmost/detail/result/row_filter.hpp"
#include "nearmost/detail/tree/tree.hpp"

namespace nearmost::detail {

/// Each node is examined when a search first reaches it. Threads share the answers, and two that
/// race store the same one.
class EmptySubtrees {
 public:
  EmptySubtrees(const Tree& tree, RowMask allowed)
      : tree_(tree), allowed_(allowed), states_(tree.first_leaf()) {}

  [[gnu::noinline]] bool is_empty(std::size_t node) {
    if (tree_.is_leaf(node)) {
      const Id* rows = tree_.order.data();
      return std::none_of(rows + tree_.nodes[node].begin, rows + tree_.nodes[node].end,
                          [&](Id row) { return allowed_.allows(row); });
    }
    State state = states_[node].load(std::memory_order_relaxed);
    if (state == State::unknown) {
      state = is_empty(2 * node + 1) && is_empty(2 * node + 2) ? State::empty : State::occupied;
      states_[node].store(state, std::memory_order_relaxed);
    }
    return state == State::empty;
  }

 private:
  enum class State : std::uint8_t { unknown, empty, occupied };

  const Tree& tree_;
  RowMask allowed_;
  std::vector<std::atomic<State>> states_;
};

/// The range of the groups under each node.
inline std::vector<GroupRange> groups_of_nodes(const Tree& tree,
                                               std::span<const std::int64_t> of_row) {
  std::vector<GroupRange> ranges(tree.nodes.size(), {INT64_MAX, INT64_MIN});
  for (std::size_t node = ranges.size(); node-- > 0;) {
    const auto cover = [&own = ranges[node]](GroupRange other) {
      own = {std::min(own.low, other.low), std::max(own.high, other.high)};
    };
    if (!tree.is_leaf(node)) cover(ranges[2 * node + 1]), cover(ranges[2 * node + 2]);
    for (Id at = tree.nodes[node].begin; tree.is_leaf(node) && at < tree.nodes[node].end; ++at) {
      cover({of_row[tree.order[at]], of_row[tree.order[at]]});
    }
  }
  return ranges;
}

}  // namespace nearmost::detail
