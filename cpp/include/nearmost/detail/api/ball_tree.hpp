// The definitions behind ball_tree.hpp.
#pragma once

#include "nearmost/ball_tree.hpp"
#include "nearmost/detail/plan/build.hpp"
#include "nearmost/detail/tree/balls.hpp"

namespace nearmost {

NEARMOST_INLINE BallTree::BallTree(const Points& points, const Options& options)
    : Searchable(detail::Build(points, options).tree(detail::ball_tree)) {}

}  // namespace nearmost
