// Builds the kind of index that the options name, or else the one that suits the data.
#pragma once

#include "nearmost/detail/plan/build.hpp"
#include "nearmost/detail/plan/filter_planner.hpp"
#include "nearmost/detail/plan/index_choice.hpp"
#include "nearmost/detail/tree/balls.hpp"

namespace nearmost::detail {

inline Build::Result choose_index(Build& build) {
  const Rows& data = build.data;
  const Options& options = build.options;
  const TreeKind& kind = options.algorithm == Algorithm::ball_tree ? ball_tree : kd_tree;
  if (options.algorithm != Algorithm::brute && TreeIndex::supports(kind, build.space, data)) {
    if (options.algorithm != Algorithm::automatic) return build.tree(kind);
    if (auto tree = IndexChoice(build.space, data, options, build.job).tree_if_quicker())
      return tree;
  }
  return build.scan({plan_all_filters});
}

inline Build::Result build_any(const Rows& data, const Options& options) {
  Build build(data, options);
  return choose_index(build);
}

}  // namespace nearmost::detail
