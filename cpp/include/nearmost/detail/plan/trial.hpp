// A small k-NN search that is run only to count its work.
#pragma once

#include "nearmost/detail/query/index_impl.hpp"

namespace nearmost::detail {

/// Calls search(Batch&), and returns its counters. It adds nothing to the job's progress.
inline Stats count_trial_work(const Rows& queries, std::size_t k, const Id* excluded_ids, Job& job,
                              FunctionRef<Batch&> search) {
  std::vector<std::int64_t> unused(queries.rows);
  CountWriter writer(unused);
  Batch batch{&queries, queries.rows, {.k = k, .limits = {&infinity, 1}},
              job,      writer,       excluded_ids};
  search(batch);
  job.reset_progress();
  return batch.stats;
}

}  // namespace nearmost::detail
