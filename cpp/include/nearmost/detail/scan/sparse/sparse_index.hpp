// The scan of sparse rows as they are, through their postings.
#pragma once

#include <cstddef>
#include <memory>

#include "nearmost/detail/core/lazy.hpp"
#include "nearmost/detail/scan/plain_scan.hpp"
#include "nearmost/detail/scan/sparse/sparse_filter.hpp"
#include "nearmost/detail/scan/tile_loop.hpp"

namespace nearmost::detail {

/// For rows that have a merged_metric(). A ScanIndex reads any others, a dense tile at a time.
class SparseIndex final : public PlainScan {
 public:
  /// The first search builds the postings.
  using PlainScan::PlainScan;

  static std::shared_ptr<const IndexImpl> build(const MetricSpace& space, const Rows& data,
                                                bool copy, Workload expect, Job& job) {
    auto impl = std::make_shared<SparseIndex>(space, copy ? copy_rows(data, job) : data);
    if (is_for_one_search(copy, expect)) {
      impl->only_search_ = expect.queries;  // which may need few of the postings
      impl->checked_ = false;
    } else {
      impl->cascade(job);
    }
    return impl;
  }

  std::size_t bytes() const override {
    const Cascade* built = cascade_.peek();
    return PlainScan::bytes() + (built == nullptr ? 0 : built->front()->profile().bytes);
  }

  void search(Batch& batch) const override {
    const Rows& queries = queries_of(batch);
    const bool needs_few = batch.count >= only_search_ && queries.is_sparse() &&
                           queries.stored_values() < columns() / 8 &&
                           queries.stored_values() < dataset_.data.stored_values() / 8;
    TileLoop(*this, queries, batch)
        .run(needs_few ? screen_for(WantedColumns(queries), batch.job) : cascade(batch.job));
  }

  /// Posting a row costs about as much as screening it for a thousand queries. Where few rows are
  /// allowed, cutoffs stay high, and each of the others costs a visit.
  bool subset_pays(std::size_t kept, const Batch& batch) const override {
    return static_cast<double>(size() - kept) * static_cast<double>(batch.count) >
           1000 * static_cast<double>(kept);
  }

  std::shared_ptr<const IndexImpl> rebuilt(const Rows& data, Workload expect,
                                           Job& job) const override {
    return build(dataset_.space, data, false, expect, job);
  }

 private:
  Cascade screen_for(const WantedColumns& wanted, Job& job) const {
    return {std::make_shared<SparseFilter>(dataset_.data, *merged_, wanted, job)};
  }

  const Cascade& cascade(Job& job) const {
    return cascade_.get([&] { return screen_for({}, job); });
  }

  std::size_t only_search_ = Workload::many;  // a batch this large is the whole workload
  Lazy<Cascade> cascade_;
};

}  // namespace nearmost::detail
