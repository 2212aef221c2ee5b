// The settings and the result of count_pairs().
#pragma once

#include <cstdint>
#include <span>

#include "nearmost/detail/core/buffer.hpp"
#include "nearmost/options.hpp"

namespace nearmost {

struct PairOptions {
  /// A pair weighs the product of its two weights. Either side may be empty, for weights of 1.
  std::span<const double> weights = {};
  std::span<const double> query_weights = {};  ///< `self` uses `weights` for both sides
  /// False leaves out the pairs within the radius before. The radii must then not descend.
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

}  // namespace nearmost
