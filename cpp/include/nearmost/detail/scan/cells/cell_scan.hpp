// Takes a block of queries through the cells that each of them needs, cell by cell.
#pragma once

#include "nearmost/detail/scan/block_scan.hpp"
#include "nearmost/detail/scan/cells/cells.hpp"
#include "nearmost/detail/scan/quantized/coded_worker.hpp"

namespace nearmost::detail {

/// Each query first scans its nearest cell, which gives it a threshold. The cells that remain
/// within that are then visited nearest first, each for all the queries that still need it, so that
/// its codes are fetched once. Part p of the rows is the cells whose number is p modulo the parts.
class CellScan final : public BlockScan {
 public:
  CellScan(const ScanPass& pass, Workspace& workspace, const Cells& cells)
      : BlockScan(pass, workspace),
        cells_(cells),
        coded_(static_cast<CodedWorker&>(*worker_)),
        scores_(cells.centroids()),
        starts_(cells.arrays().count() + 1) {
    workspace.stats.record(Plan::cells);
  }

  std::span<PreparedQuery> prepare(std::size_t block) override {
    BlockScan::prepare(block);
    scores_.compute({0, queries_.size()},
                    [&](std::size_t query, std::int16_t* out) { coded_.read_codes(query, out); });
    homes_.resize(queries_.size());
    for (std::size_t i = 0; i < queries_.size(); ++i) homes_[i] = scores_.nearest(i);
    return queries_;
  }

  void search(std::span<ResultSet*> results, std::size_t part) override {
    drop_out_of_range(results);
    for (Id i = 0; i < results.size(); ++i) {
      if (results[i] != nullptr) add_visit(first_cell(i, part), {i, 0});
    }
    make_visits(results);
    const std::size_t parts = schedule.parts;
    for (Id i = 0; i < results.size(); ++i) {
      if (results[i] == nullptr) continue;
      const std::size_t visited = first_cell(i, part);
      cells_.for_cells_within(coded_.reach(i, results[i]->threshold()), scores_.of(i), homes_[i],
                              [&](std::size_t cell, float gap) {
                                const bool is_own = parts == 1 || cell % parts == part;
                                if (is_own && cell != visited) add_visit(cell, {i, gap});
                              });
    }
    make_visits(results);
  }

  /// The numbers of a pass's queries, in the order of their home cells. Blocks of queries that are
  /// consecutive in that order need mostly the same cells.
  static std::vector<std::size_t> query_order(const ScanPass& pass, const Cells& cells) {
    const Buffer<Id>& rows = cells.arrays().order;
    if (pass.batch.queries == nullptr) return {rows.begin(), rows.end()};
    if (!cost::ordering_queries_pays(pass.batch.count, cells.arrays().count())) return {};
    std::vector<Id> homes(pass.batch.count);
    const std::size_t blocks = pass.schedule.blocks;
    pass.batch.job.share(blocks, pass.schedule.team, [&](Job::Tasks& tasks) {
      Workspace workspace;
      CellScan scan(pass, workspace, cells);
      for (std::size_t block = 0; tasks.take(block);) {
        const std::size_t first = scan.prepare(block)[0].number;
        std::ranges::copy(scan.homes_, &homes[first]);
      }
    });
    std::vector<std::size_t> starts(cells.arrays().count() + 1);
    std::vector<std::size_t> order(homes.size());
    counting_sort(homes, starts, order);
    return order;
  }

 private:
  /// The cell of this part whose centroid is nearest to the query.
  std::size_t first_cell(std::size_t query, std::size_t part) const {
    if (schedule.parts == 1) return homes_[query];
    const std::span scores = scores_.of(query);
    std::size_t best = part;
    for (std::size_t cell = part; cell < scores.size(); cell += schedule.parts) {
      if (scores[cell] < scores[best]) best = cell;
    }
    return best;
  }

  void add_visit(std::size_t cell, Visit visit) {
    visited_cells_.push_back(static_cast<Id>(cell));
    visits_.push_back(visit);
  }

  /// Makes and clears the visits that were added. Cells go in the order of their mean gaps.
  void make_visits(std::span<ResultSet*> results) {
    const std::span order(reserve_values(order_, visits_.size()), visits_.size());
    counting_sort(visited_cells_, starts_, order);
    Visit* sorted = reserve_values(sorted_, visits_.size());
    by_gap_.clear();
    for (Id cell = 0; cell + 1 < starts_.size(); ++cell) {
      if (starts_[cell] == starts_[cell + 1]) continue;
      float sum = 0;
      for (Id at = starts_[cell]; at < starts_[cell + 1]; ++at) {
        sorted[at] = visits_[order[at]];
        sum += std::max(sorted[at].gap, 0.0F);
      }
      by_gap_.push_back({sum / static_cast<float>(starts_[cell + 1] - starts_[cell]), cell});
    }
    workspace_.sorter.top_k(by_gap_, by_gap_.size(), Order::nearest_first, batch.job);
    for (const auto& [gap, cell] : by_gap_) {
      scan_cell(cell, {sorted + starts_[cell], sorted + starts_[cell + 1]}, results);
    }
    visits_.clear();
    visited_cells_.clear();
  }

  void scan_cell(std::size_t cell, std::span<const Visit> visits, std::span<ResultSet*> results) {
    const Range all = cells_.positions(cell);
    const std::size_t step = filter.profile().max_tile - filter.profile().row_step + 1;
    const double allowance = cost::allowed_waste(max_waste, 0, index.size(), batch.params.k);
    for (std::size_t first = all.begin; first < all.end; first += step) {
      const Range tile{first, std::min(first + step, all.end)};
      const std::size_t pairs = tile.size() * coded_.scan_some(tile, visits, results);
      workspace_.stats.distances += pairs;
      workspace_.count_work(pairs);
      for (const Visit& visit : visits) {
        ResultSet*& result = results[visit.query];
        if (result != nullptr && cost::real(result->wasted()) > allowance) result = nullptr;
      }
    }
  }

  const Cells& cells_;
  CodedWorker& coded_;
  Centroids::Scores scores_;
  std::vector<Id> homes_;
  std::vector<Visit> visits_;
  std::vector<Id> visited_cells_;  // of each visit
  std::vector<Id> order_;          // of the visits, by cell
  std::vector<Visit> sorted_;      // the visits in that order
  std::vector<Id> starts_;         // of each cell's visits in that order
  std::vector<Neighbor> by_gap_;   // each visited cell's mean gap and its number
};

}  // namespace nearmost::detail
