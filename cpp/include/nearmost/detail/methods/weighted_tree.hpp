// The weights of a tree's points, by position and by node.
#pragma once

#include "nearmost/detail/core/checks.hpp"
#include "nearmost/detail/tree/tree.hpp"

namespace nearmost::detail {

/// Every point weighs 1 until weigh() is called.
class WeightedTree {
 public:
  explicit WeightedTree(const Tree& tree) : tree_(tree) {}

  /// `by_row` is empty for weights of 1, which are then stored like any others.
  void weigh(std::span<const double> by_row, Role role) {
    if (!by_row.empty() && by_row.size() != tree_.size()) {
      throw_invalid("there are ", by_row.size(), " weights for the ", tree_.size(), " rows of the ",
                    name_of(role));
    }
    points_.assign(tree_.size() + simd_padding, 1.0);
    for (std::size_t at = 0; at < by_row.size(); ++at) {
      if (!std::isfinite(by_row[at])) {
        throw_invalid("weights must be finite, but row ", at, " of the ", name_of(role), " weighs ",
                      by_row[at]);
      }
      points_[at] = by_row[tree_.order[at]];
    }
    nodes_.resize(tree_.nodes.size());
    for (std::size_t node = nodes_.size(); node-- > 0;) {
      const Range range = tree_.nodes[node].range();
      nodes_[node] = tree_.is_leaf(node) ? std::accumulate(from(range.begin), from(range.end), 0.0)
                                         : nodes_[2 * node + 1] + nodes_[2 * node + 2];
    }
  }

  std::int64_t size_of(std::size_t node) const {
    return tree_.nodes[node].end - tree_.nodes[node].begin;
  }

  double of_point(std::size_t position) const { return points_.empty() ? 1 : points_[position]; }
  double of_node(std::size_t node) const {
    return nodes_.empty() ? static_cast<double>(size_of(node)) : nodes_[node];
  }

  /// The stored weights from a position on, with SIMD padding. Null if none are stored.
  const double* from(std::size_t position) const {
    return points_.empty() ? nullptr : &points_[position];
  }

 private:
  const Tree& tree_;
  std::vector<double> points_;
  std::vector<double> nodes_;
};

}  // namespace nearmost::detail
