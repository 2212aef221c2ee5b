// An engine that is told its distances, one query at a time, and only collects them.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "nearmost/detail/query/index_impl.hpp"
#include "nearmost/detail/result/knn_result_set.hpp"
#include "nearmost/detail/result/radius_result_set.hpp"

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
    if (batch.params.kind == SearchParams::Kind::nearest) return search_with<KnnResultSet>(batch);
    search_with<RadiusResultSet>(batch);
  }

  /// The collector passes in its keys, which are the distances already.
  void measure(const PreparedQuery& /*probe*/, std::span<const Id> /*positions*/,
               double* /*distances*/, std::vector<double>& /*scratch*/) const override {}

 protected:
  /// Borrows rows that were checked before, and reads none.
  explicit TableIndex(const Rows& data) : IndexImpl(data.rows, data.columns), data_(data) {}

  TableIndex(const Rows& data, const Options& options) : TableIndex(data) {
    check_shape(data);
    Job job(options.threads, &options.progress);
    data_ = options.copy ? copy_rows(data, job) : data;
    check_values(data_, Role::data, job);
  }

  /// Gives the open collector the distances of its query, which is a row of `queries`. None is NaN.
  virtual void feed(const Rows& queries, ResultSet& result, Workspace& workspace,
                    Job& job) const = 0;
  /// The threads that may share the queries.
  virtual std::size_t team(const Rows& queries, Job& job) const = 0;

  const Rows& data() const { return data_; }

 private:
  template <class Collecting>
  void search_with(Batch& batch) const {
    const bool itself = batch.queries == nullptr;
    const Rows& queries = itself ? data_ : *batch.queries;
    if (!itself) check_values(queries, Role::queries, batch.job);
    const std::size_t threads = team(queries, batch.job);
    const std::size_t pieces = std::min(batch.count, 512 * threads);
    batch.job.share(pieces, threads, [&](Job::Tasks& tasks) {
      Workspace workspace{&batch.job};
      Collecting result;
      ResultWriter::ArenaChunk shelf;
      result.aim(batch.params, *this, workspace);
      for (std::size_t piece = 0; tasks.take(piece);) {
        const Range part = Range{0, batch.count}.part(piece, pieces);
        for (std::size_t query = part.begin; query < part.end; ++query) {
          const PreparedQuery probe{.number = query,
                                    .own = itself ? static_cast<Id>(query) : invalid_id};
          result.open(probe, batch.params.limit(query));
          feed(queries, result, workspace, batch.job);
          result.close();  // cannot fail, because a guess from true distances is never too low
          batch.writer.put(query, result.found(), shelf);
        }
        batch.job.advance(part.size());
      }
      batch.add(workspace.stats);
    });
  }

  /// Refuses NaN and infinity.
  static void check_values(const Rows& table, Role role, Job& job) {
    const auto values =
        static_cast<double>(table.stored_values()) / static_cast<double>(table.rows);
    job.for_ranges(table.rows, 3 + values / 4, [&](Range part) {
      std::vector<double> dense(table.is_sparse() ? 0 : table.columns);
      for (std::size_t row = part.begin; row < part.end; ++row) {
        if (table.is_sparse()) {
          SparseRow::of(table, row).check(role, row);
        } else {
          table.read(row, 1, dense.data(), dense.size());
          check_finite(dense.data(), dense.size(), role, row);
        }
      }
    });
  }

  Rows data_;
};

}  // namespace nearmost::detail
