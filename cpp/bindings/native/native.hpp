// The parts of the core that take long to compile. Each is compiled once, apart from pybind11.
#pragma once

#include <string>
#include <tuple>

#include "nearmost/count_pairs.hpp"
#include "nearmost/detail/io/sections.hpp"
#include "nearmost/detail/platform/paths.hpp"
#include "nearmost/searchable.hpp"

namespace nearmost::detail {
class DynamicState;
}

namespace nearmost::python {

/// The members of a DynamicState and of its snapshot. Copies share that state.
class Dynamic {
 public:
  Dynamic(const Rows& data, const Options& options);
  explicit Dynamic(std::shared_ptr<detail::DynamicState> state = nullptr)
      : state_(std::move(state)) {}

  std::int64_t add(const Rows& rows, std::span<const std::int64_t> ids,
                   std::span<const std::int64_t> groups, const Progress& progress) const;
  void remove(std::span<const std::int64_t> ids, const Progress& progress) const;
  bool contains(std::int64_t id) const;
  Buffer<std::int64_t> ids() const;
  Buffer<double> rows(std::span<const std::int64_t> ids) const;
  Searchable snapshot() const;
  std::optional<Searchable> ready_snapshot(const Rows* queries) const;
  Searchable compacted(const Rows* queries, const Progress& progress) const;

 private:
  std::shared_ptr<detail::DynamicState> state_;
};

/// The members of a NeighborList.
std::tuple<Buffer<std::int64_t>, Buffer<std::int64_t>, Buffer<std::int64_t>, Buffer<double>,
           Buffer<double>>
list_neighbors(const Rows& points, double radius, std::span<const double> cell,
               std::span<const bool> periodic, bool half, int threads, const Progress& progress);

Searchable build_index(const Rows& data, const Options& options);
PairCounts count_tree_pairs(const Searchable& index, const Queries& queries,
                            std::span<const double> radii, const PairOptions& options);
Buffer<std::int64_t> list_tree_pairs(const Searchable& index, double radius,
                                     const SearchOptions& options);

Searchable build_streaming_index(const Rows& data, const Options& options);

/// A snapshot of a dynamic index is saved as one of those.
detail::SectionWriter encode_any(const Searchable& index, detail::Job& job);
void save_any(const Searchable& index, const detail::Path& path, const Progress& progress,
              const std::map<std::string, std::string>& extras);
Dynamic decode_dynamic_index(const detail::SectionReader& sections, const Progress& progress);
Searchable with_saved_row_options(const detail::SectionReader& sections, const Searchable& index);
Searchable decode_index(const detail::SectionReader& sections);
/// The rows of a saved scan, whatever its metric.
Rows decode_rows(const detail::SectionReader& sections);

Metric make_fitted_metric(const std::string& name, const Parameters& parameters);
Metric make_metric(const std::string& name, const Parameters& parameters);
bool is_boolean(const std::string& metric);

}  // namespace nearmost::python
