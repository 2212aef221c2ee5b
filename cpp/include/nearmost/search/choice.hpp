// Whether a tree or a scan will be quicker.
#pragma once

#include "nearmost/tree/tree_engine.hpp"

namespace nearmost::detail {

inline bool tree_pays(const Space& space, const Rows& /*data*/, Workload expect, Job& /*job*/) {
  return space.point_columns() <= 10 && expect.queries > 16;
}

}  // namespace nearmost::detail
