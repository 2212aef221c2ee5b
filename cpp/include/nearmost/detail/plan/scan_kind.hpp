// The screened scan that suits the rows.
#pragma once

#include <memory>

#include "nearmost/detail/scan/scan_index.hpp"
#include "nearmost/detail/scan/sparse/sparse_index.hpp"

namespace nearmost::detail {

inline std::shared_ptr<const IndexImpl> build_scan(const MetricSpace& space, const Rows& data,
                                                   const Options& options, Job& job) {
  if (space.merged_metric(data)) {
    return SparseIndex::build(space, data, options.copy, options.expect, job);
  }
  return ScanIndex::build(space, data, options.copy, options.expect, job);
}

/// Borrows rows that were checked before, and reads none until the first search.
inline std::shared_ptr<const IndexImpl> unprepared_scan(const MetricSpace& space,
                                                        const Rows& data) {
  if (space.merged_metric(data)) return std::make_shared<SparseIndex>(space, data);
  return std::make_shared<ScanIndex>(space, data);
}

}  // namespace nearmost::detail
