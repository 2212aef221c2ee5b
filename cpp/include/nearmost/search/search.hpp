// One public search from start to finish: its checks, its subset of rows, and its sink.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <vector>

#include "nearmost/search/engine.hpp"

namespace nearmost::detail {

class Search {
 public:
  /// `queries` is null to search each row without itself.
  Search(const Engine& engine, const Rows* queries, Goal goal, const SearchOptions& options)
      : engine_(engine),
        queries_(queries),
        count_(queries == nullptr ? engine.size() : queries->rows),
        goal_(goal),
        options_(options),
        job_(options.threads, &options.progress, count_) {
    if (!options.allowed.empty()) goal_.allowed = options.allowed.data();
    check();
  }

  void nearest(double* distances, std::int64_t* indices) {
    NearestSink sink(goal_.k, engine_.size(), distances, indices);
    run(goal_, sink);
    finish();
  }

  Buffer<std::int64_t> counts() {
    Buffer<std::int64_t> counts(count_);
    CountSink sink(counts.data());
    run(goal_, sink);
    finish();
    return counts;
  }

  RadiusNeighbors within() {
    RadiusNeighbors result;
    try {
      HoldingSink sink(count_, goal_, job_);
      run(goal_, sink);
      result = sink.gather(goal_, job_);
    } catch (const std::bad_alloc&) {
      result = count_then_fill();
    }
    finish();
    return result;
  }

  Pairs pairs() {
    const RadiusNeighbors later = within();
    Pairs result{later.distances, Buffer<std::int64_t>(2 * later.indices.size())};
    const double each = static_cast<double>(later.indices.size()) / static_cast<double>(count_);
    job_.for_ranges(count_, 5 + 2 * each, [&](Range part) {
      for (std::size_t row = part.begin; row < part.end; ++row) {
        for (auto at = static_cast<std::size_t>(later.offsets[row]);
             at < static_cast<std::size_t>(later.offsets[row + 1]); ++at) {
          result.indices[2 * at] = static_cast<std::int64_t>(row);
          result.indices[2 * at + 1] = later.indices[at];
        }
      }
    });
    return result;
  }

 private:
  void check() const {
    if (queries_ != nullptr) check_queries(*queries_, engine_.columns());
    if (goal_.allowed != nullptr && options_.allowed.size() != engine_.size()) {
      refuse("allowed has ", options_.allowed.size(), " values, but the data has ", engine_.size(),
             " rows");
    }
    const char* name = goal_.kind == Goal::Kind::nearest ? "max_distance" : "radius";
    if (goal_.limits.size() != 1 && goal_.limits.size() != count_) {
      refuse("radius has ", goal_.limits.size(), " values, but there are ", count_, " queries");
    }
    for (const double limit : goal_.limits) {
      if (limit >= 0) continue;
      if (std::isnan(limit)) refuse(name, " must not be NaN");
      if (engine_.space() != nullptr && engine_.space()->traits().least == 0) {
        refuse(name, " must not be negative with this metric, but is ", limit);
      }
    }
  }

  /// Slower, but holds each answer once, and refuses a result before it fills any of it.
  RadiusNeighbors count_then_fill() {
    Buffer<std::int64_t> offsets(count_ + 1);
    SizingSink counter({offsets.data() + 1, count_}, goal_);
    Goal counting = goal_;
    counting.kind = Goal::Kind::count;
    job_.restart();
    run(counting, counter);
    RadiusSink sink(offsets, goal_);
    RadiusNeighbors result = sink.result();
    // Untouched pages would count as available while the search takes memory of its own.
    job_.for_ranges(result.indices.size(), 0.5, [&](Range part) {
      for (std::size_t at = part.begin; at < part.end; at += 512) {
        result.indices[at] = 0;
        if (goal_.distances) result.distances[at] = 0;
      }
    });
    job_.restart();
    run(goal_, sink);
    return result;
  }

  void run(const Goal& goal, Sink& sink) {
    if (count_ == 0) return;
    Batch batch{queries_, count_, goal, options_.traversal, job_, sink};
    const Buffer<bool> contenders = engine_.contenders(batch);
    if (!contenders.empty()) batch.goal.allowed = contenders.data();
    if (batch.goal.allowed != nullptr && !goal.pairs && subset_pays(batch)) {
      search_subset(batch);
    } else {
      engine_.search(batch);
    }
    if (options_.stats != nullptr) *options_.stats += batch.stats;
  }

  bool subset_pays(const Batch& batch) const {
    const auto* flags = reinterpret_cast<const std::uint8_t*>(batch.goal.allowed);
    Id kept = 0;
    for (std::size_t row = 0; row < engine_.size(); ++row) kept += flags[row];
    return engine_.subset_pays(kept, batch);
  }

  void search_subset(Batch& batch) {
    kept_.clear();
    for (Id row = 0; row < engine_.size(); ++row) {
      if (batch.goal.allowed[row]) kept_.push_back(row);
    }
    // An index cannot be empty, so one row stands in, and stays forbidden.
    if (kept_.empty()) {
      kept_.push_back(0);
    } else {
      batch.goal.allowed = nullptr;
    }
    const Workload expect{count_, std::max<std::size_t>(goal_.k, 1)};
    const auto subset = engine_.rebuilt(engine_.rows(job_, kept_), expect, job_);
    batch.sink.renumber(kept_.data());
    if (queries_ != nullptr) return subset->search(batch);
    const Rows queries = engine_.rows(job_);
    std::vector<Id> owns(count_, nobody);
    for (Id position = 0; position < kept_.size(); ++position) {
      owns[kept_[subset->row_at(position)]] = position;
    }
    batch.queries = &queries;
    batch.owns = owns.data();
    subset->search(batch);
  }

  void finish() const {
    if (options_.progress) options_.progress(count_, count_);
  }

  const Engine& engine_;
  const Rows* queries_;
  std::size_t count_;
  Goal goal_;
  const SearchOptions& options_;
  std::vector<Id> kept_;
  Job job_;
};

}  // namespace nearmost::detail
