// Computes the centre and the radius of each node's ball.
#pragma once

#include "nearmost/detail/tree/node_bounds.hpp"

namespace nearmost::detail {

/// Sets each ball's centre to the mean of its points.
inline void centre_on_means(Tree& tree, Job& job) {
  const std::size_t columns = tree.columns;
  const std::size_t leaves = tree.first_leaf() + 1;
  job.for_ranges(leaves, cost::copy_row(tree.size() * columns / leaves), [&](Range part) {
    Pacer pacer(job);
    for (std::size_t node = leaves - 1 + part.begin; node < leaves - 1 + part.end; ++node) {
      const Range range = tree.nodes[node].range();
      const double share = 1 / static_cast<double>(range.size());
      double* centre = tree.ball(node);
      std::fill_n(centre, columns, 0.0);
      for (std::size_t at = range.begin; at < range.end; ++at) {
        pacer.add(columns);
        const double* point = &tree.points[Tree::offset(at, columns)];
        for (std::size_t c = 0; c < columns; ++c) {
          centre[c] += simd::unfused(point[c * Tree::block_size] * share);
        }
      }
    }
  });
  Pacer pacer(job);
  for (std::size_t node = leaves - 1; node-- > 0;) {
    pacer.add(columns);
    for (std::size_t c = 0; c < columns; ++c) {
      tree.ball(node)[c] = tree.ball(2 * node + 1)[c] / 2 + tree.ball(2 * node + 2)[c] / 2;
    }
  }
}

/// Moves a ball's centre to the node's row that is nearest to it, by the Euclidean norm.
inline void centre_on_row(Tree& tree, std::size_t node, Job& job) {
  Pacer pacer(job);
  const Range range = tree.nodes[node].range();
  std::pair<double, std::size_t> nearest{infinity, range.begin};
  for (std::size_t at = range.begin; at < range.end; ++at) {
    const double* point = &tree.points[Tree::offset(at, tree.columns)];
    pacer.add(tree.columns);
    double sum = 0;
    for (std::size_t c = 0; c < tree.columns; ++c) {
      sum += simd::unfused(square(point[c * Tree::block_size] - tree.ball(node)[c]));
    }
    nearest = std::min(nearest, {sum, at});
  }
  tree.read(nearest.second, tree.ball(node));
}

/// Replaces a tree's boxes with balls about each node's mean. A metric without an embedding may be
/// undefined between rows, so for such a metric each centre is one of the rows.
inline void fit_balls(Tree& tree, const NodeBounds& bounds, const MetricTraits& traits, Job& job) {
  const std::size_t columns = tree.columns;
  tree.boxes = {};
  tree.balls = Buffer<double>(tree.nodes.size() * (columns + 1));
  centre_on_means(tree, job);
  const double work =
      static_cast<double>(tree.size() * (tree.depth() + 1)) * cost::read_row(columns);
  job.for_each(tree.nodes.size(), job.threads_for(work), [&](std::size_t node) {
    if (!traits.embedding) centre_on_row(tree, node, job);
    constexpr std::size_t max_step = 256;
    const std::size_t step = std::min(max_step, 8 + cost::cached_values / columns);
    double reduced[max_step + simd_padding];
    double largest = -infinity;
    const Range range = tree.nodes[node].range();
    for (std::size_t first = range.begin; first < range.end; first += step) {
      if (first > range.begin) job.checkpoint();
      const Range some{first, std::min(first + step, range.end)};
      bounds.distances(tree.ball(node), some, reduced);
      largest = std::max(largest, min_max(reduced, some.size()).high);
    }
    const bool is_squared = traits.embedding && traits.embedding->norm == Norm::l2;
    tree.ball(node)[columns] = is_squared ? std::sqrt(largest) : largest;
  });
}

}  // namespace nearmost::detail
