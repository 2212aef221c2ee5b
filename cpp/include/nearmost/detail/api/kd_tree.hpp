// The definitions behind kd_tree.hpp.
#pragma once

#include "nearmost/detail/plan/build.hpp"
#include "nearmost/kd_tree.hpp"

namespace nearmost {

NEARMOST_INLINE KdTree::KdTree(const Points& points, const Options& options)
    : Searchable(
          detail::build_with_row_options(points, options, [](const Rows& rows, const Options& own) {
            return detail::Build(rows, own).tree(detail::kd_tree);
          })) {}

}  // namespace nearmost
