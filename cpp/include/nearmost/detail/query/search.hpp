// One public search from start to finish: its checks, its subset of rows, and its sink.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <vector>

#include "nearmost/detail/query/index_impl.hpp"

namespace nearmost::detail {

class Search {
 public:
  /// `queries` is null to search each row without itself.
  Search(const IndexImpl& impl, const Rows* queries, SearchParams params,
         const SearchOptions& options)
      : impl_(impl),
        queries_(queries),
        count_(queries == nullptr ? impl.size() : queries->rows),
        params_(params),
        options_(options),
        job_(options.threads, &options.progress, count_) {
    if (!options.allowed.empty()) params_.allowed = options.allowed.data();
    check();
  }

  void nearest(double* distances, std::int64_t* indices) {
    KnnWriter writer(params_.k, impl_.size(), distances, indices);
    run(params_, writer);
    finish();
  }

  Buffer<std::int64_t> counts() {
    Buffer<std::int64_t> counts(count_);
    CountWriter writer(counts.data());
    run(params_, writer);
    finish();
    return counts;
  }

  RadiusNeighbors within() {
    RadiusNeighbors result;
    try {
      BufferingWriter writer(count_, params_, job_);
      run(params_, writer);
      result = writer.gather(params_, job_);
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
    if (queries_ != nullptr) check_queries(*queries_, impl_.columns());
    if (params_.allowed != nullptr && options_.allowed.size() != impl_.size()) {
      throw_invalid("allowed has ", options_.allowed.size(), " values, but the data has ",
                    impl_.size(), " rows");
    }
    const char* name = params_.kind == SearchParams::Kind::nearest ? "max_distance" : "radius";
    if (params_.limits.size() != 1 && params_.limits.size() != count_) {
      throw_invalid("radius has ", params_.limits.size(), " values, but there are ", count_,
                    " queries");
    }
    for (const double limit : params_.limits) {
      if (limit >= 0) continue;
      if (std::isnan(limit)) throw_invalid(name, " must not be NaN");
      if (impl_.space() != nullptr && impl_.space()->traits().min_distance == 0) {
        throw_invalid(name, " must not be negative with this metric, but is ", limit);
      }
    }
  }

  /// Slower, but holds each answer once, and refuses a result before it fills any of it.
  RadiusNeighbors count_then_fill() {
    Buffer<std::int64_t> offsets(count_ + 1);
    SizingWriter counter({offsets.data() + 1, count_}, params_);
    SearchParams counting = params_;
    counting.kind = SearchParams::Kind::count;
    job_.reset_progress();
    run(counting, counter);
    RadiusWriter writer(offsets, params_);
    RadiusNeighbors result = writer.result();
    // Untouched pages would count as available while the search takes memory of its own.
    job_.for_ranges(result.indices.size(), 0.5, [&](Range part) {
      for (std::size_t at = part.begin; at < part.end; at += 512) {
        result.indices[at] = 0;
        if (params_.distances) result.distances[at] = 0;
      }
    });
    job_.reset_progress();
    run(params_, writer);
    return result;
  }

  void run(const SearchParams& params, ResultWriter& writer) {
    if (count_ == 0) return;
    Batch batch{queries_, count_, params, options_.traversal, job_, writer};
    const Buffer<bool> contenders = impl_.contenders(batch);
    if (!contenders.empty()) batch.params.allowed = contenders.data();
    if (batch.params.allowed != nullptr && !params.pairs && subset_pays(batch)) {
      search_subset(batch);
    } else {
      impl_.search(batch);
    }
    if (options_.stats != nullptr) *options_.stats += batch.stats;
  }

  bool subset_pays(const Batch& batch) const {
    const auto* flags = reinterpret_cast<const std::uint8_t*>(batch.params.allowed);
    Id kept = 0;
    for (std::size_t row = 0; row < impl_.size(); ++row) kept += flags[row];
    return impl_.subset_pays(kept, batch);
  }

  void search_subset(Batch& batch) {
    kept_.clear();
    for (Id row = 0; row < impl_.size(); ++row) {
      if (batch.params.allowed[row]) kept_.push_back(row);
    }
    // An index cannot be empty, so one row stands in, and stays forbidden.
    if (kept_.empty()) {
      kept_.push_back(0);
    } else {
      batch.params.allowed = nullptr;
    }
    const Workload expect{count_, std::max<std::size_t>(params_.k, 1)};
    const auto subset = impl_.rebuilt(impl_.rows(job_, kept_), expect, job_);
    batch.writer.renumber(kept_.data());
    if (queries_ != nullptr) return subset->search(batch);
    const Rows queries = impl_.rows(job_);
    std::vector<Id> owns(count_, invalid_id);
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

  const IndexImpl& impl_;
  const Rows* queries_;
  std::size_t count_;
  SearchParams params_;
  const SearchOptions& options_;
  std::vector<Id> kept_;
  Job job_;
};

}  // namespace nearmost::detail
