// Which nodes hold no allowed row, worked out as searches come to them.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "nearmost/detail/tree/tree.hpp"

namespace nearmost::detail {

/// Without this, a query among forbidden rows would pass over every one of them. Threads share it;
/// two that race store the same answer.
class EmptySubtrees {
 public:
  EmptySubtrees(const Tree& tree, const bool* allowed)
      : tree_(tree), allowed_(allowed), states_(tree.first_leaf()) {}

  [[gnu::noinline]] bool is_vacant(std::size_t node) {
    if (tree_.is_leaf(node)) {
      const Id* rows = tree_.order.data();
      return std::none_of(rows + tree_.nodes[node].begin, rows + tree_.nodes[node].end,
                          [&](Id row) { return allowed_[row]; });
    }
    State state = states_[node].load(std::memory_order_relaxed);
    if (state == State::unknown) {
      state = is_vacant(2 * node + 1) && is_vacant(2 * node + 2) ? State::vacant : State::occupied;
      states_[node].store(state, std::memory_order_relaxed);
    }
    return state == State::vacant;
  }

  /// The first position of the first leaf under the node that is not vacant, if there is one.
  std::size_t first_occupied(std::size_t node) {
    while (!tree_.is_leaf(node)) node = 2 * node + (is_vacant(2 * node + 1) ? 2 : 1);
    return tree_.nodes[node].begin;
  }

 private:
  enum class State : std::uint8_t { unknown, vacant, occupied };

  const Tree& tree_;
  const bool* allowed_;
  std::vector<std::atomic<State>> states_;
};

}  // namespace nearmost::detail
