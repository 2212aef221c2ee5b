// Joins the answers of consecutive shards into the answer of all their rows.
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <tuple>
#include <vector>

#include "bindings.hpp"

namespace nearmost::python {
namespace {

/// A shard's distances and indices, one row a query, and its row count, which marks empty slots.
using ShardAnswer = std::tuple<Contiguous<double>, Contiguous<std::int64_t>, std::int64_t>;

/// Reads one shard's neighbours of one query, nearest first.
struct ShardCursor {
  const double* distances;
  const std::int64_t* indices;
  py::ssize_t width;
  std::int64_t first_row;
  std::int64_t rows;
  py::ssize_t at = 0;

  bool is_spent() const { return at == width || indices[at] == rows; }

  /// NaN comes last, and a tie goes to the earlier shard.
  bool beats(const ShardCursor& earlier) const {
    return !(distances[at] >= earlier.distances[earlier.at]) && !std::isnan(distances[at]);
  }

  void next_query() {
    distances += width;
    indices += width;
    at = 0;
  }
};

ShardAnswer merge_shards(const std::vector<ShardAnswer>& shards, py::ssize_t k) {
  const py::ssize_t queries = std::get<0>(shards.at(0)).shape(0);
  std::vector<ShardCursor> cursors;
  std::int64_t total = 0;
  for (const auto& [distances, indices, rows] : shards) {
    if (indices.shape(0) != queries) {
      detail::throw_invalid("a chunk of ", queries, " queries got ", indices.shape(0), " answers");
    }
    cursors.push_back({distances.data(), indices.data(), indices.shape(1), total, rows});
    total += rows;
  }
  ShardAnswer merged{Contiguous<double>({queries, k}), Contiguous<std::int64_t>({queries, k}),
                     total};
  double* distance = std::get<0>(merged).mutable_data();
  std::int64_t* index = std::get<1>(merged).mutable_data();
  const GilReleased released;
  for (py::ssize_t query = 0; query < queries; ++query) {
    for (py::ssize_t slot = 0; slot < k; ++slot) {
      ShardCursor* best = nullptr;
      for (ShardCursor& cursor : cursors) {
        if (!cursor.is_spent() && (best == nullptr || cursor.beats(*best))) best = &cursor;
      }
      *distance++ = best == nullptr ? detail::infinity : best->distances[best->at];
      *index++ = best == nullptr ? total : best->first_row + best->indices[best->at++];
    }
    for (ShardCursor& cursor : cursors) cursor.next_query();
  }
  return merged;
}

}  // namespace

void bind_merge(py::module_& module) { module.def("merge", merge_shards); }

}  // namespace nearmost::python
