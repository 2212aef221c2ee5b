// What trees and scans have in common, as the public indexes see them.
#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <span>

#include "nearmost/detail/core/copy.hpp"
#include "nearmost/detail/metric/metric_space.hpp"
#include "nearmost/detail/result/result_set.hpp"
#include "nearmost/detail/result/writers.hpp"

namespace nearmost::detail {

/// One call's queries. The engine puts each answer in the sink, and advances the job.
struct Batch {
  const Rows* queries;  ///< not yet checked for values; null to search each row without itself
  std::size_t count;
  SearchParams params;
  Traversal traversal;
  Job& job;
  ResultWriter& writer;
  const Id* owns = nullptr;  ///< with `queries`, the position that each leaves out, or nobody
  Stats stats = {};
  std::mutex mutex = {};

  Id own(std::size_t query) const { return owns == nullptr ? invalid_id : owns[query]; }

  /// Any thread may call it.
  void add(const Stats& work) {
    const std::scoped_lock lock(mutex);
    stats += work;
  }
};

/// Immutable, so any number of threads may search it.
class IndexImpl : public Refiner {
 public:
  std::size_t columns() const { return columns_; }

  virtual Algorithm algorithm() const = 0;
  /// Null if the engine is given distances instead of points.
  virtual const MetricSpace* space() const = 0;
  virtual std::size_t bytes() const = 0;
  virtual void search(Batch& batch) const = 0;
  /// The chosen rows as they were given, though perhaps as float64.
  virtual Rows rows(Job& job, const RowSubset& chosen = {}) const = 0;

  /// A mask of rows that is narrower than the goal's but gives the same answers, or nothing.
  virtual Buffer<bool> contenders(const Batch& /*batch*/) const { return {}; }
  /// Whether indexing `kept` rows afresh beats passing over the others in every query.
  virtual bool subset_pays(std::size_t /*kept*/, const Batch& /*batch*/) const { return false; }
  /// An engine like this one for other rows, which it may borrow. Needed only if a subset can pay.
  virtual std::shared_ptr<const IndexImpl> rebuilt(const Rows& /*data*/, Workload /*expect*/,
                                                   Job& /*job*/) const {
    return nullptr;
  }

 protected:
  IndexImpl(std::size_t size, std::size_t columns) : Refiner(size), columns_(columns) {}

 private:
  std::size_t columns_;
};

}  // namespace nearmost::detail
