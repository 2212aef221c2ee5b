// The engine that measures every pair. The other scans add screens to it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "nearmost/detail/scan/block_scan.hpp"
#include "nearmost/detail/scan/dataset.hpp"
#include "nearmost/detail/scan/direct/direct_filter.hpp"
#include "nearmost/detail/scan/direct/merge_filter.hpp"

namespace nearmost::detail {

class PlainScan : public IndexImpl {
 public:
  /// Borrows the rows, and reads none.
  PlainScan(MetricSpace space, Rows data)
      : IndexImpl(data.rows, data.columns),
        dataset_{std::move(space), std::move(data)},
        merged_(dataset_.space.merged_metric(dataset_.data)) {}

  static std::shared_ptr<const IndexImpl> build(const MetricSpace& space, const Rows& data,
                                                bool copy, Job& job) {
    const auto impl = std::make_shared<PlainScan>(space, copy ? copy_rows(data, job) : data);
    impl->check_rows(job);
    return impl;
  }

  const Dataset& dataset() const { return dataset_; }
  Algorithm algorithm() const final { return Algorithm::brute; }
  const MetricSpace* space() const final { return &dataset_.space; }
  std::size_t bytes() const override { return dataset_.data.bytes(); }

  /// Uses one screen, which answers every query at the first try, and splits only the queries. A
  /// TileLoop would add a second to compiling a tree.
  void search(Batch& batch) const override {
    const std::shared_ptr<const Filter> filter = last_screens().front();
    const Filter::Profile& profile = filter->profile();
    const std::size_t team = batch.job.threads_for(static_cast<double>(batch.count) *
                                                   static_cast<double>(size()) * profile.pair_cost);
    const std::size_t largest = BlockScan::largest_block(profile, batch.params, 0);
    const std::size_t blocks =
        std::min(batch.count, round_up(divide_up(batch.count, largest), team));
    const Filter::SieveMaker make_sieve = filter->workers(batch.count);
    batch.job.share(blocks, team, [&](Job::Tasks& tasks) {
      BlockScan sweep(*this, queries_of(batch), batch, true, make_sieve());
      ResultWriter::ArenaChunk shelf;
      for (std::size_t task = 0; tasks.take(task);) {
        std::vector<PendingQuery> errands =
            errands_for(batch.params, Range{0, batch.count}.part(task, blocks));
        sweep.open(errands);
        sweep.run(profile, infinity, {0, size()});
        for (std::size_t i = 0; i < errands.size(); ++i) {
          batch.writer.put(errands[i].number, sweep.close(i, errands[i]), shelf);
        }
        batch.job.advance(errands.size());
      }
      batch.add(sweep.stats());
    });
  }

  void measure(const PreparedQuery& probe, std::span<const Id> positions, double* distances,
               std::vector<double>& scratch) const final {
    if (!merged_) return dataset_.measure(probe.row, positions, distances, scratch);
    merged_->distances(*probe.sparse, dataset_.data, positions, distances, scratch);
  }

  Rows rows(Job& job, const RowSubset& chosen = {}) const final {
    if (!checked_) check_rows(job);
    return chosen ? copy_rows(dataset_.data, job, chosen) : dataset_.data;
  }

 protected:
  /// Whether the index is for one search alone, which reads the rows anyway and can check them.
  static bool is_for_one_search(bool copy, Workload expect) {
    return !copy && expect.queries != 0 && expect.queries != Workload::many;
  }

  const Rows& queries_of(const Batch& batch) const {
    return batch.queries == nullptr ? dataset_.data : *batch.queries;
  }

  /// Those that ask the metric about every pair, and so never guess wrong.
  Cascade last_screens() const {
    if (merged_) return {std::make_shared<MergeFilter>(dataset_.data, *merged_)};
    Cascade filters;
    if (dataset_.space.traits().has_lower_bounds) {
      filters.push_back(std::make_shared<DirectFilter>(dataset_, DirectFilter::Keys::lower_bounds));
    }
    filters.push_back(std::make_shared<DirectFilter>(dataset_));
    return filters;
  }

  void check_rows(Job& job) const {
    const Rows& data = dataset_.data;
    job.for_ranges(size(), merged_ ? 20 : dataset_.read_cost(), [&](Range part) {
      if (merged_) {
        for (std::size_t i = part.begin; i < part.end; ++i)
          SparseRow::of(data, i).check(Role::data, i);
      } else {
        RowReader reader(dataset_.space);
        reader.for_runs(part, [&](Range run) { reader.rows(data, run); });
      }
    });
  }

  Dataset dataset_;
  std::optional<SparseMetric> merged_;
  bool checked_ = true;
};

}  // namespace nearmost::detail
