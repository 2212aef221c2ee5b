// The index that compares every query with every row, through a cascade of filters.
#pragma once

#include "nearmost/detail/core/lazy.hpp"
#include "nearmost/detail/query/box_search.hpp"
#include "nearmost/detail/query/trial.hpp"
#include "nearmost/detail/scan/block_scan.hpp"
#include "nearmost/detail/scan/repeated_rows.hpp"

namespace nearmost::detail {

class ScanIndex final : public IndexImpl {
 public:
  /// Chooses an index's filters. If `first` is set and suits the data, the cascade begins with it.
  struct Planner {
    Cascade (*plan)(const ScanIndex&, Workload expect, Job&);
    std::optional<Plan> first = {};
    std::optional<StoredCodes> saved = {};  ///< from a file, for the first filter to adopt
  };

  /// Borrows rows that were checked before, and reads none. The first search plans the filters.
  ScanIndex(MetricSpace space, const Rows& data, Planner planner)
      : IndexImpl(data), dataset_(std::move(space), data), planner_(std::move(planner)) {}

  /// Borrows the rows, and checks them. If the index `is_for_one_search`, which reads every row
  /// anyway, the check may be left to that search.
  static std::shared_ptr<const ScanIndex> build(const MetricSpace& space, const Rows& data,
                                                const Planner& planner, Workload expect,
                                                bool is_for_one_search, Job& job) {
    const auto index = std::make_shared<ScanIndex>(space, data, planner);
    index->is_checked_ = index->cascade(expect, job).front()->stores_rows();
    if (is_for_one_search) return index;
    index->check_rows(job);
    index->is_checked_ = true;
    return index;
  }

  const Dataset& dataset() const { return dataset_; }
  const Planner& planner() const { return planner_; }

  /// Null if the first filter stores no codes.
  const StoredCodes* stored_codes() const {
    const Cascade* planned = cascade_.peek();
    if (planned == nullptr) return planner_.saved ? &*planner_.saved : nullptr;
    const auto* first = dynamic_cast<const SelfDrivenFilter*>(planned->front().get());
    return first == nullptr ? nullptr : first->stored_codes();
  }

  Algorithm algorithm() const override { return Algorithm::brute; }
  const MetricSpace* space() const override { return &dataset_.space; }

  std::size_t bytes() const override {
    const Cascade* planned = cascade_.peek();
    const std::size_t saved = planner_.saved ? planner_.saved->bytes() : 0;
    return dataset_.data.bytes() + (planned == nullptr ? saved : planned->front()->profile().bytes);
  }

  Rows rows(Job& job, const RowSubset& chosen = {}) const override {
    check_rows(job);
    return chosen ? copy_rows(dataset_.data, job, chosen) : dataset_.data;
  }

  void refine(const PreparedQuery& query, std::span<const Id> rows, double* values,
              std::vector<double>& scratch) const override {
    dataset_.distances(query, rows, values, scratch);
  }

  /// Takes the queries down the cascade until none is left unanswered.
  void search(Batch& batch) const override {
    if (batch.params.is_box) return scan_boxes(*this, rows(batch.job), batch);
    // A self-search would otherwise blame a bad row on the queries.
    if (batch.queries == nullptr) check_rows(batch.job);
    Filters rest = cascade({}, batch.job);
    // A filter that was forced, or whose stored codes won a trial, goes first whatever its cost.
    if (!planner_.first && !rest.front()->stores_rows()) rest = from_cheapest(rest, batch.count);
    if (!planner_.first && fails_for_most(batch, rest))
      rest = from_cheapest(rest.subspan(1), batch.count);
    std::vector<std::size_t> pending;
    do {
      const std::size_t count = pending.empty() ? batch.count : pending.size();
      const Filter& filter = *rest.front();
      rest = rest.subspan(1);
      const double next_cost = rest.empty() ? infinity : from_cheapest(rest, count)[0]->cost(count);
      pending = run_pass(batch, filter, next_cost, pending);
      if (!pending.empty()) rest = from_cheapest(rest, pending.size());
    } while (!pending.empty());
  }

  /// Takes the `pending` queries, or all if that is empty, through one filter. Returns those that
  /// it gave up on, because the next filter, at `next_cost` a pair, would be cheaper.
  std::vector<std::size_t> run_pass(Batch& batch, const Filter& filter, double next_cost,
                                    std::span<const std::size_t> pending = {}) const {
    ScanPass pass = ScanPass(*this, dataset_, batch, filter, next_cost).of(pending);
    pass.checks_rows = !is_checked_;
    pass.forced = planner_.first;
    const auto* own = dynamic_cast<const SelfDrivenFilter*>(&filter);
    return own == nullptr ? pass.run<BlockScan>() : own->run(pass);
  }

  Buffer<std::uint8_t> without_repeats(const Batch& batch) const override {
    if (batch.params.k == 0 || dataset_.data.is_sparse()) return {};
    // A self-search leaves one copy out, so it needs one more.
    return without_surplus_copies(dataset_.data, batch.params.allowed, batch.params.groups,
                                  batch.params.k + 1, batch.count, batch.job);
  }

  bool subset_pays(double allowed, std::size_t queries, std::size_t /*k*/) const override {
    return cost::scan_subset_pays(size(), allowed, queries, dataset_.sparse_metric.has_value());
  }

  std::shared_ptr<const IndexImpl> rebuilt(const Rows& data, Workload expect,
                                           Job& job) const override {
    return build(dataset_.space, data, {planner_.plan, planner_.first}, expect, true, job);
  }

 private:
  using Filters = std::span<const std::shared_ptr<const Filter>>;

  const Cascade& cascade(Workload expect, Job& job) const {
    return cascade_.get([&] { return planner_.plan(*this, expect, job); });
  }

  /// Codes are chosen by searching for some of the rows, and may be too coarse for queries that lie
  /// elsewhere. A few pilot queries show that, before each query of a large batch wastes work on
  /// them.
  bool fails_for_most(const Batch& batch, Filters filters) const {
    const Plan plan = filters[0]->profile().plan;
    if (batch.queries == nullptr || batch.queries->is_sparse() ||
        batch.count < cost::min_queries_for_pilots || plan != Plan::int8)
      return false;
    const Rows pilots = batch.queries->slice({0, cost::code_trial_queries});
    const double next_cost = from_cheapest(filters.subspan(1), batch.count)[0]->cost(batch.count);
    std::size_t failed = 0;
    const Trial trial(pilots, batch.params, batch.excluded_ids, batch.job, [&](Batch& small) {
      failed = run_pass(small, *filters[0], next_cost).size();
    });
    return 2 * failed > pilots.rows;
  }

  void check_rows(Job& job) const {
    if (is_checked_) return;
    job.for_ranges(size(), dataset_.read_cost(), [&](Range part) { dataset_.check(part, job); });
  }

  /// The cascade from its cheapest filter on. Few queries do not repay converting the rows, so the
  /// cheapest need not be the first.
  static Filters from_cheapest(Filters filters, std::size_t queries) {
    const auto cost = [&](const auto& filter) { return filter->cost(queries); };
    return {std::ranges::min_element(filters, {}, cost), filters.end()};
  }

  Dataset dataset_;
  Planner planner_;
  Lazy<Cascade> cascade_;
  bool is_checked_ = true;
};

}  // namespace nearmost::detail
