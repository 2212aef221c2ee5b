// What KdTree and BallTree share.
#pragma once

#include <memory>

#include "nearmost/scan/build_scan.hpp"
#include "nearmost/search/build.hpp"
#include "nearmost/searchable.hpp"
#include "nearmost/tree/tree_engine.hpp"

namespace nearmost::detail {

/// A tree of this kind or, if that cannot bound the metric, a scan that measures every pair.
inline std::shared_ptr<const Engine> tree_or_scan(const Bound& bound, const Rows& data,
                                                  const Options& options) {
  return build_engine(
      data, options, [&](const Space& space, Job& job) -> std::shared_ptr<const Engine> {
        if (bound.suits(space.traits()) && !data.is_sparse()) {
          return TreeEngine::build(bound, space, data, options.leaf_size, options.copy, job);
        }
        return build_scan(space, data, options.copy, {}, nullptr, job);
      });
}

}  // namespace nearmost::detail
