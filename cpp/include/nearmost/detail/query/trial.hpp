// A small search that is run only to see how much work it takes.
#pragma once

#include "nearmost/detail/query/index_impl.hpp"

namespace nearmost::detail {

/// It adds nothing to the job's progress.
class Trial final : ResultWriter {
 public:
  /// Calls search(Batch&).
  Trial(const Rows& queries, const SearchParams& params, const Id* excluded_ids, Job& job,
        FunctionRef<Batch&> search)
      : farthest(queries.rows, infinity) {
    Batch batch{&queries, queries.rows, params, job, *this, excluded_ids};
    batch.splits_rows = batch.advances = false;
    search(batch);
    work = batch.stats;
  }

  static SearchParams knn(std::size_t k) { return {.k = k, .limits = {&infinity, 1}}; }

  Stats work;
  std::vector<double> farthest;  ///< each query's last distance, or infinity if it has none

 private:
  void write(const Answer& answer, ArenaChunk& /*chunk*/) override {
    if (!answer.neighbors.empty()) farthest[answer.query] = answer.neighbors.back().distance;
  }
};

}  // namespace nearmost::detail
