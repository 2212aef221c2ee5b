// The part of a quantized filter that does not depend on its kernel: its stored codes, and the
// choice among a plain scan, a search by cells and a symmetric self-search.
#pragma once

#include "nearmost/detail/query/trial.hpp"
#include "nearmost/detail/scan/cells/cell_scan.hpp"
#include "nearmost/detail/scan/symmetric/list_scan.hpp"

namespace nearmost::detail {

class CodedFilter : public SelfDrivenFilter {
 public:
  /// Encodes, and so checks, every row. Until then, each worker encodes each tile as it comes.
  virtual void store_codes(Job& job) = 0;

  /// Takes codes that a filter of the same plan and layout has stored.
  void adopt(const StoredCodes& codes) {
    stored_ = codes;
    profile_.row_cost = 0;
    profile_.bytes = codes.bytes();
    const std::size_t count = codes.cells.count();
    if (count == 0) return;
    cells_.emplace(codes.cells, codes.columns());
    profile_.pair_cost = profile_.pair_cost * codes.settings.share +
                         cost::score_centroids(count, codes.columns()) / cost::real(rows());
    profile_.max_block = cost::cell_block(count);
    profile_.max_parts = count / CellArrays::step;
  }

  const StoredCodes* stored_codes() const final { return stored_ ? &*stored_ : nullptr; }

  /// A projection's values say too little about where a candidate list should end.
  bool can_be_symmetric() const {
    const MetricTraits& traits = dataset_.space.traits();
    return stored_ && stored_->basis.empty() && traits.embedding->norm == Norm::l2 &&
           !traits.embeds_asymmetrically;
  }

  /// Divides the stored codes of an L2 kernel into `count` cells. It keeps them only if the rows
  /// `tried`, each at its reduced distance, would scan at most `max_share` of the rows.
  void try_cells(std::size_t count, std::span<const Neighbor> tried, double max_share, Job& job) {
    StoredCodes codes = *stored_;
    const auto read = code_reader();
    const Cells cells(rows(), codes.columns(), count, read, job);
    Centroids::Scores scores(cells.centroids());
    std::size_t scanned = 0;
    for (const auto [reduced, row] : tried) {
      scores.compute({row, row + std::size_t{1}}, read);
      cells.for_cells_within(std::sqrt(reduced) * codes.settings.scale + 2 * codes.settings.error,
                             scores.of(0), scores.nearest(0), [&](std::size_t cell, float) {
                               scanned += cells.positions(cell).size();
                             });
    }
    codes.settings.share = cost::real(scanned) / cost::real(tried.size() * rows());
    if (codes.settings.share > max_share) return;
    codes.cells = cells.arrays();
    codes.panels = reordered_panels(codes.cells.order, job);
    adopt(codes);
  }

  std::vector<std::size_t> run(ScanPass pass) const final {
    const bool is_whole_batch = pass.pending.empty();

    if (cells_) {
      const auto order =
          is_whole_batch ? CellScan::query_order(pass, *cells_) : std::vector<std::size_t>();
      if (!order.empty()) pass.pending = order;
      return pass.run<CellScan>(*cells_);
    }
    if (const std::size_t capacity = is_whole_batch ? list_capacity(pass) : 0; capacity > 0) {
      const std::vector<std::size_t> incomplete = run_symmetric(pass, capacity);
      if (incomplete.empty()) return {};
      return pass.of(incomplete).run<BlockScan>();
    }
    return pass.run<BlockScan>();
  }

 protected:
  explicit CodedFilter(const Dataset& dataset) : dataset_(dataset) {}

  std::size_t rows() const { return dataset_.data.rows; }

  /// These three read the stored codes of an L2 kernel.
  virtual std::function<void(std::size_t, std::int16_t*)> code_reader() const = 0;
  virtual Buffer<std::uint8_t> reordered_panels(std::span<const Id> order, Job& job) const = 0;
  virtual void join(CandidateLists& lists, std::size_t team, Job& job) const = 0;

  const Dataset& dataset_;
  std::optional<StoredCodes> stored_;

 private:
  /// How long each row's candidate list must be, or 0 if a symmetric search is impossible or would
  /// not pay.
  std::size_t list_capacity(const ScanPass& pass) const {
    const Batch& batch = pass.batch;
    if (batch.queries != nullptr || batch.params.filters_rows() || batch.params.pairs ||
        !can_be_symmetric()) {
      return 0;
    }
    const bool is_forced = pass.forced == Plan::symmetric;
    const auto pays = [&](std::size_t capacity) {
      return is_forced || cost::symmetry_pays(rows(), profile_.pair_cost, capacity, batch.params.k);
    };
    if (!pays(cost::list_capacity(0, batch.params.k))) return 0;
    const std::vector<Id> tried = sample_rows(rows(), cost::symmetric_trial_queries);
    std::vector<double> limits;
    limits.reserve(tried.size());
    for (const Id row : tried) limits.push_back(batch.params.limit(row));
    SearchParams params = batch.params;
    params.limits = limits;
    const Trial trial(copy_rows(dataset_.data, batch.job, tried), params, tried.data(), batch.job,
                      [&](Batch& small) {
                        ScanPass(pass.index, dataset_, small, *this, infinity).run<BlockScan>();
                      });
    const std::size_t capacity = cost::list_capacity(trial.work.measured / tried.size(), params.k);
    return pays(capacity) ? capacity : 0;
  }

  /// Returns the rows whose lists fell short.
  std::vector<std::size_t> run_symmetric(const ScanPass& pass, std::size_t capacity) const {
    const StoredCodes::Settings& codes = stored_->settings;
    Batch& batch = pass.batch;
    CandidateLists lists(rows(), capacity, batch.params.k, 2 * codes.error + cost::list_margin);
    const BoundConverter converter(dataset_.space.metric(), {}, dataset_.space.scale());
    for (std::size_t row = 0; row < rows(); ++row) {
      lists.start(row, std::sqrt(converter.to_reduced(batch.params.limit(row))) * codes.scale);
    }
    join(lists, pass.schedule.team, batch.job);
    batch.stats.distances += rows() * (rows() - 1) / 2;
    return pass.run<ListScan>(lists, codes);
  }

  std::optional<Cells> cells_;
};

}  // namespace nearmost::detail
