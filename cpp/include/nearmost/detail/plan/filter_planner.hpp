// Chooses the filters of a scan. Those that work on the metric's embedding are chosen by trial.
#pragma once

#include "nearmost/detail/plan/code_trials.hpp"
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
  FilterPlanner(const ScanIndex& index, Workload expect, Job& job, Cascade& cascade)
      : index_(index),
        dataset_(index.dataset()),
        columns_(dataset_.space.point_columns()),
        expect_(expect),
        forced_(index.planner().first),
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
    const auto fine = make(Plan::int16, sample_, nullptr);
    const double pairs = cost::real(expect_.queries) * cost::real(index_.size());
    const bool stores_codes =
        forced_ ||
        (!dataset_.data.is_sparse() && !dataset_.data.is_packed() &&
         cost::storing_codes_pays(expect_.queries, columns_, pairs * fine->profile().pair_cost));
    const bool is_compact = dataset_.is_compact() && !forced_;
    std::shared_ptr<CodedFilter> best;
    if (const auto& saved = index_.planner().saved) {
      best = make(saved->settings.plan, *saved);
      best->adopt(*saved);
    } else if (stores_codes) {
      const Filter& to_beat = is_compact ? *fine : *cascade_.front();
      CodeTrials trials(index_, sample_, expect_, to_beat.cost(expect_.queries), job_);
      if (const auto projected = norm == Norm::l2 ? projection() : nullptr) {
        trials.try_out(make(Plan::projected_int8, sample_, projected));
        trials.try_out(make(Plan::projected_int16, sample_, projected));
      }
      trials.try_out(make(Plan::int8, sample_, nullptr));
      if (!is_compact) trials.try_out(make(Plan::int16, sample_, nullptr));
      best = trials.winner();
    }
    // Without a trial, the 16-bit codes are made a tile at a time. They also follow a coarser
    // winner in the cascade.
    if (best ? best->profile().plan != Plan::int16 : !stores_codes || is_compact) prepend(fine);
    if (best) prepend(best);
  }

 private:
  void prepend(const std::shared_ptr<const Filter>& filter) {
    cascade_.insert(cascade_.begin(), filter);
  }

  std::shared_ptr<const Projection> projection() const {
    const bool is_wanted =
        forced_ && forced_ != Plan::cells
            ? forced_ == Plan::projected_int8 || forced_ == Plan::projected_int16
            : cost::projection_may_pay(index_.size(), columns_, expect_.queries) &&
                  Projection::worth_fitting(sample_);
    if (!is_wanted) return nullptr;
    return Projection::fit(SampleStats(dataset_, cost::projection_sample_size(index_.size()), job_),
                           job_);
  }

  /// The quantized filter of this plan, whose quantizer is made from `source`.
  template <class... Source>
  std::shared_ptr<CodedFilter> make(Plan plan, const Source&... source) const {
    return with_kernel(plan, dataset_.space.traits().embedding->norm, [&]<class K>(K) {
      return std::shared_ptr<CodedFilter>(
          new QuantizedFilter<K>(dataset_, ScalarQuantizer<K>(source...)));
    });
  }

  const ScanIndex& index_;
  const Dataset& dataset_;
  std::size_t columns_;
  Workload expect_;
  std::optional<Plan> forced_;
  Job& job_;
  Cascade& cascade_;
  SampleStats sample_;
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

inline Cascade plan_all_filters(const ScanIndex& index, Workload expect, Job& job) {
  const Dataset& dataset = index.dataset();
  const std::optional<Plan> first = index.planner().first;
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
      FilterPlanner(index, expect, job, cascade).add_filters();
    }
  }
  return starting_with(first, std::move(cascade));
}

}  // namespace nearmost::detail
