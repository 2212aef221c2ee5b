// Builds the scan engine that suits the rows.
#pragma once

#include <memory>

#include "nearmost/scan/scan_engine.hpp"
#include "nearmost/scan/sparse_engine.hpp"

namespace nearmost::detail {

/// `planner` may be null, and is not used for rows that are merged as they are.
inline std::shared_ptr<const Engine> build_scan(const Space& space, const Rows& data, bool copy,
                                                Workload expect, ScanEngine::Planner planner,
                                                Job& job) {
  if (SparseEngine::serves(space, data)) return SparseEngine::build(space, data, copy, expect, job);
  return ScanEngine::build(space, data, copy, expect, planner, job);
}

}  // namespace nearmost::detail
