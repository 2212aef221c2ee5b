// One public search from start to finish: its checks and its result.
#pragma once

#include "nearmost/detail/query/subset.hpp"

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
      params_.allowed = {reinterpret_cast<const std::uint8_t*>(options.allowed.data())};
    }
    params_.traversal = options.traversal;
    params_.groups = {options.match, options.query_groups};
    check();
  }

  void knn(double* distances, std::int64_t* indices) {
    KnnWriter writer(params_.k, index_.no_row(), distances, indices);
    run(params_, writer);
    name_rows({indices, count_ * params_.k});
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
    RadiusNeighbors result = rows_within_radius();
    name_rows(result.indices);
    return result;
  }

  Pairs pairs() {
    const RadiusNeighbors later_rows = rows_within_radius();
    Pairs result{later_rows.distances, Buffer<std::int64_t>(2 * later_rows.indices.size())};
    job_.for_ranges(
        count_, cost::copy_row(2 * result.indices.size() / (count_ + 1)), [&](Range part) {
          for (std::size_t row = part.begin; row < part.end; ++row) {
            const auto end = static_cast<std::size_t>(later_rows.offsets[row + 1]);
            for (auto at = static_cast<std::size_t>(later_rows.offsets[row]); at < end; ++at) {
              result.indices[2 * at] = static_cast<std::int64_t>(row);
              result.indices[2 * at + 1] = later_rows.indices[at];
            }
          }
        });
    name_rows(result.indices);
    return result;
  }

 private:
  void name_rows(std::span<std::int64_t> rows) {
    if (!index_.has_ids()) return;
    job_.for_ranges(rows.size(), cost::copy_row(1),
                    [&](Range part) { index_.name_rows(rows.subspan(part.begin, part.size())); });
  }

  RadiusNeighbors rows_within_radius() {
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

  void check_groups() const {
    const auto& [match, of_query, rows] = params_.groups;
    if (match == Match::any && !of_query.empty())
      throw_invalid("query_groups needs a match, same or other");
    if (match == Match::any) return;
    if (!index_.has_groups()) throw_invalid("match needs an index that was built with groups");
    if (queries_ == nullptr && !of_query.empty())
      throw_invalid("a search without queries takes no query_groups");
    if (queries_ != nullptr && of_query.empty() && count_ > 0)
      throw_invalid("match needs query_groups, with the group of each query");
    if (queries_ != nullptr && of_query.size() != count_) {
      throw_invalid("query_groups has ", of_query.size(), " values, but there are ", count_,
                    " queries");
    }
  }

  void check() const {
    if (queries_ != nullptr && !params_.is_box) check_queries(*queries_, index_.columns());
    check_groups();
    if (params_.allowed && options_.allowed.size() != index_.size()) {
      throw_invalid("allowed has ", options_.allowed.size(), " values, but the data has ",
                    index_.size(), " rows");
    }
    const char* name = params_.kind == SearchParams::Kind::knn ? "max_distance" : "radius";
    if (params_.limits.size() != 1 && params_.limits.size() != count_) {
      throw_invalid(name, " has ", params_.limits.size(), " values, but there are ", count_,
                    " queries");
    }
    for (const double limit : params_.limits) {
      // An index that omits a query does not read its limit, and checks the others itself.
      if (limit >= 0 || (std::isnan(limit) && index_.omits_nan())) continue;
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
    search_wanted_rows(index_, batch);
    if (options_.stats != nullptr) *options_.stats += batch.stats;
  }

  void report_done() const {
    if (options_.progress) options_.progress(count_, count_);
  }

  const IndexImpl& index_;
  const Rows* queries_;
  std::size_t count_;
  SearchParams params_;
  const SearchOptions& options_;
  Job job_;
};

/// Answers a plain k-NN search of one dense query without a job or a driver, if the index can.
/// Anything unusual, and so anything that could be wrong, is left to Search.
inline bool try_one_query(const IndexImpl& index, const Rows* query, const SearchParams& params,
                          const SearchOptions& options, double* distances, std::int64_t* indices) {
  if (query == nullptr || query->rows != 1 || query->columns != index.columns() ||
      query->is_sparse() || params.k > cost::max_small_k || !(params.limit(0) >= 0) ||
      !options.allowed.empty() || options.traversal != Traversal::depth_first ||
      options.threads < 0 || params.limits.size() != 1 || options.match != Match::any ||
      !options.query_groups.empty()) {
    return false;
  }
  const StandardFloatMode mode;
  Neighbor found[cost::max_small_k];
  Stats unused;
  const auto count =
      index.search_one(*query, params, found, options.stats == nullptr ? unused : *options.stats);
  if (!count) return false;
  ArenaChunk chunk;
  KnnWriter(params.k, index.no_row(), distances, indices)
      .write({0, {found, *count}, *count}, chunk);
  index.name_rows({indices, *count});
  if (options.progress) options.progress(1, 1);
  return true;
}

}  // namespace nearmost::detail
