// A tree of balls.
#pragma once

#include "nearmost/detail/platform/push_macros.hpp"

#include "nearmost/searchable.hpp"

namespace nearmost {

/// Prunes with any metric that a KdTree can, and with any that has the triangle inequality. It
/// scans instead for other metrics, and for sparse rows.
class BallTree : public Searchable {
 public:
  explicit BallTree(const Points& points, const Options& options = {});
};

}  // namespace nearmost

#ifndef NEARMOST_COMPILED
#include "nearmost/detail/api/ball_tree.hpp"
#endif

#include "nearmost/detail/platform/pop_macros.hpp"
