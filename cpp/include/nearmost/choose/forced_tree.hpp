// What KdTree and BallTree share.
#pragma once

#include <memory>

#include "nearmost/scan/plain_scan.hpp"
#include "nearmost/search/build.hpp"
#include "nearmost/searchable.hpp"
#include "nearmost/tree/tree_engine.hpp"

namespace nearmost::detail {

/// A tree of this kind or, if that cannot bound the metric, a scan that measures every pair.
/// The screens would double the time that it takes to compile a tree.
inline std::shared_ptr<const Engine> forced_tree(const TreeKind& kind, const Rows& data,
                                                 const Options& options) {
  return build_engine(
      data, options, [&](const Space& space, Job& job) -> std::shared_ptr<const Engine> {
        if (TreeEngine::serves(kind, space, data)) {
          return TreeEngine::build(kind, space, data, options.leaf_size, options.copy, job);
        }
        return PlainScan::build(space, data, options.copy, job);
      });
}

}  // namespace nearmost::detail
