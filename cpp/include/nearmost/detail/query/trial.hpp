// A k-NN search that is run only to count its work.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "nearmost/detail/query/index_impl.hpp"

namespace nearmost::detail {

/// Calls search(Batch&) and returns its counters. It is no part of the job's progress.
template <class Run>
Stats trial(const Rows& queries, std::size_t k, const Id* owns, Job& job, const Run& search) {
  std::vector<std::int64_t> unused(queries.rows);
  CountWriter writer(unused.data());
  Batch batch{&queries, queries.rows, {.k = k, .limits = {&infinity, 1}}, {}, job, writer, owns};
  search(batch);
  job.reset_progress();
  return batch.stats;
}

}  // namespace nearmost::detail
