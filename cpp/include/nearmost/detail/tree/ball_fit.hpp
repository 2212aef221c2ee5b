// Computes the centre and the radius of each node's ball.
#pragma once

#include <mutex>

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
        const std::size_t first = Tree::offset(at, columns);
        for (std::size_t c = 0; c < columns; ++c) {
          centre[c] += simd::unfused(tree.points[first + c * Tree::block_size] * share);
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

/// A value, and the position that has it.
using Found = std::pair<double, std::size_t>;

/// For each node, the least of find(node, positions) over pieces of its positions. The large nodes
/// near the root are cut into many pieces, so that no task is much longer than the others.
inline std::vector<Found> least_in_each_node(const Tree& tree, Job& job,
                                             const std::function<Found(std::size_t, Range)>& find) {
  const std::size_t step = std::min<std::size_t>(256, 8 + cost::cached_values / tree.columns);
  const double work = cost::real(tree.size() * (tree.depth() + 1)) * cost::read_row(tree.columns);
  const std::size_t team = job.threads_for(work);
  const std::size_t pieces = std::bit_ceil(team);  // of each level
  std::vector<Found> least(tree.nodes.size(), {infinity, SIZE_MAX});
  std::mutex mutex;
  job.for_each(pieces * (tree.depth() + 1), team, [&](std::size_t task) {
    const std::size_t nodes = std::size_t{1} << (task / pieces);
    const std::size_t cuts = std::max<std::size_t>(pieces / nodes, 1);
    const Range own = Range{nodes - 1, 2 * nodes - 1}.part(task % pieces / cuts, pieces / cuts);
    Pacer pacer(job);
    for (std::size_t node = own.begin; node < own.end; ++node) {
      const Range range = tree.nodes[node].range().part(task % cuts, cuts);
      Found best{infinity, SIZE_MAX};
      for (std::size_t first = range.begin; first < range.end; first += step) {
        pacer.add(step * tree.columns);
        best = std::min(best, find(node, {first, std::min(first + step, range.end)}));
      }
      std::unique_lock lock(mutex, std::defer_lock);
      if (cuts > 1) lock.lock();
      least[node] = std::min(least[node], best);
    }
  });
  return least;
}

/// Moves each ball's centre to the node's row that is nearest to it, by the Euclidean norm.
inline void centre_on_rows(Tree& tree, Job& job) {
  const auto nearest = least_in_each_node(tree, job, [&](std::size_t node, Range positions) {
    Found best{infinity, positions.begin};
    for (std::size_t at = positions.begin; at < positions.end; ++at) {
      const std::size_t first = Tree::offset(at, tree.columns);
      double sum = 0;
      for (std::size_t c = 0; c < tree.columns; ++c) {
        sum +=
            simd::unfused(square(tree.points[first + c * Tree::block_size] - tree.ball(node)[c]));
      }
      best = std::min(best, {sum, at});
    }
    return best;
  });
  for (std::size_t node = 0; node < nearest.size(); ++node)
    tree.read(nearest[node].second, tree.ball(node));
}

/// Replaces a tree's boxes with balls about each node's mean. A metric without an embedding may be
/// undefined between rows, so for such a metric each centre is one of the rows.
inline void fit_balls(Tree& tree, const NodeBounds& bounds, const MetricTraits& traits, Job& job) {
  const std::size_t columns = tree.columns;
  tree.boxes = {};
  tree.balls = Buffer<double>(tree.nodes.size() * (columns + 1));
  centre_on_means(tree, job);
  if (!traits.embedding) centre_on_rows(tree, job);
  const auto negated = least_in_each_node(tree, job, [&](std::size_t node, Range positions) {
    double reduced[256 + simd_padding];
    bounds.distances(tree.ball(node), positions, reduced);
    return Found{-min_max(reduced, positions.size()).high, 0};
  });
  const bool is_squared = traits.embedding && traits.embedding->norm == Norm::l2;
  for (std::size_t node = 0; node < negated.size(); ++node) {
    tree.ball(node)[columns] = is_squared ? std::sqrt(-negated[node].first) : -negated[node].first;
  }
}

}  // namespace nearmost::detail
