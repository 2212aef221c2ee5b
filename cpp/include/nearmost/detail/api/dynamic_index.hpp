// The definitions behind dynamic_index.hpp.
#pragma once

#include "nearmost/detail/dynamic/dynamic_state.hpp"
#include "nearmost/dynamic_index.hpp"

namespace nearmost {

NEARMOST_INLINE DynamicIndex::DynamicIndex(std::size_t columns, const Options& options)
    : DynamicIndex(Rows{.columns = columns}, options) {}

NEARMOST_INLINE DynamicIndex::DynamicIndex(const Points& points, const Options& options,
                                           std::span<const std::int64_t> ids)
    : state_(std::make_shared<detail::DynamicState>(points, options)) {
  state_->add(points, ids, options.groups, options.progress);
}

NEARMOST_INLINE std::int64_t DynamicIndex::add(const Points& points, const AddOptions& options) {
  return state_->add(points, options.ids, options.groups, options.progress);
}

NEARMOST_INLINE void DynamicIndex::remove(std::span<const std::int64_t> ids,
                                          const Progress& progress) {
  state_->remove(ids, progress);
}

NEARMOST_INLINE std::size_t DynamicIndex::size() const { return state_->snapshot()->size(); }
NEARMOST_INLINE std::size_t DynamicIndex::columns() const { return state_->snapshot()->columns(); }
NEARMOST_INLINE std::size_t DynamicIndex::bytes() const { return state_->snapshot()->bytes(); }
NEARMOST_INLINE Buffer<std::int64_t> DynamicIndex::ids() const { return state_->snapshot()->ids(); }

NEARMOST_INLINE bool DynamicIndex::contains(std::int64_t id) const {
  return state_->snapshot()->contains(id);
}

NEARMOST_INLINE Buffer<double> DynamicIndex::rows(std::span<const std::int64_t> ids) const {
  return state_->snapshot()->rows_with_ids(ids);
}

NEARMOST_INLINE Searchable DynamicIndex::snapshot(const Queries& queries,
                                                  const SearchOptions& options) const {
  auto ready = state_->ready_snapshot(queries.rows());
  return Searchable(ready ? std::move(ready) : state_->compacted(queries.rows(), options.progress));
}

}  // namespace nearmost
