// Searches in distances that were computed elsewhere.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "nearmost/searchable.hpp"
#include "nearmost/table/table.hpp"

namespace nearmost {
namespace detail {

class StoredTable final : public Table {
 public:
  explicit StoredTable(const Rows& checked) : Table(square(checked)) {}
  StoredTable(const Rows& distances, const Options& options) : Table(square(distances), options) {}

 private:
  static Rows square(const Rows& table) {
    if (table.rows != table.columns) {
      refuse("precomputed data must be square, with the distance between each two rows, but has ",
             table.rows, " rows and ", table.columns, " columns; distances from other points go ",
             "in as queries");
    }
    return table;
  }

  std::size_t team(const Rows& queries, Job& job) const override {
    return job.threads_for(static_cast<double>(queries.stored_values() + 100 * queries.rows));
  }

  void feed(const Rows& queries, Collector& collector, Desk& desk, Job& /*job*/) const override {
    const std::size_t query = collector.probe().number;
    if (queries.is_sparse()) {
      const auto* distances = static_cast<const double*>(queries.values);
      for (std::int64_t at = queries.offsets[query]; at < queries.offsets[query + 1]; ++at) {
        collector.offer(static_cast<Id>(queries.indices[at]), distances[at]);
        ++desk.stats.distances;
      }
    } else {
      double* distances = room(desk.rows, size() + overhang);
      queries.read(query, 1, distances, size());
      collector.offer(distances, size(), 0);
      desk.stats.distances += size();
    }
  }
};

}  // namespace detail

/// Indexes n points by their n x n table of finite distances. A query is a row of n distances. In
/// sparse rows, only the stored entries can be neighbours, stored zeros among them. Of the options
/// it reads `copy`, `threads` and `progress`.
class Precomputed : public Searchable {
 public:
  explicit Precomputed(const Points& distances, const Options& options = {})
      : Searchable(std::make_shared<detail::StoredTable>(distances, options)) {}
};

}  // namespace nearmost
