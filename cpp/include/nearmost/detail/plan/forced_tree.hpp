// What KdTree and BallTree share.
#pragma once

#include <memory>

#include "nearmost/detail/query/build.hpp"
#include "nearmost/detail/scan/plain_scan.hpp"
#include "nearmost/detail/tree/tree_index.hpp"
#include "nearmost/searchable.hpp"

namespace nearmost::detail {

/// A tree of this kind or, if that cannot bound the metric, a scan that measures every pair.
/// The screens would double the time that it takes to compile a tree.
inline std::shared_ptr<const IndexImpl> forced_tree(const TreeKind& kind, const Rows& data,
                                                    const Options& options) {
  return build_engine(
      data, options, [&](const MetricSpace& space, Job& job) -> std::shared_ptr<const IndexImpl> {
        if (TreeIndex::serves(kind, space, data)) {
          return TreeIndex::build(kind, space, data, options.leaf_size, options.copy, job);
        }
        return PlainScan::build(space, data, options.copy, job);
      });
}

}  // namespace nearmost::detail
