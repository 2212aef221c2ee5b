// Works out the centre and the radius of each node's ball.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <utility>

#include "nearmost/detail/tree/norm_kernel.hpp"

namespace nearmost::detail {

inline void centre_on_means(Tree& tree, Job& job) {
  const std::size_t columns = tree.columns;
  const std::size_t leaves = tree.first_leaf() + 1;
  const auto values = static_cast<double>(tree.size() * columns);
  job.for_ranges(leaves, values / static_cast<double>(leaves), [&](Range part) {
    for (std::size_t node = leaves - 1 + part.begin; node < leaves - 1 + part.end; ++node) {
      const Range range = tree.nodes[node].range();
      const double share = 1 / static_cast<double>(range.size());
      double* centre = tree.ball(node);
      std::fill_n(centre, columns, 0.0);
      for (std::size_t at = range.begin; at < range.end; ++at) {
        const double* point = &tree.points[Tree::offset(at, columns)];
        for (std::size_t c = 0; c < columns; ++c) {
          centre[c] += simd::unfused(point[c * Tree::block_size] * share);
        }
      }
    }
  });
  for (std::size_t node = leaves - 1; node-- > 0;) {
    for (std::size_t c = 0; c < columns; ++c) {
      tree.ball(node)[c] = tree.ball(2 * node + 1)[c] / 2 + tree.ball(2 * node + 2)[c] / 2;
    }
  }
}

/// Replaces a tree's boxes with balls about each node's mean. A metric without an embedding may be
/// undefined between rows, so there each centre is the row nearest to the mean.
inline void fit_balls(Tree& tree, const NodeBounds& geometry, const MetricTraits& traits,
                      Job& job) {
  const std::size_t columns = tree.columns;
  tree.boxes = {};
  tree.balls = Buffer<double>(tree.nodes.size() * (columns + 1));
  centre_on_means(tree, job);

  const NormKernel<Norm::l2, false> straight(columns, {});
  const auto work = static_cast<double>(tree.size() * columns * (tree.depth() + 1));
  job.for_each(tree.nodes.size(), job.threads_for(work / 4), [&](std::size_t node) {
    constexpr std::size_t most = 256;
    double keys[most + simd_padding];
    const auto for_pieces = [&](const auto& use) {
      const Range range = tree.nodes[node].range();
      for (std::size_t first = range.begin; first < range.end; first += most) {
        if (first > range.begin) job.checkpoint();
        use(Range{first, std::min(first + most, range.end)});
      }
    };
    double* ball = tree.ball(node);
    if (!traits.embedding) {
      std::pair<double, std::size_t> best{infinity, tree.nodes[node].begin};
      for_pieces([&](Range piece) {
        straight.keys(tree, ball, piece, keys);
        for (std::size_t i = 0; i < piece.size(); ++i) {
          best = std::min(best, {keys[i], piece.begin + i});
        }
      });
      tree.read(best.second, ball);
    }
    Interval extent;
    for_pieces([&](Range piece) {
      geometry.keys(ball, piece, keys);
      extent.cover(min_max(keys, piece.size()));
    });
    const bool squared = traits.embedding && traits.embedding->norm == Norm::l2;
    ball[columns] = squared ? std::sqrt(extent.high) : extent.high;
  });
}

}  // namespace nearmost::detail
