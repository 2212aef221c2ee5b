// The searches that every index offers.
#pragma once

#include "nearmost/detail/platform/push_macros.hpp"

#include "nearmost/options.hpp"
#include "nearmost/points.hpp"
#include "nearmost/results.hpp"

namespace nearmost {

namespace detail {
class IndexImpl;
}

/// The processors that this process may use: affinity, cgroup quota and OMP_NUM_THREADS.
NEARMOST_INLINE int default_threads();

/// One radius for all queries, or a view of one for each.
class Radius {
 public:
  Radius(double radius) : one_(radius), is_one_(true) {}
  template <std::convertible_to<std::span<const double>> Radii>
  Radius(const Radii& radii) : each_(radii) {}

  std::span<const double> values() const { return is_one_ ? std::span(&one_, 1) : each_; }

 private:
  double one_ = 0;
  bool is_one_ = false;
  std::span<const double> each_;
};

/// The base of every index. It is immutable and cheap to copy, and any number of threads may search
/// it. Bad input throws std::invalid_argument, and a result that cannot fit throws OutOfMemory.
class Searchable {
 public:
  explicit Searchable(std::shared_ptr<const detail::IndexImpl> impl) : impl_(std::move(impl)) {}

  std::size_t size() const;
  std::size_t columns() const;
  /// The one in use, which is `brute` where a tree cannot bound the metric.
  Algorithm algorithm() const;
  /// The memory that the index holds, without any data that it borrows.
  std::size_t bytes() const;
  const detail::IndexImpl& impl() const { return *impl_; }

  /// The k nearest rows of each query, ordered by distance and then by row.
  Neighbors query(const Queries& queries, std::size_t k, const SearchOptions& options = {}) const {
    const auto count = static_cast<Eigen::Index>(check_query(queries, k));
    Neighbors result;
    result.distances.resize(count, static_cast<Eigen::Index>(k));
    result.indices.resize(count, static_cast<Eigen::Index>(k));
    query(queries, k, result.distances.data(), result.indices.data(), options);
    return result;
  }

  /// The same, into the caller's row-major buffers of k values a query. One query on a KD-tree
  /// allocates nothing, once the calling thread has made one with this k.
  void query(const Queries& queries, std::size_t k, double* distances, std::int64_t* indices,
             const SearchOptions& options = {}) const;

  /// The rows at or within the radius of each query.
  RadiusNeighbors query_radius(const Queries& queries, const Radius& radius,
                               const SearchOptions& options = {}) const;

  /// How many rows query_radius() would give each query.
  Buffer<std::int64_t> count_radius(const Queries& queries, const Radius& radius,
                                    const SearchOptions& options = {}) const;

  /// Each pair of allowed rows at or within the radius of each other, once.
  Pairs query_pairs(double radius, const SearchOptions& options = {}) const;

  /// The rows inside each axis-aligned box, sides included. `low` and `high` have one corner a row,
  /// and may be infinite. Rows are compared as they were given, whatever the metric.
  BoxRows query_box(const Points& low, const Points& high, const SearchOptions& options = {}) const;

  /// Throws for a bad k, or for a result that cannot fit in memory. Returns the number of queries.
  std::size_t check_query(const Queries& queries, std::size_t k) const;

 private:
  void check_k(const Queries& queries, std::size_t k) const;

  std::shared_ptr<const detail::IndexImpl> impl_;
};

}  // namespace nearmost

#ifndef NEARMOST_COMPILED
#include "nearmost/detail/api/searchable.hpp"
#endif

#include "nearmost/detail/platform/pop_macros.hpp"
