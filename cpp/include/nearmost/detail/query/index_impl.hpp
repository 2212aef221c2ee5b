// What trees, scans and tables of distances have in common.
#pragma once

#include "nearmost/detail/core/copy.hpp"
#include "nearmost/detail/metric/metric_space.hpp"
#include "nearmost/detail/result/writers.hpp"

namespace nearmost::detail {

/// One call's queries, and where their answers go.
struct Batch {
  const Rows* queries = nullptr;  ///< their values are not yet checked; null for a self-search
  std::size_t count = 0;
  SearchParams params;
  Job& job;
  ResultWriter& writer;
  const Id* excluded_ids = nullptr;  ///< if set, the position that each query leaves out
  Stats stats = {};
  std::size_t max_block = SIZE_MAX;  ///< the most answers that a thread may hold at once
  bool splits_rows = true;  ///< whether threads may share one query, which changes the work done
  bool advances = true;     ///< whether its answers count as the job's progress

  void advance(std::size_t answers) const { job.advance(advances ? answers : 0); }

  Id excluded_id(std::size_t query) const {
    return excluded_ids == nullptr ? invalid_id : excluded_ids[query];
  }
};

/// An index is immutable, so any number of threads may search it.
class IndexImpl : public Refiner {
 public:
  std::size_t columns() const { return columns_; }
  virtual Algorithm algorithm() const = 0;
  /// Null if the index is given distances instead of points.
  virtual const MetricSpace* space() const = 0;
  virtual std::size_t bytes() const = 0;
  /// The chosen rows as they were given, though perhaps widened to float64.
  virtual Rows rows(Job& job, const RowSubset& chosen = {}) const = 0;

  virtual bool has_groups() const { return false; }
  virtual bool omits_nan() const { return false; }
  /// Whether its answers give ids, which name_rows() puts in place of the rows that a search wrote.
  virtual bool has_ids() const { return false; }
  virtual void name_rows(std::span<std::int64_t> /*rows*/) const {}
  /// What marks an empty slot of a k-NN answer.
  std::int64_t no_row() const { return has_ids() ? no_id : static_cast<std::int64_t>(size()); }

  /// Writes the answer to every query of the batch.
  virtual void search(Batch& batch) const = 0;

  /// Writes the k nearest rows of one query to `neighbors`, if the index can find them so quickly
  /// that setting up a batch would take as long. `params` and the columns have been checked.
  virtual std::optional<std::size_t> search_one(const Rows& /*query*/,
                                                const SearchParams& /*params*/,
                                                Neighbor* /*neighbors*/, Stats& /*stats*/) const {
    return {};
  }

  /// The batch's `allowed` mask without the repeated rows that cannot be in any answer. Empty if
  /// there are none, or if the index deals with them during the search.
  virtual Buffer<std::uint8_t> without_repeats(const Batch& /*batch*/) const { return {}; }
  /// Whether indexing the `allowed` rows afresh is quicker than skipping the others in each query.
  virtual bool subset_pays(double /*allowed*/, std::size_t /*queries*/, std::size_t /*k*/) const {
    return false;
  }
  /// If subset_pays(), builds the same kind of index over other rows, which it may borrow.
  virtual std::shared_ptr<const IndexImpl> rebuilt(const Rows& /*data*/, Workload /*expect*/,
                                                   Job& /*job*/) const {
    return nullptr;
  }

 protected:
  explicit IndexImpl(const Rows& data)
      : Refiner(data.rows, 1 + data.stored_values() / std::max<std::size_t>(data.rows, 1), nullptr),
        columns_(data.columns) {}

  IndexImpl(std::size_t rows, std::size_t columns)
      : Refiner(rows, columns, nullptr), columns_(columns) {}

  IndexImpl(const Buffer<Id>& order, std::size_t columns)
      : Refiner(order.size(), columns, order.data()), columns_(columns) {}

 private:
  std::size_t columns_;
};

/// An index that hands its searches on to another one, and so refines nothing itself.
class WrappingIndex : public IndexImpl {
 public:
  const IndexImpl& inner() const { return *inner_; }
  Algorithm algorithm() const final { return inner_->algorithm(); }
  const MetricSpace* space() const final { return inner_->space(); }
  bool has_groups() const override { return inner_->has_groups(); }
  void refine(const PreparedQuery& /*query*/, std::span<const Id> /*positions*/, double* /*values*/,
              std::vector<double>& /*scratch*/) const final {}

 protected:
  WrappingIndex(std::shared_ptr<const IndexImpl> inner, std::size_t rows)
      : IndexImpl(rows, inner->columns()), inner_(std::move(inner)) {}

 private:
  std::shared_ptr<const IndexImpl> inner_;
};

/// Reads the query with this number into `values`, which has space for a prepared row and a point.
inline void prepare_query(const MetricSpace& space, const Rows& queries, double* values,
                          PreparedQuery& query) {
  space.load(queries, query.number, 1, Role::queries, values);
  query.row = values;
  query.point = space.embed(values, 1, Role::queries, values + space.prepared_columns());
  query.converter = space.converter(query.row, query.point);
}

}  // namespace nearmost::detail
