// An index that rows can be added to and removed from.
#pragma once

#include "nearmost/detail/platform/push_macros.hpp"

#include "nearmost/searchable.hpp"

namespace nearmost {

namespace detail {
class DynamicState;
}

struct AddOptions {
  /// One for each row, from 0 to 2^63 - 2, and unique among the live rows. If it is empty, the ids
  /// count up from above every id that the index has held.
  std::span<const std::int64_t> ids = {};
  std::span<const std::int64_t> groups = {};  ///< for every row of an index, or for none
  Progress progress = {};  ///< can cancel by throwing, but must not change the index
};

/// Every search returns the bits that an Index of the live rows, in the order added, would, with
/// ids in place of row numbers. `allowed` and a self-search follow the order of ids(). An empty
/// slot holds `no_id`, and k may exceed the live rows.
///
/// Any number of threads may search it and change it. A search sees it as it was before a change or
/// after it, and a change that throws leaves it as it was. It copies its rows, which must be dense.
class DynamicIndex {
 public:
  /// Starts empty. A metric that would estimate its parameters must then be given them.
  explicit DynamicIndex(std::size_t columns, const Options& options = {});
  /// Starts with these rows. The metric's estimated parameters come from them, and never change.
  explicit DynamicIndex(const Points& points, const Options& options = {},
                        std::span<const std::int64_t> ids = {});
  explicit DynamicIndex(std::shared_ptr<detail::DynamicState> state) : state_(std::move(state)) {}
  DynamicIndex(DynamicIndex&&) noexcept = default;
  DynamicIndex& operator=(DynamicIndex&&) noexcept = default;

  /// Returns the first row's id. Unless ids are given, the other rows have those that follow it.
  std::int64_t add(const Points& points, const AddOptions& options = {});
  void remove(std::span<const std::int64_t> ids, const Progress& progress = {});
  void remove(std::int64_t id) { remove({&id, 1}); }

  std::size_t size() const;
  std::size_t columns() const;
  std::size_t bytes() const;
  bool contains(std::int64_t id) const;
  /// Of the live rows, in the order added.
  Buffer<std::int64_t> ids() const;
  /// The rows with these ids, row-major.
  Buffer<double> rows(std::span<const std::int64_t> ids) const;
  detail::DynamicState& state() const { return *state_; }

  Neighbors query(const Queries& queries, std::size_t k, const SearchOptions& options = {}) const {
    return snapshot(queries, options).query(queries, k, options);
  }

  void query(const Queries& queries, std::size_t k, double* distances, std::int64_t* ids,
             const SearchOptions& options = {}) const {
    snapshot(queries, options).query(queries, k, distances, ids, options);
  }

  RadiusNeighbors query_radius(const Queries& queries, const Radius& radius,
                               const SearchOptions& options = {}) const {
    return snapshot(queries, options).query_radius(queries, radius, options);
  }

  Buffer<std::int64_t> count_radius(const Queries& queries, const Radius& radius,
                                    const SearchOptions& options = {}) const {
    return snapshot(queries, options).count_radius(queries, radius, options);
  }

  /// In each pair, the row that was added first comes first.
  Pairs query_pairs(double radius, const SearchOptions& options = {}) const {
    return snapshot(self, options).query_pairs(radius, options);
  }

  BoxRows query_box(const Points& low, const Points& high,
                    const SearchOptions& options = {}) const {
    return snapshot(low, options).query_box(low, high, options);
  }

 private:
  Searchable snapshot(const Queries& queries, const SearchOptions& options) const;

  std::shared_ptr<detail::DynamicState> state_;
};

}  // namespace nearmost

#ifndef NEARMOST_COMPILED
#include "nearmost/detail/api/dynamic_index.hpp"
#endif

#include "nearmost/detail/platform/pop_macros.hpp"
