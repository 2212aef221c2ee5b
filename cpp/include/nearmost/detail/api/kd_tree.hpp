// The definitions behind kd_tree.hpp.
#pragma once

#include "nearmost/detail/plan/build.hpp"
#include "nearmost/kd_tree.hpp"

namespace nearmost {

NEARMOST_INLINE KdTree::KdTree(const Points& points, const Options& options)
    : Searchable(detail::Build(points, options).tree(detail::kd_tree)) {}

}  // namespace nearmost
