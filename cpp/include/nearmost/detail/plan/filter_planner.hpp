// Chooses the filters of a scan. Those that work on the metric's embedding are chosen by trial.
#pragma once

#include "nearmost/detail/plan/trial.hpp"
#include "nearmost/detail/scan/binary/bit_filter.hpp"
#include "nearmost/detail/scan/direct/difference_filter.hpp"
#include "nearmost/detail/scan/direct/direct_filter.hpp"
#include "nearmost/detail/scan/gemm/gemm_filter.hpp"
#include "nearmost/detail/scan/quantized/quantized_filter.hpp"
#include "nearmost/detail/scan/scan_index.hpp"
#include "nearmost/detail/scan/sparse/set_filter.hpp"
#include "nearmost/detail/scan/sparse/sparse_filter.hpp"

namespace nearmost::detail {

/// Puts filters that convert the rows in front of a cascade: matrix products, 16-bit codes, and at
/// most one quantized filter whose codes are stored.
class FilterPlanner {
 public:
  FilterPlanner(const ScanIndex& index, Workload expect, std::optional<Plan> forced, Job& job,
                Cascade& cascade)
      : index_(index),
        dataset_(index.dataset()),
        columns_(dataset_.space.point_columns()),
        expect_(expect),
        forced_(forced),
        job_(job),
        cascade_(cascade),
        sample_(dataset_, cost::range_sample_size(index.size(), columns_), job) {}

  void add_filters() {
    const Norm norm = dataset_.space.traits().embedding->norm;
    if (norm == Norm::l2) {
      prepend(std::make_shared<GemmFilter<double>>(dataset_, sample_));
      prepend(std::make_shared<GemmFilter<float>>(dataset_, sample_));
    }
    if (columns_ > max_quantized_columns) return;
    if (norm == Norm::l2) add_quantized<ByteProducts, ShortProducts>(projection());
    if (norm == Norm::l1) add_quantized<ByteGapSums, ShortGapSums>(nullptr);
    if (norm == Norm::max) add_quantized<ByteLargestGaps, ShortLargestGaps>(nullptr);
  }

 private:
  void prepend(const std::shared_ptr<const Filter>& filter) {
    cascade_.insert(cascade_.begin(), filter);
  }

  std::shared_ptr<const Projection> projection() const {
    const bool is_wanted =
        forced_ ? forced_ == Plan::projected_int8 || forced_ == Plan::projected_int16
                : cost::projection_may_pay(index_.size(), columns_, expect_.queries) &&
                      Projection::worth_fitting(sample_);
    if (!is_wanted) return nullptr;
    return Projection::fit(SampleStats(dataset_, cost::projection_sample_size(index_.size()), job_),
                           job_);
  }

  template <class Coarse, class Fine>
  void add_quantized(const std::shared_ptr<const Projection>& projection) {
    const auto fine = make<Fine>(nullptr);
    best_cost_ = cascade_.front()->cost(expect_.queries);
    const double pairs = static_cast<double>(expect_.queries) * static_cast<double>(index_.size());
    const bool stores_codes =
        forced_ ||
        (!dataset_.data.is_sparse() &&
         cost::storing_codes_pays(expect_.queries, columns_, pairs * fine->profile().pair_cost));
    if (stores_codes && projection) {
      try_out(make<Coarse>(projection));
      try_out(make<Fine>(projection));
    }
    if (stores_codes) {
      try_out(make<Coarse>(nullptr));
      try_out(make<Fine>(nullptr));
    }
    // Without a trial, the 16-bit codes are made a tile at a time. They also follow a coarser
    // winner in the cascade.
    if (best_ ? best_->profile().plan != Plan::int16 : !stores_codes) prepend(fine);
    if (best_) prepend(best_);
  }

  template <class Kernel>
  auto make(const std::shared_ptr<const Projection>& projection) const {
    return std::make_shared<QuantizedFilter<Kernel>>(dataset_,
                                                     ScalarQuantizer<Kernel>(sample_, projection));
  }

