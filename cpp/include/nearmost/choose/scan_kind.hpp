// The screened scan that suits the rows.
#pragma once

#include <memory>

#include "nearmost/scan/scan_engine.hpp"
#include "nearmost/scan/sparse/engine.hpp"

namespace nearmost::detail {

inline std::shared_ptr<const Engine> build_scan(const Space& space, const Rows& data,
                                                const Options& options, Job& job) {
  if (space.merged_metric(data)) {
    return SparseEngine::build(space, data, options.copy, options.expect, job);
  }
  return ScanEngine::build(space, data, options.copy, options.expect, job);
}

/// Borrows rows that were checked before, and reads none until the first search.
inline std::shared_ptr<const Engine> unprepared_scan(const Space& space, const Rows& data) {
  if (space.merged_metric(data)) return std::make_shared<SparseEngine>(space, data);
  return std::make_shared<ScanEngine>(space, data);
}

}  // namespace nearmost::detail
