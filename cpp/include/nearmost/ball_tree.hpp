// A tree of balls.
#pragma once

#include "nearmost/tree/balls.hpp"
#include "nearmost/tree/tree_index.hpp"

namespace nearmost {

/// Prunes with any metric that a KdTree can, and with any that has the triangle inequality.
class BallTree : public Searchable {
 public:
  explicit BallTree(const Points& points, const Options& options = {})
      : Searchable(detail::tree_or_scan(detail::ball_bound, points, options)) {}
};

}  // namespace nearmost
