// Joins the answers of consecutive shards into the answer of all their rows.
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <tuple>
#include <vector>

#include "bindings.hpp"
#include "nearmost/detail/result/neighbor.hpp"

namespace nearmost::python {
namespace {

/// A shard's distances and indices, one row a query, and its row count, which marks empty slots.
using ShardAnswer = std::tuple<Contiguous<double>, Contiguous<std::int64_t>, std::int64_t>;

ShardAnswer merge_shards(const std::vector<ShardAnswer>& shards, py::ssize_t k) {
  const py::ssize_t queries = std::get<0>(shards.at(0)).shape(0);
  std::int64_t total = 0;
  for (const auto& [distances, indices, rows] : shards) {
    if (indices.shape(0) != queries) {
      detail::throw_invalid("a chunk of ", queries, " queries got ", indices.shape(0), " answers");
    }
    total += rows;
  }
  ShardAnswer merged{Contiguous<double>({queries, k}), Contiguous<std::int64_t>({queries, k}),
                     total};
  double* out_distance = std::get<0>(merged).mutable_data();
  std::int64_t* out_index = std::get<1>(merged).mutable_data();

  const GilReleased released;
  detail::Job job(1);
  detail::NeighborSorter sorter;
  // Row numbers over all shards may not fit a Neighbor, so it holds a place in this list instead.
  // Tied neighbours are listed by ascending row, so their places break ties as their rows would.
  std::vector<std::int64_t> listed_rows;
  std::vector<detail::Neighbor> neighbors;
  for (py::ssize_t query = 0; query < queries; ++query) {
    neighbors.clear();
    listed_rows.clear();
    std::int64_t first_row = 0;
    for (const auto& [distances, indices, rows] : shards) {
      const py::ssize_t width = indices.shape(1);
      for (py::ssize_t at = query * width; at < (query + 1) * width; ++at) {
        if (indices.data()[at] == rows) break;
        neighbors.push_back({distances.data()[at], static_cast<detail::Id>(listed_rows.size())});
        listed_rows.push_back(first_row + indices.data()[at]);
      }
      first_row += rows;
    }
    sorter.top_k(neighbors, static_cast<std::size_t>(k), Order::nearest_first, job);
    for (std::size_t slot = 0; slot < static_cast<std::size_t>(k); ++slot) {
      const bool is_filled = slot < neighbors.size();
      *out_distance++ = is_filled ? neighbors[slot].distance : detail::infinity;
      *out_index++ = is_filled ? listed_rows[neighbors[slot].row] : total;
    }
  }
  return merged;
}

}  // namespace

void bind_merge(py::module_& module) { module.def("merge", merge_shards); }

}  // namespace nearmost::python
