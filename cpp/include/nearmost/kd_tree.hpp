// A tree of boxes.
#pragma once

#include "nearmost/detail/platform/push_macros.hpp"

#include "nearmost/searchable.hpp"

namespace nearmost {

/// The fastest index for few columns, or for data that varies in few directions. It scans instead
/// if its boxes cannot bound the metric, or if the rows are sparse.
class KdTree : public Searchable {
 public:
  explicit KdTree(const Points& points, const Options& options = {});
};

}  // namespace nearmost

#ifndef NEARMOST_COMPILED
#include "nearmost/detail/api/kd_tree.hpp"
#endif

#include "nearmost/detail/platform/pop_macros.hpp"
