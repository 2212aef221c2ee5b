// What the tile loop asks of a way to rule rows out.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "nearmost/detail/core/basics.hpp"
#include "nearmost/detail/result/result_set.hpp"

namespace nearmost::detail {

/// One thread's use of a screen, on one block of queries at a time.
class FilterWorker {
 public:
  FilterWorker() = default;
  FilterWorker(const FilterWorker&) = delete;
  FilterWorker& operator=(const FilterWorker&) = delete;
  virtual ~FilterWorker() = default;

  /// Reads and checks the query with each probe's number, and fills in the rest of the probe but
  /// `own`.
  virtual void aim(const Rows& queries, std::span<PreparedQuery> probes) = 0;
  /// Offers each probe's collector every row of the tile whose key may pass its cutoff. A null
  /// collector wants no more. A tile begins at a multiple of the screen's `row_step`.
  virtual void scan_tile(Range tile, std::span<ResultSet* const> results) = 0;
};

/// Immutable, and shared by threads.
class Filter {
 public:
  /// Costs are rough nanoseconds. They steer choices, which rest on counts and never on a clock.
  struct Profile {
    std::size_t row_step = 1;
    std::size_t first_tile = 0;       ///< rows; tiles then double, so that early cutoffs can fall
    std::size_t largest_tile = 0;     ///< rows; a multiple of `row_step`, as is the first
    std::size_t largest_block = 256;  ///< queries
    double pair_cost = 0;
    double row_cost = 0;      ///< to make a row ready, once for each block of queries
    double measure_cost = 0;  ///< to measure one survivor
    std::size_t bytes = 0;    ///< held for as long as the screen is

    /// Whether it holds every row in its own form, and so has read and checked them all.
    bool is_kept() const { return bytes > 0; }
  };

  using SieveMaker = std::function<std::unique_ptr<FilterWorker>()>;

  Filter() = default;
  Filter(const Filter&) = delete;
  Filter& operator=(const Filter&) = delete;
  virtual ~Filter() = default;

  const Profile& profile() const { return profile_; }

  /// Called on the searching thread before a pass with this many queries. Each thread of the pass
  /// then calls the result.
  virtual SieveMaker workers(std::size_t queries) const = 0;

  /// For one query and one row, in a pass with this many queries.
  double cost(std::size_t queries) const {
    const auto block = static_cast<double>(std::min(queries, profile_.largest_block));
    return profile_.pair_cost + profile_.row_cost / block;
  }

 protected:
  Profile profile_;
};

/// From the quickest to the finest. A query whose survivors pile up moves on to a later one.
using Cascade = std::vector<std::shared_ptr<const Filter>>;

}  // namespace nearmost::detail
