// The definitions behind index.hpp.
#pragma once

#include "nearmost/detail/plan/build.hpp"
#include "nearmost/detail/plan/filter_planner.hpp"
#include "nearmost/detail/plan/index_choice.hpp"
#include "nearmost/detail/tree/balls.hpp"
#include "nearmost/index.hpp"

namespace nearmost {

namespace detail {

inline Build::Result build_any(const Rows& data, const Options& options) {
  Build build(data, options);
  const TreeKind& kind = options.algorithm == Algorithm::ball_tree ? ball_tree : kd_tree;
  if (options.algorithm != Algorithm::brute && TreeIndex::supports(kind, build.space, data)) {
    if (options.algorithm != Algorithm::automatic) return build.tree(kind);
    if (auto tree = IndexChoice(build.space, data, options, build.job).tree_if_quicker())
      return tree;
  }
  return build.scan({plan_all_filters});
}

}  // namespace detail

NEARMOST_INLINE Index::Index(const Points& points, const Options& options)
    : Searchable(detail::build_any(points, options)) {}

}  // namespace nearmost
