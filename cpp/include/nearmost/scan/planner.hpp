// Chooses the screens of a dense scan, by trying them.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "nearmost/scan/integer/screen.hpp"
#include "nearmost/scan/plain_scan.hpp"
#include "nearmost/scan/screens/bit_screen.hpp"
#include "nearmost/scan/screens/difference_screen.hpp"
#include "nearmost/scan/screens/gemm_screen.hpp"
#include "nearmost/scan/sparse/set_screen.hpp"
#include "nearmost/scan/tile_loop.hpp"
#include "nearmost/search/trial.hpp"

namespace nearmost::detail {

class ScreenPlanner {
 public:
  ScreenPlanner(const PlainScan& engine, Workload expect, Job& job)
      : engine_(engine),
        corpus_(engine.corpus()),
        expect_(expect),
        job_(job),
        survey_(corpus_, std::clamp<std::size_t>(engine.size() / 32, 48,
                                                 std::max<std::size_t>(256, 8192 / columns()))) {}

  Cascade plan() {
    const Norm norm = corpus_.space.traits().embedding->norm;
    if (norm == Norm::l2) {
      if (columns() <= GemmScreen<float>::most_columns) {
        cascade_.push_back(std::make_shared<GemmScreen<float>>(corpus_, survey_));
      }
      cascade_.push_back(std::make_shared<GemmScreen<double>>(corpus_, survey_));
    }
    if (columns() > most_coded_columns) return cascade_;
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

  std::size_t columns() const { return corpus_.space.point_columns(); }

  std::shared_ptr<const Projection> projection() const {
    if (!Projection::may_pay(engine_.size(), columns(), expect_.queries)) return nullptr;
    if (!Projection::worth_fitting(survey_)) return nullptr;
    return Projection::fit(
        Survey(corpus_, std::clamp<std::size_t>(engine_.size() / 32, 768, 2048)));
  }

  /// Keeps the codes of the one screen that does best, if any beats those already in the cascade.
  template <class Coarse, class Fine>
  void add_integer_screens(const std::shared_ptr<const Projection>& projection) {
    const auto fine = std::make_shared<IntegerScreen<Fine>>(corpus_, Grid<Fine>(survey_, nullptr));
    const double work = static_cast<double>(expect_.queries) * static_cast<double>(engine_.size()) *
                        fine->profile().pair_cost;
    if (expect_.queries <= one_pass() || work < trial_cost || corpus_.data.is_sparse()) {
      cascade_.insert(cascade_.begin(), fine);
      return;
    }
    best_cost_ = cascade_.empty() ? DirectScreen(corpus_).cost(expect_.queries)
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
    const auto screen = std::make_shared<IntegerScreen<K>>(corpus_, Grid<K>(survey_, projection));
    const Screen::Profile& profile = screen->profile();
    const auto rows = static_cast<double>(engine_.size());
    const std::size_t k = std::clamp<std::size_t>(expect_.k, 1, engine_.size() - 1);
    // Every cost here is for one query and one row.
    const double encoding = profile.row_cost / static_cast<double>(expect_.queries);
    const double neighbours = static_cast<double>(k) * profile.measure_cost / rows;
    const bool cannot_repay_trial =
        best_ && 1.1 * (profile.pair_cost + neighbours) + encoding >= best_cost_;
    if (cannot_repay_trial || profile.pair_cost >= best_cost_) return false;

    screen->keep_codes(job_);
    const std::vector<Id> chosen = sample_rows(engine_.size(), Panels<K>::group);
    const Rows queries = copy_rows(corpus_.data, job_, chosen);
    std::size_t failed = 0;
    const Stats work = trial(queries, k, chosen.data(), job_, [&](Batch& batch) {
      failed = TileLoop(engine_, queries, batch).failures_of(*screen, best_cost_);
    });
    const double waste = static_cast<double>(work.measured) * profile.measure_cost / rows;
    const double cost = profile.pair_cost + (waste + static_cast<double>(failed) * best_cost_) /
                                                static_cast<double>(chosen.size());
    // The screens that are not tried must measure the neighbours too.
    if (cost >= best_cost_ + (best_ ? 0 : 4 * neighbours)) return false;
    best_cost_ = cost;
    best_ = screen;
    return true;
  }

  const PlainScan& engine_;
  const Corpus& corpus_;
  Workload expect_;
  Job& job_;
  Survey survey_;
  Cascade cascade_;
  std::shared_ptr<const Screen> best_;
  double best_cost_ = infinity;  // for one query and one row
};

/// The screens that come before those which ask the metric itself.
inline Cascade plan_screens(const PlainScan& engine, Workload expect, Job& job) {
  if (SetScreen::suits(engine.corpus())) return {std::make_shared<SetScreen>(engine.corpus(), job)};
  if (auto bits = BitScreen::make(engine.corpus(), job)) return {bits};
  const Traits& traits = engine.space()->traits();
  if (!traits.embedding || !traits.periods.empty()) return {};
  // Survivors grow as the embedding's looseness to the power of the columns, up to a point.
  const double looseness = traits.embedding->high / traits.embedding->low;
  const auto power = static_cast<double>(std::min<std::size_t>(traits.columns, 16));
  if (traits.has_floors && std::pow(looseness, power) > static_cast<double>(engine.size()) / 64)
    return {};
  const auto differences = difference_screen(engine.corpus());
  const double unprepared = differences ? differences->profile().pair_cost
                                        : DirectScreen(engine.corpus()).profile().pair_cost;
  // Encoding a row costs about this much, and few rows are mostly measured in the end anyway.
  const double encoding = 15 + 3 * engine.corpus().read_cost();
  const bool pays = static_cast<double>(expect.queries) * unprepared > encoding &&
                    engine.size() > 64 + 2 * std::min(expect.k, engine.size());
  Cascade cascade = pays ? ScreenPlanner(engine, expect, job).plan() : Cascade{};
  if (differences && engine.size() > 2 * std::min(expect.k, engine.size()))
    cascade.push_back(differences);
  return cascade;
}

}  // namespace nearmost::detail
