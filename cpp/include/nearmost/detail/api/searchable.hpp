// The definitions behind searchable.hpp.
#pragma once

#include "nearmost/detail/query/box_search.hpp"
#include "nearmost/detail/query/search.hpp"
#include "nearmost/searchable.hpp"

namespace nearmost {

NEARMOST_INLINE int default_threads() { return detail::usable_processors(); }

NEARMOST_INLINE std::size_t Searchable::size() const { return impl_->size(); }
NEARMOST_INLINE std::size_t Searchable::columns() const { return impl_->columns(); }
NEARMOST_INLINE Algorithm Searchable::algorithm() const { return impl_->algorithm(); }
NEARMOST_INLINE std::size_t Searchable::bytes() const { return impl_->bytes(); }

NEARMOST_INLINE void Searchable::query(const Queries& queries, std::size_t k, double* distances,
                                       std::int64_t* indices, const SearchOptions& options) const {
  check_k(queries, k);
  const detail::SearchParams params{.k = k,
                                    .limits = options.max_distances.empty()
                                                  ? std::span(&options.max_distance, 1)
                                                  : options.max_distances};
  if (detail::try_one_query(*impl_, queries.rows(), params, options, distances, indices)) return;
  detail::Search(*impl_, queries.rows(), params, options).knn(distances, indices);
}

NEARMOST_INLINE RadiusNeighbors Searchable::query_radius(const Queries& queries,
                                                         const Radius& radius,
                                                         const SearchOptions& options) const {
  const detail::SearchParams params{.kind = detail::SearchParams::Kind::radius,
                                    .limits = radius.values(),
                                    .order = options.distances ? options.order : Order::by_row,
                                    .distances = options.distances};
  return detail::Search(*impl_, queries.rows(), params, options).radius();
}

NEARMOST_INLINE Buffer<std::int64_t> Searchable::count_radius(const Queries& queries,
                                                              const Radius& radius,
                                                              const SearchOptions& options) const {
  const detail::SearchParams params{.kind = detail::SearchParams::Kind::count,
                                    .limits = radius.values()};
  return detail::Search(*impl_, queries.rows(), params, options).counts();
}

NEARMOST_INLINE Pairs Searchable::query_pairs(double radius, const SearchOptions& options) const {
  const detail::SearchParams params{.kind = detail::SearchParams::Kind::radius,
                                    .limits = {&radius, 1},
                                    .pairs = true,
                                    .order = Order::by_row,
                                    .distances = options.distances};
  return detail::Search(*impl_, nullptr, params, options).pairs();
}

NEARMOST_INLINE BoxRows Searchable::query_box(const Points& low, const Points& high,
                                              const SearchOptions& options) const {
  const Rows boxes = detail::boxes_of(low, high, *impl_);
  const double zero = 0;
  const detail::SearchParams params{.kind = detail::SearchParams::Kind::radius,
                                    .limits = {&zero, 1},
                                    .order = Order::by_row,
                                    .distances = false,
                                    .is_box = true};
  const RadiusNeighbors found = detail::Search(*impl_, &boxes, params, options).radius();
  return {found.offsets, found.indices};
}

NEARMOST_INLINE std::size_t Searchable::check_query(const Queries& queries, std::size_t k) const {
  check_k(queries, k);
  const std::size_t count = queries.rows() == nullptr ? size() : queries.rows()->rows;
  detail::require_memory(16 * static_cast<double>(count) * static_cast<double>(k), "the result",
                         "use a smaller k or fewer queries at a time");
  return count;
}

NEARMOST_INLINE void Searchable::check_k(const Queries& queries, std::size_t k) const {
  using detail::throw_invalid;
  if (k == 0) throw_invalid("k must be at least 1, but is 0");
  if (impl_->has_ids()) return;
  if (queries.rows() == nullptr && k == size()) {
    throw_invalid("k is ", k, ", but each of the ", size(), " rows has only ", size() - 1,
                  " others; use a smaller k, or pass the data as queries to include each row");
  }
  if (k > size())
    throw_invalid("k is ", k, ", but the data has only ", size(), " rows; use a smaller k");
}

}  // namespace nearmost
