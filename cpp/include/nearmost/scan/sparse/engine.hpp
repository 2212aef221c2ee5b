// The engine that scans sparse rows as they are.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "nearmost/scan/once.hpp"
#include "nearmost/scan/sparse_screen.hpp"
#include "nearmost/scan/tile_loop.hpp"

namespace nearmost::detail {

class SparseEngine final : public Engine {
 public:
  /// Otherwise a ScanEngine reads the rows, a dense tile at a time.
  static bool serves(const Space& space, const Rows& data) {
    return Space::merges(data, space.measure().name(), !space.traits().periods.empty());
  }

  /// Reads no row: the first search builds the postings.
  SparseEngine(Space space, Rows data)
      : Engine(data.rows, data.columns),
        space_(std::move(space)),
        data_(std::move(data)),
        metric_(SparseMetric::named(space_.measure().name()).value()) {}

  /// For a stated, borrowed workload, the postings wait for its search, which may need few of them.
  static std::shared_ptr<const Engine> build(const Space& space, const Rows& data, bool copy,
                                             Workload expect, Job& job) {
    auto engine = std::make_shared<SparseEngine>(space, copy ? copy_rows(data, job) : data);
    if (copy || expect.queries == 0 || expect.queries == Workload::many) {
      engine->cascade(job);
    } else {
      engine->only_search_ = expect.queries;
    }
    return engine;
  }

  Algorithm algorithm() const override { return Algorithm::brute; }
  const Space* space() const override { return &space_; }

  std::size_t bytes() const override {
    const Cascade* built = cascade_.peek();
    return data_.bytes() + (built == nullptr ? 0 : built->front()->profile().bytes);
  }

  void search(Batch& batch) const override {
    const Rows& queries = batch.queries == nullptr ? data_ : *batch.queries;
    const bool needs_few = batch.count >= only_search_ && queries.is_sparse() &&
                           queries.stored_values() < data_.stored_values() / 8;
    TileLoop(*this, queries, batch)
        .run(needs_few ? screen_for(WantedColumns(queries), batch.job) : cascade(batch.job));
  }

  void measure(const Probe& probe, std::span<const Id> positions, double* distances,
               std::vector<double>& scratch) const override {
    for (const Id row : positions) {
      __builtin_prefetch(data_.indices + data_.offsets[row]);
      __builtin_prefetch(static_cast<const double*>(data_.values) + data_.offsets[row]);
    }
    for (std::size_t i = 0; i < positions.size(); ++i) {
      distances[i] = metric_(*probe.sparse, SparseRow::of(data_, positions[i]), scratch);
    }
  }

  Rows rows(Job& job, const Selection& chosen = {}) const override {
    for (std::size_t row = 0; row < size(); ++row) SparseRow::of(data_, row).check(Role::data, row);
    return chosen ? copy_rows(data_, job, chosen) : data_;
  }

  /// Posting a row costs about as much as screening it for a thousand queries. Where few rows are
  /// allowed, cutoffs stay high, and each of the others costs a visit.
  bool subset_pays(std::size_t kept, const Batch& batch) const override {
    return static_cast<double>(size() - kept) * static_cast<double>(batch.count) >
           1000 * static_cast<double>(kept);
  }

  std::shared_ptr<const Engine> rebuilt(const Rows& data, Workload expect,
                                        Job& job) const override {
    return build(space_, data, false, expect, job);
  }

 private:
  Cascade screen_for(const WantedColumns& wanted, Job& job) const {
    return {std::make_shared<SparseScreen>(data_, metric_, wanted, job)};
  }

  const Cascade& cascade(Job& job) const {
    return cascade_.get([&] { return screen_for({}, job); });
  }

  Space space_;
  Rows data_;
  SparseMetric metric_;
  std::size_t only_search_ = Workload::many;  // a batch this large is the whole workload
  Once<Cascade> cascade_;
};

}  // namespace nearmost::detail
