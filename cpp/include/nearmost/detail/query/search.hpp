// One public search from start to finish: its checks, its subset of the rows, and its result.
#pragma once

#include "nearmost/detail/query/index_impl.hpp"

namespace nearmost::detail {

class Search {
 public:
  /// `queries` is null to search each row without itself.
  Search(const IndexImpl& index, const Rows* queries, const SearchParams& params,
         const SearchOptions& options)
      : index_(index),
        queries_(queries),
        count_(queries == nullptr ? index.size() : queries->rows),
        params_(params),
        options_(options),
        job_(options.threads, &options.progress, count_) {
    // The mask is read as bytes, because NumPy counts any nonzero byte as true.
    if (!options.allowed.empty()) {
      params_.allowed = reinterpret_cast<const std::uint8_t*>(options.allowed.data());
    }
    params_.traversal = options.traversal;
    check();
  }

  void knn(double* distances, std::int64_t* indices) {
    KnnWriter writer(params_.k, index_.size(), distances, indices);
    run(params_, writer);
    report_done();
  }

  Buffer<std::int64_t> counts() {
    Buffer<std::int64_t> counts(count_);
    CountWriter writer(counts);
    run(params_, writer);
    report_done();
    return counts;
  }

  RadiusNeighbors radius() {
    RadiusNeighbors result;
    try {
      BufferingWriter writer(count_, params_, job_);
      run(params_, writer);
      result = writer.result();
    } catch (const std::bad_alloc&) {
      result = count_then_fill();
    }
    report_done();
    return result;
  }

  Pairs pairs() {
    const RadiusNeighbors later_rows = radius();
    Pairs result{later_rows.distances, Buffer<std::int64_t>(2 * later_rows.indices.size())};
    job_.for_ranges(count_, cost::copy_row(2 * result.indices.size() / count_), [&](Range part) {
      for (std::size_t row = part.begin; row < part.end; ++row) {
        const auto end = static_cast<std::size_t>(later_rows.offsets[row + 1]);
        for (auto at = static_cast<std::size_t>(later_rows.offsets[row]); at < end; ++at) {
          result.indices[2 * at] = static_cast<std::int64_t>(row);
          result.indices[2 * at + 1] = later_rows.indices[at];
        }
      }
    });
    return result;
  }

 private:
  void check() const {
    if (queries_ != nullptr) check_queries(*queries_, index_.columns());
    if (params_.allowed != nullptr && options_.allowed.size() != index_.size()) {
      throw_invalid("allowed has ", options_.allowed.size(), " values, but the data has ",
                    index_.size(), " rows");
    }
    if (params_.limits.size() != 1 && params_.limits.size() != count_) {
      throw_invalid("radius has ", params_.limits.size(), " values, but there are ", count_,
                    " queries");
    }
    const char* name = params_.kind == SearchParams::Kind::knn ? "max_distance" : "radius";
    for (const double limit : params_.limits) {
      if (limit >= 0) continue;
      if (std::isnan(limit)) throw_invalid(name, " must not be NaN");
      if (index_.space() != nullptr && index_.space()->traits().min_distance == 0) {
        throw_invalid(name, " must not be negative with this metric, but is ", limit);
      }
    }
  }

  /// Counts the neighbours in one search and lists them in a second. That needs half the memory of
  /// buffering them, and refuses a result that cannot fit before any of it is filled.
  RadiusNeighbors count_then_fill() {
    Buffer<std::int64_t> counts(count_ + 1);
    CountWriter counter({counts.data() + 1, count_}, bytes_per_neighbor(params_));
    SearchParams counting = params_;
    counting.kind = SearchParams::Kind::count;
    run(counting, counter);
    RadiusWriter writer(counts, params_);
    RadiusNeighbors result = writer.result();
    // Touch each page now, or the search's own memory checks would count these pages as free.
    job_.for_ranges(result.indices.size(), cost::copy_row.per_unit, [&](Range part) {
      for (std::size_t at = part.begin; at < part.end; at += 512) {
        result.indices[at] = 0;
        if (params_.distances) result.distances[at] = 0;
      }
    });
    run(params_, writer);
    return result;
  }

