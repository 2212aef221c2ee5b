// Which subtrees hold no allowed row. Without this, a query among forbidden rows would scan them
// all.
#pragma once

#include "nearmost/detail/tree/tree.hpp"

namespace nearmost::detail {

/// Each node is examined when a search first reaches it. Threads share the answers, and two that
/// race store the same one.
class EmptySubtrees {
 public:
  EmptySubtrees(const Tree& tree, const std::uint8_t* allowed)
      : tree_(tree), allowed_(allowed), states_(tree.first_leaf()) {}

  [[gnu::noinline]] bool is_empty(std::size_t node) {
    if (tree_.is_leaf(node)) {
      const Id* rows = tree_.order.data();
      return std::none_of(rows + tree_.nodes[node].begin, rows + tree_.nodes[node].end,
                          [&](Id row) { return allowed_[row] != 0; });
    }
    State state = states_[node].load(std::memory_order_relaxed);
    if (state == State::unknown) {
      state = is_empty(2 * node + 1) && is_empty(2 * node + 2) ? State::empty : State::occupied;
      states_[node].store(state, std::memory_order_relaxed);
    }
    return state == State::empty;
  }

  /// The node's positions, starting from its first leaf that holds an allowed row.
  Range trimmed(std::size_t node) {
    const std::size_t end = tree_.nodes[node].end;
    while (!tree_.is_leaf(node)) node = 2 * node + (is_empty(2 * node + 1) ? 2 : 1);
    return {tree_.nodes[node].begin, end};
  }

 private:
  enum class State : std::uint8_t { unknown, empty, occupied };

  const Tree& tree_;
  const std::uint8_t* allowed_;
  std::vector<std::atomic<State>> states_;
};

}  // namespace nearmost::detail
