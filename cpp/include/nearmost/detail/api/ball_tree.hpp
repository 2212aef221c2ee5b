// The definitions behind ball_tree.hpp.
#pragma once

#include "nearmost/ball_tree.hpp"
#include "nearmost/detail/plan/build.hpp"
#include "nearmost/detail/tree/balls.hpp"

namespace nearmost {

NEARMOST_INLINE BallTree::BallTree(const Points& points, const Options& options)
    : Searchable(
          detail::build_with_row_options(points, options, [](const Rows& rows, const Options& own) {
            return detail::Build(rows, own).tree(detail::ball_tree);
          })) {}

}  // namespace nearmost