  void run(const SearchParams& params, ResultWriter& writer) {
    if (count_ == 0) return;
    job_.reset_progress();
    Batch batch{queries_, count_, params, job_, writer};
    const Buffer<std::uint8_t> thinned = index_.without_repeats(batch);
    if (!thinned.empty()) batch.params.allowed = thinned.data();
    const std::uint8_t* mask = batch.params.allowed;
    if (mask != nullptr && !params.pairs && index_.subset_pays(estimate_allowed(mask), batch)) {
      search_subset(batch);
    } else {
      index_.search(batch);
    }
    if (options_.stats != nullptr) *options_.stats += batch.stats;
  }

  /// Samples the mask until it has met a few allowed rows, so that a call with one query does not
  /// read it all. Only a mask that allows very few is counted in full.
  double estimate_allowed(const std::uint8_t* mask) const {
    const std::size_t rows = index_.size();
    const std::size_t enough = std::min<std::size_t>(8 + 4 * count_, 256);
    std::uint32_t fraction = 0;  // a Weyl sequence, which spreads evenly however early it stops
    for (std::size_t tried = 1, found = 0; tried <= rows / 16; ++tried) {
      fraction += 0x9E3779B9;
      found += mask[fraction * rows >> 32U] != 0 ? 1U : 0U;
      if (found == enough) return static_cast<double>(rows * found) / static_cast<double>(tried);
    }
    return static_cast<double>(rows) - static_cast<double>(std::count(mask, mask + rows, 0));
  }

  /// Builds an index of only the allowed rows, and searches that.
  void search_subset(Batch& batch) {
    subset_rows_.clear();
    for (Id row = 0; row < index_.size(); ++row) {
      if (batch.params.allows(row)) subset_rows_.push_back(row);
    }
    // An index cannot be empty, so if no row is allowed, row 0 stands in and stays forbidden.
    if (subset_rows_.empty()) {
      subset_rows_.push_back(0);
    } else {
      batch.params.allowed = nullptr;
    }
    const Workload expect{count_, std::max<std::size_t>(params_.k, 1)};
    const auto subset = index_.rebuilt(index_.rows(job_, subset_rows_), expect, job_);
    batch.writer.renumber(subset_rows_.data());
    if (queries_ != nullptr) return subset->search(batch);

    const Rows queries = index_.rows(job_);
    std::vector<Id> excluded(count_, invalid_id);
    for (Id position = 0; position < subset->size(); ++position) {
      excluded[subset_rows_[subset->row_at(position)]] = position;
    }
    batch.queries = &queries;
    batch.excluded_ids = excluded.data();
    subset->search(batch);
  }

  void report_done() const {
    if (options_.progress) options_.progress(count_, count_);
  }

  const IndexImpl& index_;
  const Rows* queries_;
  std::size_t count_;
  SearchParams params_;
  const SearchOptions& options_;
  std::vector<Id> subset_rows_;  // a writer may read these until the search ends
  Job job_;
};

/// Answers a plain k-NN search of one dense query without a job or a driver, if the index can.
/// Anything unusual, and so anything that could be wrong, is left to Search.
inline bool try_one_query(const IndexImpl& index, const Rows* query, const SearchParams& params,
                          const SearchOptions& options, double* distances, std::int64_t* indices) {
  if (query == nullptr || query->rows != 1 || query->columns != index.columns() ||
      query->is_sparse() || params.k > cost::max_small_k || !(params.limit(0) >= 0) ||
      !options.allowed.empty() || options.traversal != Traversal::depth_first ||
      options.threads < 0) {
    return false;
  }
  const StandardFloatMode mode;
  Neighbor found[cost::max_small_k];
  Stats unused;
  const auto count =
      index.search_one(*query, params, found, options.stats == nullptr ? unused : *options.stats);
  if (!count) return false;
  ArenaChunk chunk;
  KnnWriter(params.k, index.size(), distances, indices).write({0, {found, *count}, *count}, chunk);
  if (options.progress) options.progress(1, 1);
  return true;
}

}  // namespace nearmost::detail
