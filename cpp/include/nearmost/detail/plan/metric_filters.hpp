// Chooses among the filters that need no embedding. They are all that a scan has when a tree could
// not bound its metric or its rows.
#pragma once

#include "nearmost/detail/scan/binary/bit_filter.hpp"
#include "nearmost/detail/scan/direct/direct_filter.hpp"
#include "nearmost/detail/scan/scan_index.hpp"
#include "nearmost/detail/scan/sparse/set_filter.hpp"
#include "nearmost/detail/scan/sparse/sparse_filter.hpp"

namespace nearmost::detail {

/// Drops the filters before the one with this plan, if there is one.
inline Cascade starting_with(std::optional<Plan> first, Cascade cascade) {
  const auto is_first = [&](const auto& filter) { return filter->profile().plan == first; };
  const auto found = std::ranges::find_if(cascade, is_first);
  if (found != cascade.end()) cascade.erase(cascade.begin(), found);
  return cascade;
}

inline Cascade plan_metric_filters(const ScanIndex& index, Workload expect,
                                   std::optional<Plan> first, Job& job) {
  const Dataset& dataset = index.dataset();
  if (dataset.sparse_metric) {
    return {
        std::make_shared<SparseFilter>(dataset.data, *dataset.sparse_metric, expect.queries, job)};
  }
  Cascade cascade;
  if (SetFilter::suits(dataset)) {
    cascade.push_back(std::make_shared<SetFilter>(dataset, job));
  } else if (auto bits = BitFilter::make(dataset, job)) {
    cascade.push_back(std::move(bits));
  }
  if (dataset.space.traits().has_lower_bounds) {
    cascade.push_back(std::make_shared<DirectFilter>(dataset, Plan::lower_bounds));
  }
  cascade.push_back(std::make_shared<DirectFilter>(dataset, Plan::direct));
  return starting_with(first, std::move(cascade));
}

}  // namespace nearmost::detail
