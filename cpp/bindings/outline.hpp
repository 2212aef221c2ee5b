// A tree's nodes in the coordinates of its input, for people to inspect. No search reads them.
#pragma once

#include "nearmost/detail/tree/stored_tree.hpp"

namespace nearmost::detail {

/// Each array has one row a node.
struct Outline {
  Buffer<double> lows;
  Buffer<double> highs;
  Buffer<double> centres;  ///< the middle of the box in a KD-tree, and otherwise the mean
  Buffer<double> radii;    ///< the distance from there to a corner, or to the farthest row
};

inline Outline outline_of(const StoredTree& index, Job& job) {
  const Tree& tree = index.tree();
  const MetricSpace& space = *index.space();
  const std::size_t columns = index.columns();
  const std::size_t width = space.prepared_columns();
  const std::size_t nodes = tree.nodes.size();
  const bool boxes = index.algorithm() == Algorithm::kd_tree;

  // Preparing a row may change its columns, so the bounds are taken from the rows as given.
  const Rows data = index.rows(job);
  Buffer<double> given(tree.size() * columns);
  Buffer<double> prepared(boxes ? 0 : tree.size() * width);
  for (std::size_t at = 0; at < tree.size(); ++at) {
    data.read(tree.order[at], 1, &given[at * columns], columns);
    if (!boxes) space.reload(data, tree.order[at], 1, &prepared[at * width]);
  }

  const auto table = [&] { return Buffer<double>(nodes * columns); };
  Outline outline{table(), table(), table(), Buffer<double>(nodes)};
  const double work = cost::tree_build(tree.size(), columns, 1);
  job.for_each(nodes, job.threads_for(work), [&](auto node) {
    const Range range = tree.nodes[node].range();
    const double share = 1 / static_cast<double>(range.size());
    for (std::size_t c = 0; c < columns; ++c) {
      Interval side;
      double mean = 0;
      for (std::size_t at = range.begin; at < range.end; ++at) {
        const double value = given[at * columns + c];
        side.cover({value, value});
        mean += value * share;
      }
      outline.lows[node * columns + c] = side.low;
      outline.highs[node * columns + c] = side.high;
      outline.centres[node * columns + c] = boxes ? std::midpoint(side.low, side.high) : mean;
    }
    const auto prepare = [&](const Buffer<double>& from) {
      std::vector<double> row(width);
      space.reload(Rows::dense(from.data(), nodes, columns), node, 1, row.data());
      return row;
    };
    const std::vector<double> corner = prepare(outline.highs);
    std::vector<double> distances(boxes ? 1 : range.size());
    space.metric().distances(prepare(outline.centres).data(),
                             boxes ? corner.data() : &prepared[range.begin * width], nullptr,
                             distances.size(), distances.data());
    outline.radii[node] = std::ranges::max(distances);
  });
  return outline;
}

}  // namespace nearmost::detail
