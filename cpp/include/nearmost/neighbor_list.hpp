// Neighbour lists for atoms in a crystal cell, with every periodic image.
#pragma once

#include "nearmost/detail/platform/push_macros.hpp"

#include "nearmost/searchable.hpp"

namespace nearmost {

struct NeighborListOptions {
  /// One lattice vector a row, row-major, as many as the points have columns. Empty for no cell.
  std::span<const double> cell = {};
  /// Whether the points repeat along each vector. Empty means along all of them.
  std::span<const bool> periodic = {};
  /// Lists each pair once: with first < second or, for a point's own images, with a first nonzero
  /// shift that is positive.
  bool half = false;
  int threads = 0;
  Progress progress = {};
};

/// Pair p is an image of point second[p], seen from point first[p]. Its vector is
/// (points[second] - points[first]) + shifts * cell, with the lattice vectors added up in order.
/// Pairs ascend by first, then by second, and then by shifts.
struct NeighborList {
  Buffer<std::int64_t> first;
  Buffer<std::int64_t> second;
  Buffer<std::int64_t> shifts;  ///< a row for each pair, with a value for each lattice vector
  Buffer<double> distances;     ///< the Euclidean length of each vector
  Buffer<double> vectors;       ///< a row for each pair
};

/// Every pair whose distance is at most the radius, apart from a point with itself unshifted. The
/// points may lie outside the cell, and the radius may be many times its size.
NEARMOST_INLINE NeighborList neighbor_list(const Points& points, double radius,
                                           const NeighborListOptions& options = {});

}  // namespace nearmost

#ifndef NEARMOST_COMPILED
#include "nearmost/detail/api/neighbor_list.hpp"
#endif

#include "nearmost/detail/platform/pop_macros.hpp"
