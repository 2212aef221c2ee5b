// A filter rules most rows of a scan out with a cheap lower bound, so that few need refining.
#pragma once

#include "nearmost/detail/result/result_set.hpp"

namespace nearmost::detail {

/// One thread's use of a filter, on one block of queries at a time.
class FilterWorker : public Interface {
 public:
  /// Reads and checks the rows of `source` that the queries' numbers name, and fills in the rest of
  /// each query, apart from its excluded row.
  virtual void prepare(const Rows& source, std::span<PreparedQuery> queries, Job& job) = 0;

  /// Pushes to each query's result set every row of the tile that may pass its threshold. A null
  /// result set wants nothing. A tile begins at a multiple of the filter's `row_step`, and tiles
  /// ascend until the next prepare(), except that a query whose guess failed sees them all again.
  virtual void scan_tile(Range tile, std::span<ResultSet* const> results) = 0;
};

/// A filter is immutable, and threads share it.
class Filter : public Interface {
 public:
  /// How the filter wants to be driven, and what it costs in nanoseconds (see cost_model.hpp).
  struct Profile {
    Plan plan = Plan::direct;
    std::size_t row_step = 1;
    std::size_t first_tile = 0;   ///< in rows; tiles then double, so that thresholds can fall early
    std::size_t max_tile = 0;     ///< a multiple of `row_step`, as the first tile is
    std::size_t max_block = 256;  ///< in queries
    std::size_t max_parts = SIZE_MAX;  ///< that threads may divide the rows into
    double pair_cost = 0;              ///< to compare one query with one row
    double row_cost = 0;    ///< to convert a row, which is done for each block of queries
    std::size_t bytes = 0;  ///< of the rows in the filter's own form, if it stores them
  };

  const Profile& profile() const { return profile_; }
  /// Whether it holds the rows in a form of its own. If so, it has read and checked them all.
  bool stores_rows() const { return profile_.bytes > 0; }

  /// The cost of one pair, in a pass with this many queries.
  double cost(std::size_t queries) const {
    const auto block = static_cast<double>(std::min(queries, profile_.max_block));
    return profile_.pair_cost + profile_.row_cost / block;
  }

  /// A worker for blocks of up to this many queries.
  virtual std::unique_ptr<FilterWorker> worker(std::size_t max_queries) const = 0;

 protected:
  Profile profile_;
};

/// Filters from the quickest to the tightest. A query for which one of them passes too many rows
/// moves on to a later one. The last one never gives up on a query.
using Cascade = std::vector<std::shared_ptr<const Filter>>;

}  // namespace nearmost::detail
