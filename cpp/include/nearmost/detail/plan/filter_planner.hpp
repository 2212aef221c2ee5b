// Chooses the screens of a dense scan, by trying them.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "nearmost/detail/query/trial.hpp"
#include "nearmost/detail/scan/binary/bit_filter.hpp"
#include "nearmost/detail/scan/direct/difference_filter.hpp"
#include "nearmost/detail/scan/gemm/gemm_filter.hpp"
#include "nearmost/detail/scan/plain_scan.hpp"
#include "nearmost/detail/scan/quantized/quantized_filter.hpp"
#include "nearmost/detail/scan/sparse/set_filter.hpp"
#include "nearmost/detail/scan/tile_loop.hpp"

namespace nearmost::detail {

class FilterPlanner {
 public:
  FilterPlanner(const PlainScan& impl, Workload expect, Job& job)
      : impl_(impl),
        dataset_(impl.dataset()),
        expect_(expect),
        job_(job),
        sample_(dataset_,
                std::clamp<std::size_t>(impl.size() / 32, 48,
                                        std::max<std::size_t>(256, 8192 / columns())),
                job) {}

  Cascade plan() {
    const Norm norm = dataset_.space.traits().embedding->norm;
    if (norm == Norm::l2) {
      if (columns() <= GemmFilter<float>::most_columns) {
        cascade_.push_back(std::make_shared<GemmFilter<float>>(dataset_, sample_));
      }
      cascade_.push_back(std::make_shared<GemmFilter<double>>(dataset_, sample_));
    }
    if (columns() > max_quantized_columns) return cascade_;
    if (norm == Norm::l2) add_integer_screens<ByteProducts, ShortProducts>(projection());
    if (norm == Norm::l1) add_integer_screens<ByteGapSums, ShortGapSums>(nullptr);
    if (norm == Norm::max) add_integer_screens<ByteLargestGaps, ShortLargestGaps>(nullptr);
    return cascade_;
  }

 private:
  static constexpr double trial_cost = 60e3;  // in nanoseconds, however few the rows

  /// Up to this many queries meet each tile once, and would not repay a trial of the coarse codes,
  /// which long rows often fail.
  std::size_t one_pass() const { return std::clamp<std::size_t>(columns() / 4, 128, 320); }

  std::size_t columns() const { return dataset_.space.point_columns(); }

  std::shared_ptr<const Projection> projection() const {
    if (!Projection::may_pay(impl_.size(), columns(), expect_.queries)) return nullptr;
    if (!Projection::worth_fitting(sample_)) return nullptr;
    return Projection::fit(
        SampleStats(dataset_, std::clamp<std::size_t>(impl_.size() / 32, 768, 2048), job_), job_);
  }

  /// Keeps the codes of the one screen that does best, if any beats those already in the cascade.
  template <class Coarse, class Fine>
  void add_integer_screens(const std::shared_ptr<const Projection>& projection) {
    const auto fine =
        std::make_shared<QuantizedFilter<Fine>>(dataset_, ScalarQuantizer<Fine>(sample_, nullptr));
    const double work = static_cast<double>(expect_.queries) * static_cast<double>(impl_.size()) *
                        fine->profile().pair_cost;
    if (expect_.queries <= one_pass() || work < trial_cost || dataset_.data.is_sparse()) {
      cascade_.insert(cascade_.begin(), fine);
      return;
    }
    best_cost_ = cascade_.empty() ? DirectFilter(dataset_).cost(expect_.queries)
                                  : cascade_.front()->cost(expect_.queries);
    if (projection) {
      try_out<Coarse>(projection);
      try_out<Fine>(projection);
    }
    try_out<Coarse>(nullptr);
    const bool fine_is_best = try_out<Fine>(nullptr);
    if (!best_) return;
    if (!fine_is_best) cascade_.insert(cascade_.begin(), fine);
    cascade_.insert(cascade_.begin(), best_);
  }

  /// Searches for a few of the rows, and counts the survivors. Returns whether it is the best yet.
  template <class K>
  bool try_out(const std::shared_ptr<const Projection>& projection) {
    const auto filter =
        std::make_shared<QuantizedFilter<K>>(dataset_, ScalarQuantizer<K>(sample_, projection));
    const Filter::Profile& profile = filter->profile();
    const auto rows = static_cast<double>(impl_.size());
    const std::size_t k = std::clamp<std::size_t>(expect_.k, 1, impl_.size() - 1);
    // Every cost here is for one query and one row.
    const double encoding = profile.row_cost / static_cast<double>(expect_.queries);
    const double neighbours = static_cast<double>(k) * profile.measure_cost / rows;
    const bool cannot_repay_trial =
        best_ && 1.1 * (profile.pair_cost + neighbours) + encoding >= best_cost_;
    if (cannot_repay_trial || profile.pair_cost >= best_cost_) return false;

    filter->keep_codes(job_);
    const std::vector<Id> chosen = sample_rows(impl_.size(), Panels<K>::group);
    const Rows queries = copy_rows(dataset_.data, job_, chosen);
    std::size_t failed = 0;
    const Stats work = trial(queries, k, chosen.data(), job_, [&](Batch& batch) {
      failed = TileLoop(impl_, queries, batch).failures_of(*filter, best_cost_);
    });
    const double waste = static_cast<double>(work.measured) * profile.measure_cost / rows;
    const double cost = profile.pair_cost + (waste + static_cast<double>(failed) * best_cost_) /
                                                static_cast<double>(chosen.size());
    // The screens that are not tried must measure the neighbours too.
    if (cost >= best_cost_ + (best_ ? 0 : 4 * neighbours)) return false;
    best_cost_ = cost;
    best_ = filter;
    return true;
  }

  const PlainScan& impl_;
  const Dataset& dataset_;
  Workload expect_;
  Job& job_;
  SampleStats sample_;
  Cascade cascade_;
  std::shared_ptr<const Filter> best_;
  double best_cost_ = infinity;  // for one query and one row
};

/// The screens that come before those which ask the metric itself.
inline Cascade plan_screens(const PlainScan& impl, Workload expect, Job& job) {
  if (SetFilter::suits(impl.dataset())) return {std::make_shared<SetFilter>(impl.dataset(), job)};
  if (auto bits = BitFilter::make(impl.dataset(), job)) return {bits};
  const MetricTraits& traits = impl.space()->traits();
  if (!traits.embedding || !traits.periods.empty()) return {};
  // Survivors grow as the embedding's looseness to the power of the columns, up to a point.
  const double looseness = traits.embedding->high / traits.embedding->low;
  const auto power = static_cast<double>(std::min<std::size_t>(traits.columns, 16));
  if (traits.has_lower_bounds && std::pow(looseness, power) > static_cast<double>(impl.size()) / 64)
    return {};
  const auto differences = difference_filter(impl.dataset());
  const double unprepared = differences ? differences->profile().pair_cost
                                        : DirectFilter(impl.dataset()).profile().pair_cost;
  // Encoding a row costs about this much, and few rows are mostly measured in the end anyway.
  const double encoding = 15 + 3 * impl.dataset().read_cost();
  const bool pays = static_cast<double>(expect.queries) * unprepared > encoding &&
                    impl.size() > 64 + 2 * std::min(expect.k, impl.size());
  Cascade cascade = pays ? FilterPlanner(impl, expect, job).plan() : Cascade{};
  if (differences && impl.size() > 2 * std::min(expect.k, impl.size()))
    cascade.push_back(differences);
  return cascade;
}

}  // namespace nearmost::detail
