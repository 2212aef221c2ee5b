// The index that compares every query with every row, through a cascade of filters.
#pragma once

#include "nearmost/detail/core/lazy.hpp"
#include "nearmost/detail/scan/block_scan.hpp"
#include "nearmost/detail/scan/repeated_rows.hpp"

namespace nearmost::detail {

class ScanIndex final : public IndexImpl {
 public:
  /// Chooses an index's filters. If `first` is set and suits the data, the cascade begins with it.
  struct Planner {
    Cascade (*plan)(const ScanIndex&, Workload expect, std::optional<Plan> first, Job&);
    std::optional<Plan> first = {};
  };

  /// Borrows rows that were checked before, and reads none. The first search plans the filters.
  ScanIndex(MetricSpace space, const Rows& data, Planner planner)
      : IndexImpl(data), dataset_(std::move(space), data), planner_(planner) {}

  /// Borrows the rows, and checks them. If the index `is_for_one_search`, which reads every row
  /// anyway, the check may be left to that search.
  static std::shared_ptr<const ScanIndex> build(const MetricSpace& space, const Rows& data,
                                                Planner planner, Workload expect,
                                                bool is_for_one_search, Job& job) {
    const auto index = std::make_shared<ScanIndex>(space, data, planner);
    index->is_checked_ = index->cascade(expect, job).front()->stores_rows();
    if (is_for_one_search) return index;
    index->check_rows(job);
    index->is_checked_ = true;
    return index;
  }

  const Dataset& dataset() const { return dataset_; }
  Algorithm algorithm() const override { return Algorithm::brute; }
  const MetricSpace* space() const override { return &dataset_.space; }

  std::size_t bytes() const override {
    const Cascade* planned = cascade_.peek();
    return dataset_.data.bytes() + (planned == nullptr ? 0 : planned->front()->profile().bytes);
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
    // A self-search would otherwise blame a bad row on the queries.
    if (batch.queries == nullptr) check_rows(batch.job);
    Filters rest = cascade({}, batch.job);
    // A filter that was forced, or whose stored codes won a trial, goes first whatever its cost.
    if (!planner_.first && !rest.front()->stores_rows()) rest = from_cheapest(rest, batch.count);
    std::vector<std::size_t> pending;
    do {
      const std::size_t count = pending.empty() ? batch.count : pending.size();
      const Filter& filter = *rest.front();
      rest = rest.subspan(1);
      const double next_cost = rest.empty() ? infinity : from_cheapest(rest, count)[0]->cost(count);
      pending = run_pass(batch, filter, next_cost, pending);
      rest = from_cheapest(rest, pending.size() + 1);
    } while (!pending.empty());
  }

  /// Takes the `pending` queries, or all if that is empty, through one filter. Returns those that
  /// it gave up on, because the next filter, at `next_cost` a pair, would be cheaper.
  std::vector<std::size_t> run_pass(Batch& batch, const Filter& filter, double next_cost,
                                    std::span<const std::size_t> pending = {}) const {
    const Schedule schedule =
        schedule_for(batch, filter, pending.empty() ? batch.count : pending.size());
    const ScanPass pass{dataset_,    batch,    filter,
                        pending,     schedule, next_cost / dataset_.refine_cost(),
                        !is_checked_};
    return QueryDriver(*this, batch, schedule).run([&](Workspace& workspace) {
      return BlockScan(pass, workspace);
    });
  }

  Buffer<std::uint8_t> without_repeats(const Batch& batch) const override {
    if (batch.params.k == 0 || dataset_.data.is_sparse()) return {};
    // A self-search leaves one copy out, so it needs one more.
    return without_surplus_copies(dataset_.data, batch.params.allowed, batch.params.k + 1,
                                  batch.count, batch.job);
  }

  bool subset_pays(double allowed, const Batch& batch) const override {
    return cost::scan_subset_pays(size(), allowed, batch.count, dataset_.sparse_metric.has_value());
  }

  std::shared_ptr<const IndexImpl> rebuilt(const Rows& data, Workload expect,
                                           Job& job) const override {
    return build(dataset_.space, data, planner_, expect, true, job);
  }

 private:
  using Filters = std::span<const std::shared_ptr<const Filter>>;

  const Cascade& cascade(Workload expect, Job& job) const {
    return cascade_.get([&] { return planner_.plan(*this, expect, planner_.first, job); });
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

  /// Threads split the queries first, and the rows only if the blocks cannot keep them all busy.
  Schedule schedule_for(const Batch& batch, const Filter& filter, std::size_t queries) const {
    const Filter::Profile& profile = filter.profile();
    const std::size_t k = batch.params.k;
    const auto rows = static_cast<double>(size());
    const double each = rows * filter.cost(queries) + cost::scan_query_guess(size(), k);
    const std::size_t team = batch.job.threads_for(static_cast<double>(queries) * each);
    // The result sets of a block should stay in the cache.
    const std::size_t max_block =
        std::clamp<std::size_t>(2 * cost::cached_values / std::max<std::size_t>(k, 1), 1,
                                std::min(profile.max_block, batch.max_block));
    // Each block converts the rows again, and each part refines k candidates of its own.
    const bool blocks_cost_more =
        2 * rows * profile.row_cost > static_cast<double>(queries * k) * dataset_.refine_cost();
    const std::size_t min_block = blocks_cost_more ? max_block : cost::min_scan_block;
    std::size_t blocks =
        std::max(divide_up(queries, max_block), std::min(team, queries / min_block));
    const std::size_t max_parts =
        std::min(divide_up(size(), profile.row_step), 1 + size() / (8 * k + 1));
    if (max_parts < 4 * team || 2 * blocks > team)
      blocks = std::min(queries, round_up(blocks, team));
    return {blocks, blocks, team, std::clamp<std::size_t>(team / blocks, 1, max_parts)};
  }

  Dataset dataset_;
  Planner planner_;
  Lazy<Cascade> cascade_;
  bool is_checked_ = true;
};

}  // namespace nearmost::detail
