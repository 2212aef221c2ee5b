// The trees and the scans.
#include "list_pairs.hpp"
#include "native.hpp"
#include "nearmost/count_pairs.hpp"
#include "nearmost/detail/io/dynamic_file.hpp"
#include "nearmost/detail/io/saved_file.hpp"
#include "nearmost/index.hpp"
#include "nearmost/neighbor_list.hpp"
#include "streaming_index.hpp"

namespace nearmost::python {

Searchable build_index(const Rows& data, const Options& options) { return Index(data, options); }

Searchable build_streaming_index(const Rows& data, const Options& options) {
  return Searchable(detail::build_streaming(data, options));
}

Dynamic::Dynamic(const Rows& data, const Options& options)
    : state_(std::make_shared<detail::DynamicState>(data, options)) {}

std::int64_t Dynamic::add(const Rows& rows, std::span<const std::int64_t> ids,
                          std::span<const std::int64_t> groups, const Progress& progress) const {
  return state_->add(rows, ids, groups, progress);
}

void Dynamic::remove(std::span<const std::int64_t> ids, const Progress& progress) const {
  state_->remove(ids, progress);
}
bool Dynamic::contains(std::int64_t id) const { return state_->snapshot()->contains(id); }
Buffer<std::int64_t> Dynamic::ids() const { return state_->snapshot()->ids(); }
Buffer<double> Dynamic::rows(std::span<const std::int64_t> ids) const {
  return state_->snapshot()->rows_with_ids(ids);
}
Searchable Dynamic::snapshot() const { return Searchable(state_->snapshot()); }

std::optional<Searchable> Dynamic::ready_snapshot(const Rows* queries) const {
  auto ready = state_->ready_snapshot(queries);
  return ready ? std::optional(Searchable(std::move(ready))) : std::nullopt;
}

Searchable Dynamic::compacted(const Rows* queries, const Progress& progress) const {
  return Searchable(state_->compacted(queries, progress));
}

std::tuple<Buffer<std::int64_t>, Buffer<std::int64_t>, Buffer<std::int64_t>, Buffer<double>,
           Buffer<double>>
list_neighbors(const Rows& points, double radius, std::span<const double> cell,
               std::span<const bool> periodic, bool half, int threads, const Progress& progress) {
  const NeighborList list =
      neighbor_list(points, radius, {cell, periodic, half, threads, progress});
  return {list.first, list.second, list.shifts, list.distances, list.vectors};
}

detail::SectionWriter encode_any(const Searchable& index, detail::Job& job) {
  const auto* snapshot = dynamic_cast<const detail::Snapshot*>(&index.impl());
  return snapshot == nullptr ? detail::encode(index.impl(), job) : detail::encode(*snapshot, job);
}

void save_any(const Searchable& index, const detail::Path& path, const Progress& progress,
              const std::map<std::string, std::string>& extras) {
  const auto* snapshot = dynamic_cast<const detail::Snapshot*>(&index.impl());
  if (snapshot == nullptr) return detail::save_with(index.impl(), path, progress, extras);
  detail::save_with(*snapshot, path, progress, extras);
}

Dynamic decode_dynamic_index(const detail::SectionReader& sections, const Progress& progress) {
  return Dynamic(detail::decode_dynamic(sections, make_fitted_metric, progress));
}

Searchable with_saved_row_options(const detail::SectionReader& sections, const Searchable& index) {
  const auto held = std::make_shared<Searchable>(index);
  return Searchable(detail::Decoder(sections).with_row_options({held, &held->impl()}));
}

Searchable decode_index(const detail::SectionReader& sections) {
  return Searchable(detail::Decoder(sections).index(make_fitted_metric));
}

Rows decode_rows(const detail::SectionReader& sections) { return detail::Decoder(sections).rows(); }

PairCounts count_tree_pairs(const Searchable& index, const Queries& queries,
                            std::span<const double> radii, const PairOptions& options) {
  return count_pairs(index, queries, radii, options);
}

Buffer<std::int64_t> list_tree_pairs(const Searchable& index, double radius,
                                     const SearchOptions& options) {
  return detail::list_pairs(index.impl(), radius, options);
}

}  // namespace nearmost::python