  /// Stores the filter's codes, searches for a few of the rows with it, and keeps it if it is the
  /// best so far. Every cost here is for one query and one row.
  template <class Kernel>
  void try_out(const std::shared_ptr<QuantizedFilter<Kernel>>& filter) {
    const Filter::Profile& profile = filter->profile();
    const std::size_t k = std::clamp<std::size_t>(expect_.k, 1, index_.size());
    const double refining = dataset_.refine_cost() / static_cast<double>(index_.size());
    const double neighbors = static_cast<double>(k) * refining;
    const double encoding = profile.row_cost / static_cast<double>(expect_.queries);
    const double best_case =
        best_ ? cost::min_gain_for_trial * (profile.pair_cost + neighbors) + encoding
              : profile.pair_cost;
    if (forced_ ? forced_ != profile.plan : best_case >= best_cost_) return;
    filter->store_codes(job_);
    if (forced_) {
      best_ = filter;
      return;
    }
    const std::vector<Id> rows = sample_rows(index_.size(), Panels<Kernel>::group);
    std::size_t failed = 0;
    const Stats work = count_trial_work(
        copy_rows(dataset_.data, job_, rows), k, rows.data(), job_,
        [&](Batch& batch) { failed = index_.run_pass(batch, *filter, best_cost_).size(); });
    // A query whose guess failed has compared its pairs twice.
    const double passes = cost::real(work.distances) / cost::real(index_.size());
    const double cost = (passes * profile.pair_cost + cost::real(work.measured) * refining +
                         cost::real(failed) * best_cost_) /
                        cost::real(rows.size());
    // A filter that was not tried has candidates to refine too, which its cost leaves out.
    if (cost >= best_cost_ + (best_ ? 0 : cost::candidates_per_neighbor * neighbors)) return;
    best_cost_ = cost;
    best_ = filter;
  }

  const ScanIndex& index_;
  const Dataset& dataset_;
  std::size_t columns_;
  Workload expect_;
  std::optional<Plan> forced_;
  Job& job_;
  Cascade& cascade_;
  SampleStats sample_;
  std::shared_ptr<const Filter> best_;
  double best_cost_ = infinity;
};

/// Drops the filters before the one with this plan, if there is one.
inline Cascade starting_with(std::optional<Plan> first, Cascade cascade) {
  const auto is_first = [&](const auto& filter) { return filter->profile().plan == first; };
  const auto found = std::ranges::find_if(cascade, is_first);
  if (found != cascade.end()) cascade.erase(cascade.begin(), found);
  return cascade;
}

/// The filters that need no embedding.
inline Cascade metric_filters(const Dataset& dataset, Workload expect, Job& job) {
  if (dataset.sparse_metric) {
    return {
        std::make_shared<SparseFilter>(dataset.data, *dataset.sparse_metric, expect.queries, job)};
  }
  Cascade cascade;
  if (SetFilter::suits(dataset)) {
    cascade.push_back(std::make_shared<SetFilter>(dataset, job));
  } else if (auto bits = BitFilter::make(dataset, job)) {
    cascade.push_back(std::move(bits));
  }
  if (dataset.space.traits().has_lower_bounds) {
    cascade.push_back(std::make_shared<DirectFilter>(dataset, Plan::lower_bounds));
  }
  cascade.push_back(std::make_shared<DirectFilter>(dataset, Plan::direct));
  return cascade;
}

inline Cascade plan_all_filters(const ScanIndex& index, Workload expect, std::optional<Plan> first,
                                Job& job) {
  const Dataset& dataset = index.dataset();
  const MetricTraits& traits = dataset.space.traits();
  Cascade cascade = metric_filters(dataset, expect, job);
  const bool is_embedded = !dataset.sparse_metric && traits.embedding && traits.periods.empty();
  // A metric's own lower bounds beat an embedding that tracks its distances only loosely.
  if (is_embedded && (first || !traits.has_lower_bounds ||
                      cost::embedding_is_tight(traits.embedding->high / traits.embedding->low,
                                               traits.columns, index.size()))) {
    const std::size_t k = std::min(expect.k, index.size());
    const auto differences = difference_filter(dataset);
    const double unconverted = (differences ? differences : cascade.back())->profile().pair_cost;
    if (differences && (first || index.size() > 2 * k))
      cascade.insert(cascade.begin(), differences);
    if (first || cost::converting_rows_pays(index.size(), k, expect.queries, unconverted,
                                            dataset.read_cost())) {
      FilterPlanner(index, expect, first, job, cascade).add_filters();
    }
  }
  return starting_with(first, std::move(cascade));
}

}  // namespace nearmost::detail
