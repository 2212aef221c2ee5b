// Chooses, by trial, which codes a scan stores, and whether it divides them into cells.
#pragma once

#include "nearmost/detail/scan/quantized/coded_filter.hpp"
#include "nearmost/detail/scan/scan_index.hpp"

namespace nearmost::detail {

/// Every cost here is for one query and one row.
class CodeTrials {
 public:
  /// `cost` is that of the filter to beat.
  CodeTrials(const ScanIndex& index, const SampleStats& sample, Workload expect, double cost,
             Job& job)
      : index_(index),
        dataset_(index.dataset()),
        sample_(sample),
        queries_(expect.queries),
        k_(std::clamp<std::size_t>(expect.k, 1, index.size())),
        forced_(index.planner().first),
        job_(job),
        best_cost_(forced_ ? infinity : cost) {}

  /// Stores the filter's codes, searches for a few of the rows with it, and keeps it if it is the
  /// best so far.
  void try_out(const std::shared_ptr<CodedFilter>& filter) {
    const Filter::Profile& profile = filter->profile();
    const double refining = dataset_.refine_cost() / cost::real(index_.size());
    const double neighbors = cost::real(k_) * refining;
    const double encoding = profile.row_cost / cost::real(queries_);
    const double best_case =
        best_ ? cost::min_gain_for_trial * (share_ * profile.pair_cost + neighbors) + encoding
              : profile.pair_cost;
    const bool forces_codes = forced_ && forced_ != Plan::cells && forced_ != Plan::symmetric;
    if (forces_codes ? forced_ != profile.plan : best_case >= best_cost_) return;
    filter->store_codes(job_);
    const std::vector<Id> rows = sample_rows(index_.size(), cost::code_trial_queries);
    std::size_t failed = 0;
    const Trial trial(copy_rows(dataset_.data, job_, rows), Trial::knn(k_), rows.data(), job_,
                      [&](Batch& batch) {
                        failed = index_.run_pass(batch, *filter, best_cost_ / share_).size();
                      });
    if (tried_.empty() && failed == 0) estimate_cells(rows, trial.farthest);
    const std::size_t refined = trial.work.measured / rows.size();
    // A projection's extra candidates differ in the directions that it drops. Centroids hardly do,
    // so those candidates say nothing about the cells that a query reaches.
    const bool is_projected = !filter->stored_codes()->basis.empty();
    const double coarseness = is_projected ? 1 : cost::real(refined) / cost::real(k_);
    const double share =
        is_halved(*filter, refined) ? 0.5 : cost::coarse_cell_share(share_, coarseness);
    // A query whose guess failed has compared its pairs twice.
    const double passes = cost::real(trial.work.distances) / cost::real(index_.size());
    const double cost =
        (passes * share * profile.pair_cost + cost::real(trial.work.measured) * refining +
         (failed > 0 ? cost::real(failed) * best_cost_ : 0)) /
        cost::real(rows.size());
    // A filter that was not tried has candidates to refine too, which its cost leaves out.
    const double untried = best_ ? 0 : cost::candidates_per_neighbor * neighbors;
    if (cost >= best_cost_ + untried && (best_ || !forced_)) return;
    best_cost_ = cost;
    best_ = filter;
  }

  /// The best filter, with cells if they pay. Null if none beat the cost that was given.
  std::shared_ptr<CodedFilter> winner() const {
    const bool is_forced = forced_ == Plan::cells && !tried_.empty();
    if (!best_ || !(is_forced || share_ < 1)) return best_;
    const std::size_t values = dataset_.data.stored_values();
    const std::size_t bytes = values * dataset_.data.element_bytes() + best_->profile().bytes;
    const std::size_t count = cell_count(dataset_.is_compact() ? values / 2 : bytes);
    best_->try_cells(std::max(count, CellArrays::step), tried_,
                     is_forced ? 1 : cost::max_cell_share, job_);
    return best_;
  }

 private:
  std::size_t cell_count(std::size_t bytes) const {
    return cost::cell_count(index_.size(), queries_, bytes) / CellArrays::step * CellArrays::step;
  }

  /// Whether the search is likely to be a symmetric one, given the rows refined for each query.
  bool is_halved(const CodedFilter& filter, std::size_t refined) const {
    return queries_ == index_.size() && share_ == 1 && filter.can_be_symmetric() &&
           cost::symmetry_pays(queries_, filter.profile().pair_cost,
                               cost::list_capacity(refined, k_), k_);
  }

  /// Predicts the share of the rows that cells would leave, from rows whose k-th distances are
  /// known. The sample's points stand in for centroids, and their bisectors for the cells' sides.
  void estimate_cells(std::span<const Id> rows, std::span<const double> farthest) {
    const MetricSpace& space = dataset_.space;
    const bool may_pay = !forced_ && cell_count(SIZE_MAX) > 0;
    if (space.traits().embedding->norm != Norm::l2 || !(may_pay || forced_ == Plan::cells)) return;
    std::vector<double> values(space.prepared_columns() + space.point_columns());
    std::vector<double> gaps(sample_.size());
    std::size_t near = 0;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      PreparedQuery query{.number = rows[i]};
      prepare_query(space, dataset_.data, values.data(), query);
      const double reduced = query.converter.to_reduced(farthest[i]);
      tried_.push_back({reduced, rows[i]});
      for (std::size_t j = 0; j < gaps.size(); ++j) {
        gaps[j] = Euclidean{}({query.point, sample_.columns()}, sample_.point(j));
        if (gaps[j] == 0) gaps[j] = infinity;  // the row itself would make too good a centroid
      }
      const auto home = static_cast<std::size_t>(std::ranges::min_element(gaps) - gaps.begin());
      for (std::size_t j = 0; j < gaps.size(); ++j) {
        const double apart = Euclidean{}(sample_.point(home), sample_.point(j));
        near += square(gaps[j]) - square(gaps[home]) > 2 * apart * std::sqrt(reduced) ? 0U : 1U;
      }
    }
    const double share = cost::cell_share(cost::real(near) / cost::real(rows.size() * gaps.size()));
    if (share <= cost::max_predicted_cell_share) share_ = share;
  }

  const ScanIndex& index_;
  const Dataset& dataset_;
  const SampleStats& sample_;
  std::size_t queries_;
  std::size_t k_;
  std::optional<Plan> forced_;
  Job& job_;
  std::shared_ptr<CodedFilter> best_;
  double best_cost_;
  std::vector<Neighbor> tried_;  // some rows, each with the reduced form of its k-th distance
  double share_ = 1;             // of the rows that a query is expected to scan
};

}  // namespace nearmost::detail
