// A tree of balls.
#pragma once

#include "nearmost/detail/plan/forced_tree.hpp"
#include "nearmost/detail/tree/balls.hpp"

namespace nearmost {

/// Prunes with any metric that a KdTree can, and with any that has the triangle inequality.
class BallTree : public Searchable {
 public:
  explicit BallTree(const Points& points, const Options& options = {})
      : Searchable(detail::forced_tree(detail::ball_tree, points, options)) {}
};

}  // namespace nearmost
