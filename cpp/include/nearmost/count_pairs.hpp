// Counts the pairs within many radii in one traversal of two trees, without listing them.
#pragma once

#include "nearmost/detail/platform/push_macros.hpp"

#include "nearmost/searchable.hpp"

namespace nearmost {

struct PairOptions {
  /// A pair weighs the product of its two weights. Either side may be empty, for weights of 1.
  std::span<const double> weights = {};
  std::span<const double> query_weights = {};  ///< `self` uses `weights` for both sides
  /// If false, a count leaves out the pairs within the previous radius, and radii must not descend.
  bool cumulative = true;
  int threads = 0;
  Stats* stats = nullptr;
  Progress progress = {};
};

/// One value for each radius.
struct PairCounts {
  Buffer<std::int64_t> counts;
  /// Empty if none were given. The thread count changes no bit; the tree and the SIMD level change
  /// the order of the sums.
  Buffer<double> weights;
};

/// For each radius, the pairs of a query and a row whose distance is at most that: the counts that
/// count_radius() would add up to. With `self`, each pair of two rows counts once, as in
/// query_pairs(). The index must be a tree.
NEARMOST_INLINE PairCounts count_pairs(const Searchable& index, const Queries& queries,
                                       std::span<const double> radii,
                                       const PairOptions& options = {});

}  // namespace nearmost

#ifndef NEARMOST_COMPILED
#include "nearmost/detail/api/count_pairs.hpp"
#endif

#include "nearmost/detail/platform/pop_macros.hpp"
