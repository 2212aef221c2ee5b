// The engine that measures every pair. The other scans add screens to it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "nearmost/scan/corpus.hpp"
#include "nearmost/scan/screens/direct_screen.hpp"
#include "nearmost/scan/screens/merge_screen.hpp"
#include "nearmost/scan/sweep.hpp"

namespace nearmost::detail {

class PlainScan : public Engine {
 public:
  /// Borrows the rows, and reads none.
  PlainScan(Space space, Rows data)
      : Engine(data.rows, data.columns),
        corpus_{std::move(space), std::move(data)},
        merged_(corpus_.space.merged_metric(corpus_.data)) {}

  static std::shared_ptr<const Engine> build(const Space& space, const Rows& data, bool copy,
                                             Job& job) {
    const auto engine = std::make_shared<PlainScan>(space, copy ? copy_rows(data, job) : data);
    engine->check_rows(job);
    return engine;
  }

  const Corpus& corpus() const { return corpus_; }
  Algorithm algorithm() const final { return Algorithm::brute; }
  const Space* space() const final { return &corpus_.space; }
  std::size_t bytes() const override { return corpus_.data.bytes(); }

  /// Uses one screen, which answers every query at the first try, and splits only the queries. A
  /// TileLoop would add a second to compiling a tree.
  void search(Batch& batch) const override {
    const std::shared_ptr<const Screen> screen = last_screens().front();
    const Screen::Profile& profile = screen->profile();
    const std::size_t team = batch.job.threads_for(static_cast<double>(batch.count) *
                                                   static_cast<double>(size()) * profile.pair_cost);
    const std::size_t largest = Sweep::largest_block(profile, batch.goal, 0);
    const std::size_t blocks =
        std::min(batch.count, round_up(divide_up(batch.count, largest), team));
    const Screen::SieveMaker make_sieve = screen->sieves(batch.count);
    batch.job.share(blocks, team, [&](Job::Tasks& tasks) {
      Sweep sweep(*this, queries_of(batch), batch, true, make_sieve());
      Sink::Shelf shelf;
      for (std::size_t task = 0; tasks.take(task);) {
        std::vector<Errand> errands =
            errands_for(batch.goal, Range{0, batch.count}.part(task, blocks));
        sweep.open(errands);
        sweep.run(profile, infinity, {0, size()});
        for (std::size_t i = 0; i < errands.size(); ++i) {
          batch.sink.put(errands[i].number, sweep.close(i, errands[i]), shelf);
        }
        batch.job.advance(errands.size());
      }
      batch.add(sweep.stats());
    });
  }

  void measure(const Probe& probe, std::span<const Id> positions, double* distances,
               std::vector<double>& scratch) const final {
    if (!merged_) return corpus_.measure(probe.row, positions, distances, scratch);
    merged_->distances(*probe.sparse, corpus_.data, positions, distances, scratch);
  }

  Rows rows(Job& job, const RowSubset& chosen = {}) const final {
    if (!checked_) check_rows(job);
    return chosen ? copy_rows(corpus_.data, job, chosen) : corpus_.data;
  }

 protected:
  /// Whether the index is for one search alone, which reads the rows anyway and can check them.
  static bool is_for_one_search(bool copy, Workload expect) {
    return !copy && expect.queries != 0 && expect.queries != Workload::many;
  }

  const Rows& queries_of(const Batch& batch) const {
    return batch.queries == nullptr ? corpus_.data : *batch.queries;
  }

  /// Those that ask the metric about every pair, and so never guess wrong.
  Cascade last_screens() const {
    if (merged_) return {std::make_shared<MergeScreen>(corpus_.data, *merged_)};
    Cascade screens;
    if (corpus_.space.traits().has_floors) {
      screens.push_back(std::make_shared<DirectScreen>(corpus_, DirectScreen::Keys::floors));
    }
    screens.push_back(std::make_shared<DirectScreen>(corpus_));
    return screens;
  }

  void check_rows(Job& job) const {
    const Rows& data = corpus_.data;
    job.for_ranges(size(), merged_ ? 20 : corpus_.read_cost(), [&](Range part) {
      if (merged_) {
        for (std::size_t i = part.begin; i < part.end; ++i)
          SparseRow::of(data, i).check(Role::data, i);
      } else {
        RowReader reader(corpus_.space);
        reader.for_runs(part, [&](Range run) { reader.rows(data, run); });
      }
    });
  }

  Corpus corpus_;
  std::optional<SparseMetric> merged_;
  bool checked_ = true;
};

}  // namespace nearmost::detail
