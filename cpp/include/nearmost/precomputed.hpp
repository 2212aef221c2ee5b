// Searches in distances that were computed elsewhere.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "nearmost/detail/scan/table_index.hpp"
#include "nearmost/searchable.hpp"

namespace nearmost {
namespace detail {

class StoredTable final : public TableIndex {
 public:
  explicit StoredTable(const Rows& checked) : TableIndex(square(checked)) {}
  StoredTable(const Rows& distances, const Options& options)
      : TableIndex(square(distances), options) {}

 private:
  static Rows square(const Rows& table) {
    if (table.rows != table.columns) {
      throw_invalid(
          "precomputed data must be square, with the distance between each two rows, but has ",
          table.rows, " rows and ", table.columns, " columns; distances from other points go ",
          "in as queries");
    }
    return table;
  }

  std::size_t team(const Rows& queries, Job& job) const override {
    return job.threads_for(static_cast<double>(queries.stored_values() + 100 * queries.rows));
  }

  void feed(const Rows& queries, ResultSet& result, Workspace& workspace,
            Job& /*job*/) const override {
    const std::size_t query = result.probe().number;
    if (queries.is_sparse()) {
      const SparseRow stored = SparseRow::of(queries, query);
      for (std::size_t first = 0; first < stored.size(); first += ResultSet::max_block) {
        const std::size_t count = std::min(ResultSet::max_block, stored.size() - first);
        const auto [keys, positions] = result.tail();
        const double threshold = result.threshold();
        std::size_t kept = 0;
        for (std::size_t i = first; i < first + count; ++i) {
          keys[kept] = stored.values[i];
          positions[kept] = static_cast<Id>(stored.columns[i]);
          kept += stored.values[i] <= threshold ? 1U : 0U;
        }
        result.admit(kept);
      }
      workspace.stats.distances += stored.size();
    } else {
      double* distances = reserve_values(workspace.rows, size() + simd_padding);
      queries.read(query, 1, distances, size());
      result.offer(distances, size(), 0);
      workspace.stats.distances += size();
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
