// A tree of boxes.
#pragma once

#include "nearmost/tree/boxes.hpp"
#include "nearmost/tree/tree_index.hpp"

namespace nearmost {

/// The fastest index for few columns, or for data that varies in few directions.
class KdTree : public Searchable {
 public:
  explicit KdTree(const Points& points, const Options& options = {})
      : Searchable(detail::tree_or_scan(detail::box_bound, points, options)) {}
};

}  // namespace nearmost
