// The engine that compares each query with every dense row.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "nearmost/data/narrow.hpp"
#include "nearmost/scan/copies.hpp"
#include "nearmost/scan/corpus.hpp"
#include "nearmost/scan/direct_screen.hpp"
#include "nearmost/scan/once.hpp"
#include "nearmost/scan/tile_loop.hpp"

namespace nearmost::detail {

class ScanEngine final : public Engine {
 public:
  /// Chooses the screens that come before the direct one. Only the first may be kept.
  using Planner = Cascade (*)(const ScanEngine&, Workload, Job&);

  /// Reads no row: the first search plans its screens. Without a planner, asks the metric about
  /// every pair.
  ScanEngine(Space space, Rows data, Planner planner)
      : Engine(data.rows, data.columns),
        corpus_{std::move(space), std::move(data)},
        planner_(planner) {}

  /// For a stated, borrowed workload, the check of the rows may be left to its search, which
  /// reads them anyway.
  static std::shared_ptr<const ScanEngine> build(const Space& space, const Rows& data, bool copy,
                                                 Workload expect, Planner planner, Job& job) {
    // Measuring a long row takes as long as fetching it, so the narrowest form is the quickest.
    const bool narrows = data.columns >= 64 &&
                         (copy || (expect.queries >= 1000 && expect.queries != Workload::many));
    std::optional<Rows> own = narrows ? as_bytes(data, job) : std::nullopt;
    if (copy && !own) own = copy_rows(data, job);
    auto engine = std::make_shared<ScanEngine>(space, own.value_or(data), planner);
    engine->checked_ = engine->cascade(expect, job).front()->profile().is_kept();
    if (copy || expect.queries == 0 || expect.queries == Workload::many) {
      engine->check_rows(job);
      engine->checked_ = true;
    }
    return engine;
  }

  const Corpus& corpus() const { return corpus_; }
  Algorithm algorithm() const override { return Algorithm::brute; }
  const Space* space() const override { return &corpus_.space; }

  std::size_t bytes() const override {
    const Cascade* planned = cascade_.peek();
    return corpus_.data.bytes() + (planned == nullptr ? 0 : planned->front()->profile().bytes);
  }

  void search(Batch& batch) const override {
    // A self-search would blame a bad row on the queries.
    if (batch.queries == nullptr) check_rows(batch.job);
    TileLoop(*this, batch.queries == nullptr ? corpus_.data : *batch.queries, batch, checked_)
        .run(cascade({}, batch.job));
  }

  void measure(const Probe& probe, std::span<const Id> positions, double* distances,
               std::vector<double>& scratch) const override {
    const auto& [space, data] = corpus_;
    const std::size_t ahead = std::clamp<std::size_t>(1024 / columns(), 1, 16);
    for (const Id row : positions.first(std::min(ahead, positions.size()))) data.prefetch(row);
    if (data.element == Element::float64 && data.is_contiguous() && !space.traits().prepares) {
      for (std::size_t i = 0; i < positions.size(); ++i) {
        if (i + ahead < positions.size() && columns() < 512) data.prefetch(positions[i + ahead]);
        const double* row = static_cast<const double*>(data.values) + positions[i] * columns();
        space.measure().distances(probe.row, row, 1, distances + i);
      }
      return;
    }
    const auto fetch = [&](std::size_t i, double* row) {
      if (i + ahead < positions.size()) corpus_.data.prefetch(positions[i + ahead]);
      corpus_.space.reload(corpus_.data, positions[i], 1, row);
    };
    space.measure(probe.row, positions.size(), fetch, distances, scratch);
  }

  Rows rows(Job& job, const Selection& chosen = {}) const override {
    check_rows(job);
    return chosen ? copy_rows(corpus_.data, job, chosen) : corpus_.data;
  }

  Buffer<bool> contenders(const Batch& batch) const override {
    const bool pays = batch.goal.kind == Goal::Kind::nearest && batch.count >= 32 &&
                      size() >= 2048 && !corpus_.data.is_sparse();
    if (!pays) return {};
    // One more, as a self-search leaves a copy out.
    return without_surplus_copies(corpus_.data, batch.goal.allowed, batch.goal.k + 1, batch.count,
                                  batch.job);
  }

  /// Copying and encoding a row costs about as much as screening it for a hundred queries, or for
  /// ten that come alone.
  bool subset_pays(std::size_t kept, const Batch& batch) const override {
    return static_cast<double>(size() - kept) * static_cast<double>(batch.count + 10) >
           150 * static_cast<double>(kept);
  }

  std::shared_ptr<const Engine> rebuilt(const Rows& data, Workload expect,
                                        Job& job) const override {
    return build(corpus_.space, data, false, expect, planner_, job);
  }

 private:
  const Cascade& cascade(Workload expect, Job& job) const {
    return cascade_.get([&] {
      Cascade screens = planner_ == nullptr ? Cascade{} : planner_(*this, expect, job);
      if (corpus_.space.traits().has_floors) {
        screens.push_back(std::make_shared<DirectScreen>(corpus_, DirectScreen::Keys::floors));
      }
      screens.push_back(std::make_shared<DirectScreen>(corpus_));
      return screens;
    });
  }

  void check_rows(Job& job) const {
    if (checked_) return;
    job.for_ranges(size(), corpus_.read_cost(), [&](Range part) {
      RowReader reader(corpus_.space);
      reader.for_runs(part, [&](Range run) { reader.rows(corpus_.data, run); });
    });
  }

  Corpus corpus_;
  Planner planner_;
  bool checked_ = true;
  Once<Cascade> cascade_;
};

}  // namespace nearmost::detail
