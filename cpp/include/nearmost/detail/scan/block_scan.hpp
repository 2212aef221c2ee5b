// The tile loop: one thread takes a block of queries over the rows, a tile at a time.
#pragma once

#include "nearmost/detail/scan/scan_pass.hpp"

namespace nearmost::detail {

class BlockScan : public Searcher, protected ScanPass {
 public:
  BlockScan(const ScanPass& pass, Workspace& workspace)
      : ScanPass(pass),
        workspace_(workspace),
        count_(pending.empty() ? batch.count : pending.size()),
        worker_(filter.worker(divide_up(count_, schedule.blocks))) {
    workspace.stats.record(filter.profile().plan);
  }

  std::span<PreparedQuery> prepare(std::size_t block) override {
    const Range slots = Range{0, count_}.part(block, schedule.blocks);
    queries_ = {reserve_values(workspace_.queries, slots.size()), slots.size()};
    for (std::size_t i = slots.begin; i < slots.end; ++i) {
      const std::size_t number = pending.empty() ? i : pending[i];
      const Id excluded =
          batch.queries == nullptr ? static_cast<Id>(number) : batch.excluded_id(number);
      queries_[i - slots.begin] = {.number = number, .excluded_id = excluded};
    }
    worker_->prepare(batch.queries == nullptr ? dataset.data : *batch.queries, queries_, batch.job);
    return queries_;
  }

  void search(std::span<ResultSet*> results, std::size_t part) override {
    const Range rows = rows_of(part);
    drop_out_of_range(results);
    active_.assign(results.begin(), results.end());
    std::size_t remaining =
        results.size() - static_cast<std::size_t>(std::ranges::count(results, nullptr));
    const std::size_t max_tile = max_tile_size();
    Range tile{rows.begin, rows.begin};
    while (tile.end < rows.end && remaining > 0) {
      const std::size_t size =
          std::clamp(tile.end - rows.begin, filter.profile().first_tile, max_tile);
      tile = {tile.end, std::min(tile.end + size, rows.end)};
      batch.job.checkpoint();
      worker_->scan_tile(tile, active_);
      workspace_.stats.distances += remaining * tile.size();
      remaining -= retire_queries(results, rows, tile.end);
    }
    if (checks_rows) dataset.check({tile.end, rows.end}, batch.job);
  }

 protected:
  static void drop_out_of_range(std::span<ResultSet*> results) {
    for (ResultSet*& result : results) {
      if (result != nullptr && result->query().is_out_of_range) result = nullptr;
    }
  }

  Workspace& workspace_;
  std::size_t count_;  // of the queries in the pass
  std::unique_ptr<FilterWorker> worker_;
  std::span<PreparedQuery> queries_;

 private:
  Range rows_of(std::size_t part) const {
    const std::size_t step = filter.profile().row_step;
    const Range steps = Range{0, divide_up(dataset.data.rows, step)}.part(part, schedule.parts);
    // A search for pairs wants only the rows after each query, and the queries' numbers ascend.
    const std::size_t first = batch.params.pairs ? queries_[0].number / step : 0;
    const std::size_t end = std::min(steps.end * step, dataset.data.rows);
    return {std::min(std::max(steps.begin, first) * step, end), end};
  }

  /// A radius search refines as it goes, so a tile's rows must stay cached for the next query.
  std::size_t max_tile_size() const {
    const Filter::Profile& profile = filter.profile();
    if (batch.params.kind == SearchParams::Kind::knn) return profile.max_tile;
    const std::size_t cached = 1 + cost::cached_values / dataset.data.columns;
    return std::clamp(round_up(cached, profile.row_step), profile.first_tile, profile.max_tile);
  }

  /// Stops scanning for the queries whose answers no row from `next` on can change, and gives up on
  /// those that exceed `max_waste`. Returns how many it stopped.
  std::size_t retire_queries(std::span<ResultSet*> results, Range rows, std::size_t next) {
    const double allowance =
        cost::allowed_waste(max_waste, next - rows.begin, rows.size(), batch.params.k);
    std::size_t retired = 0;
    for (std::size_t i = 0; i < active_.size(); ++i) {
      if (active_[i] == nullptr) continue;
      const bool is_settled = active_[i]->loses_tie(queries_[i].converter.min_distance(), next);
      if (!is_settled && static_cast<double>(active_[i]->wasted()) <= allowance) continue;
      if (!is_settled) results[i] = nullptr;
      active_[i] = nullptr;
      ++retired;
    }
    return retired;
  }

  std::vector<ResultSet*> active_;  // null for each query that needs no more tiles
};

}  // namespace nearmost::detail
