// Orders a batch of queries by the leaf that each falls in, so that consecutive queries find their
// nodes in the cache.
#pragma once

#include "nearmost/detail/metric/metric_space.hpp"
#include "nearmost/detail/tree/tree.hpp"

namespace nearmost::detail {

struct OrderedQuery {
  std::uint32_t query;  ///< counted from the first of the range
  std::uint32_t leaf;   ///< counted from the first leaf
};

/// Descends for several points in step, so that their cache misses overlap.
inline void find_leaves(const Tree& tree, const double* points, std::size_t count, Id* leaves) {
  std::array<std::size_t, 16> nodes{};
  for (std::size_t first = 0; first < count; first += nodes.size()) {
    const std::size_t some = std::min(nodes.size(), count - first);
    nodes.fill(0);
    for (std::size_t level = tree.depth(); level > 0; --level) {
      for (std::size_t i = 0; i < some; ++i) {
        nodes[i] = tree.child_for(nodes[i], points + (first + i) * tree.columns);
      }
    }
    for (std::size_t i = 0; i < some; ++i) {
      leaves[first + i] = static_cast<Id>(nodes[i] - tree.first_leaf());
    }
  }
}

/// Checks a range of the queries, and sorts them by the top bits of their leaves. It is a parallel
/// counting sort, in which each piece of the range has its own counts.
inline Buffer<OrderedQuery> query_order(const Tree& tree, const MetricSpace& space,
                                        const Rows& queries, Range range, Job& job) {
  const std::size_t count = range.size();
  const std::size_t bits =
      std::min({tree.depth(), std::size_t{13}, static_cast<std::size_t>(std::bit_width(count))});
  const std::size_t shift = tree.depth() - bits;
  const std::size_t buckets = std::size_t{1} << bits;
  const std::size_t team =
      job.threads_for(static_cast<double>(count) * cost::refine_row(tree.columns));
  const std::size_t chunk = std::min(count, 16 * (1 + 64 / tree.columns));
  Buffer<Id> leaves(count);
  Buffer<Id> starts(team * buckets);
  job.for_each(team, team, [&](std::size_t piece) {
    const Range part = Range{0, count}.part(piece, team);
    Id* sizes = &starts[piece * buckets];
    std::fill_n(sizes, buckets, 0);
    Buffer<double> rows(chunk * (space.prepared_columns() + tree.columns));
    for (std::size_t first = part.begin; first < part.end; first += chunk) {
      job.checkpoint();
      const std::size_t some = std::min(chunk, part.end - first);
      space.load(queries, range.begin + first, some, Role::queries, rows.data());
      find_leaves(
          tree,
          space.embed(rows.data(), some, Role::queries, &rows[chunk * space.prepared_columns()]),
          some, &leaves[first]);
      for (std::size_t i = first; i < first + some; ++i) ++sizes[leaves[i] >> shift];
    }
  });
  // Each piece's start within a bucket, then each bucket's start.
  std::vector<Id> totals(buckets);
  job.for_ranges(buckets, static_cast<double>(team), [&](Range part) {
    for (Id* sizes = starts.begin(); sizes < starts.end(); sizes += buckets) {
      for (std::size_t b = part.begin; b < part.end; ++b)
        totals[b] += std::exchange(sizes[b], totals[b]);
    }
  });
  std::exclusive_scan(totals.begin(), totals.end(), totals.begin(), Id{0});
  Buffer<OrderedQuery> ordered(count);
  job.for_each(team, team, [&](std::size_t piece) {
    const Range part = Range{0, count}.part(piece, team);
    Id* next = &starts[piece * buckets];
    for (std::size_t b = 0; b < buckets; ++b) next[b] += totals[b];
    for (std::size_t i = part.begin; i < part.end; ++i) {
      ordered[next[leaves[i] >> shift]++] = {static_cast<std::uint32_t>(i), leaves[i]};
    }
  });
  return ordered;
}

}  // namespace nearmost::detail
