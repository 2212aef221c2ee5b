// Indexes that are given their distances, and only have to collect them.
#pragma once

#include "nearmost/detail/query/box_search.hpp"

namespace nearmost::detail {

class TableIndex : public IndexImpl {
 public:
  Algorithm algorithm() const override { return Algorithm::brute; }
  const MetricSpace* space() const override { return nullptr; }
  std::size_t bytes() const override { return data_.bytes(); }

  Rows rows(Job& job, const RowSubset& chosen = {}) const override {
    return chosen ? copy_rows(data_, job, chosen) : data_;
  }

  void search(Batch& batch) const override {
    if (batch.params.is_box) return scan_boxes(*this, data_, batch);
    const Rows& queries = batch.queries == nullptr ? data_ : *batch.queries;
    if (batch.queries != nullptr) check_values(queries, Role::queries, batch.job);
    const double work = cost::copy_row(queries.stored_values()) +
                        static_cast<double>(queries.rows) * cost::tree_query(0);
    const std::size_t team = batch.job.threads_for(work);
    batch.stats.record(Plan::direct);
    QueryDriver(*this, batch, {batch.count, std::min(batch.count, 512 * team), team})
        .run([&](Workspace& /*workspace*/) { return RowSearcher(*this, queries, batch); });
  }

  /// The candidates' values are their distances already.
  void refine(const PreparedQuery& /*query*/, std::span<const Id> /*positions*/, double* /*values*/,
              std::vector<double>& /*scratch*/) const override {}

 protected:
  /// Borrows rows that were checked before, and reads none.
  explicit TableIndex(const Rows& data) : IndexImpl(data), data_(data) {}

  TableIndex(const Rows& data, const Options& options) : TableIndex(data) {
    Job job(options.threads, &options.progress);
    if (options.copy) data_ = copy_rows(data, job);
    check_values(data_, Role::data, job);
  }

  /// Pushes the distances of the result set's query, which is a row of `queries`. None is NaN.
  virtual void push_distances(const Rows& queries, ResultSet& result) const = 0;

  const Rows& data() const { return data_; }

 private:
  class RowSearcher final : public Searcher {
   public:
    RowSearcher(const TableIndex& index, const Rows& queries, const Batch& batch)
        : index_(index), queries_(queries), is_self_search_(batch.queries == nullptr) {}

    std::span<PreparedQuery> prepare(std::size_t block) override {
      query_.number = block;
      if (is_self_search_) query_.excluded_id = static_cast<Id>(block);
      return {&query_, 1};
    }

    void search(std::span<ResultSet*> results, std::size_t /*part*/) override {
      index_.push_distances(queries_, *results[0]);
    }

   private:
    const TableIndex& index_;
    const Rows& queries_;
    bool is_self_search_;
    PreparedQuery query_;
  };

  /// Throws for NaN and infinity.
  static void check_values(const Rows& table, Role role, Job& job) {
    const double cost = cost::read_row(2 * table.stored_values() / table.rows);
    job.for_ranges(table.rows, cost, [&](Range part) {
      if (table.is_sparse()) return check_sparse_rows(table, part, role);
      std::vector<double> values(table.columns);
      check_in_order(part, [&](std::size_t row) {
        table.read(row, 1, values.data(), values.size());
        check_finite(values.data(), values.size(), role, row);
      });
    });
  }

  Rows data_;
};

/// A square table of distances. A query is a row of distances to the indexed points.
class PrecomputedIndex final : public TableIndex {
 public:
  explicit PrecomputedIndex(const Rows& checked) : TableIndex(square(checked)) {}
  PrecomputedIndex(const Rows& distances, const Options& options)
      : TableIndex(square(distances), options) {}

  void search(Batch& batch) const override {
    if (batch.params.is_box)
      throw_invalid("query_box needs coordinates, not precomputed distances");
    TableIndex::search(batch);
  }

 private:
  static const Rows& square(const Rows& table) {
    if (table.rows == table.columns)
      return table;  // NOLINT(bugprone-return-const-ref-from-parameter)
    throw_invalid("precomputed data must be square, with the distance between each two rows, but ",
                  "has ", table.rows, " rows and ", table.columns,
                  " columns; distances from other ", "points go in as queries");
  }

  void push_distances(const Rows& queries, ResultSet& result) const override {
    Workspace& workspace = result.workspace();
    if (!queries.is_sparse()) {
      double* distances = reserve_values(workspace.query_values, size() + simd_padding);
      queries.read(result.query().number, 1, distances, size());
      push_rows(result, distances, {0, size()});
      workspace.stats.distances += size();
      return;
    }
    const SparseRow stored = SparseRow::of(queries, result.query().number);
    for (std::size_t i = 0; i < stored.size();) {
      result.push([&, threshold = result.threshold()](CandidateBlock& block) {
        for (const std::size_t end = std::min(i + CandidateBlock::capacity, stored.size()); i < end;
             ++i) {
          const double distance = stored.values[i];
          block.add(distance, static_cast<std::size_t>(stored.columns[i]), distance <= threshold);
        }
      });
    }
    workspace.stats.distances += stored.size();
  }
};

}  // namespace nearmost::detail
