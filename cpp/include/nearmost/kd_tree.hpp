// A tree of boxes.
#pragma once

#include "nearmost/detail/plan/forced_tree.hpp"
#include "nearmost/detail/tree/boxes.hpp"

namespace nearmost {

/// The fastest index for few columns, or for data that varies in few directions.
class KdTree : public Searchable {
 public:
  explicit KdTree(const Points& points, const Options& options = {})
      : Searchable(detail::forced_tree(detail::box_tree<3>, points, options)) {}
};

}  // namespace nearmost
