// The searches that every index offers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include "nearmost/detail/query/search.hpp"
#include "nearmost/options.hpp"
#include "nearmost/points.hpp"
#include "nearmost/results.hpp"

namespace nearmost {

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

/// Immutable and cheap to copy; any number of threads may search it. Bad input throws
/// std::invalid_argument, and a result that cannot fit throws OutOfMemory.
class Searchable {
 public:
  explicit Searchable(std::shared_ptr<const detail::IndexImpl> impl) : impl_(std::move(impl)) {}

  std::size_t size() const { return impl_->size(); }
  std::size_t columns() const { return impl_->columns(); }
  /// The one in use, which is `brute` where a tree cannot bound the metric.
  Algorithm algorithm() const { return impl_->algorithm(); }
  std::size_t bytes() const { return impl_->bytes(); }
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
             const SearchOptions& options = {}) const {
    check_k(queries, k);
    const SearchParams params{.k = k, .limits = {&options.max_distance, 1}};
    detail::Search(*impl_, queries.rows(), params, options).nearest(distances, indices);
  }

  /// The rows at or within the radius of each query.
  RadiusNeighbors query_radius(const Queries& queries, const Radius& radius,
                               const SearchOptions& options = {}) const {
    const SearchParams params{.kind = SearchParams::Kind::within,
                              .limits = radius.values(),
                              .order = options.distances ? options.order : Order::by_row,
                              .distances = options.distances};
    return detail::Search(*impl_, queries.rows(), params, options).within();
  }

  Buffer<std::int64_t> count_radius(const Queries& queries, const Radius& radius,
                                    const SearchOptions& options = {}) const {
    const SearchParams params{.kind = SearchParams::Kind::count, .limits = radius.values()};
    return detail::Search(*impl_, queries.rows(), params, options).counts();
  }

  /// Each pair of allowed rows at or within the radius of each other, once.
  Pairs query_pairs(double radius, const SearchOptions& options = {}) const {
    const SearchParams params{.kind = SearchParams::Kind::within,
                              .limits = {&radius, 1},
                              .pairs = true,
                              .order = Order::by_row,
                              .distances = options.distances};
    return detail::Search(*impl_, nullptr, params, options).pairs();
  }

  /// Refuses a bad k, or a result that cannot fit in memory. Returns the number of queries.
  std::size_t check_query(const Queries& queries, std::size_t k) const {
    check_k(queries, k);
    const std::size_t count = queries.rows() == nullptr ? size() : queries.rows()->rows;
    detail::require_memory(16 * static_cast<double>(count) * static_cast<double>(k), "the result",
                           "use a smaller k or fewer queries at a time");
    return count;
  }

 private:
  using SearchParams = detail::SearchParams;

  void check_k(const Queries& queries, std::size_t k) const {
    if (k == 0) detail::throw_invalid("k must be at least 1, but is 0");
    if (queries.rows() == nullptr && k == size()) {
      detail::throw_invalid(
          "k is ", k, ", but each of the ", size(), " rows has only ", size() - 1,
          " others; use a smaller k, or pass the data as queries to include each row");
    }
    if (k > size()) {
      detail::throw_invalid("k is ", k, ", but the data has only ", size(),
                            " rows; use a smaller k");
    }
  }

  std::shared_ptr<const detail::IndexImpl> impl_;
};

}  // namespace nearmost
