// A result set's inputs: the search's parameters, one query, and the source of exact distances.
#pragma once

#include "nearmost/detail/core/sparse_row.hpp"
#include "nearmost/detail/metric/bound_converter.hpp"
#include "nearmost/detail/result/row_filter.hpp"

namespace nearmost::detail {

inline constexpr Id invalid_id = std::numeric_limits<Id>::max();

/// What a batch of queries asks for.
struct SearchParams {
  enum class Kind : std::uint8_t { knn, radius, count };
  Kind kind = Kind::knn;
  std::size_t k = 0;                    ///< 0 unless the kind is knn
  std::span<const double> limits = {};  ///< the largest distance: one for all, or one a query
  RowMask allowed = {};
  GroupFilter groups = {};
  bool pairs = false;  ///< query i is row i, and wants only later rows, if it is allowed itself
  Order order = Order::nearest_first;
  bool distances = true;
  Traversal traversal = Traversal::depth_first;
  bool is_box = false;  ///< each query is a box (see query/box_search.hpp)

  /// Whether accepts() can be false.
  bool filters_rows() const { return allowed || groups.rows != nullptr; }
  bool accepts(std::size_t query, std::size_t row) const {
    return allowed.allows(row) && groups.accepts(query, row);
  }
  double limit(std::size_t query) const { return limits[limits.size() == 1 ? 0 : query]; }
};

/// One query, in the forms that the index searches with.
struct PreparedQuery {
  std::size_t number = 0;
  Id excluded_id = invalid_id;        ///< the position that a self-search leaves out
  const double* row = nullptr;        ///< as the metric reads it
  const SparseRow* sparse = nullptr;  ///< in place of `row`, if the index keeps its rows sparse
  const double* point = nullptr;      ///< the row's embedding, in which bounds are computed
  BoundConverter converter = BoundConverter();
  /// About how far the index's lower bounds fall short of the true norm: 0 if they are exact but
  /// for rounding, and infinite if that is unknown. A k-NN search adds it to its guess of the
  /// threshold. Only the value 0 is a promise, which lets a result set skip some refining.
  double underestimate = 0;
  /// About how much a squared bound is too low besides that.
  double squared_underestimate = 0;
  bool is_out_of_range = false;  ///< too far from the data for this filter to rule rows out
};

/// Computes exact distances to candidates. A candidate is named by its position, which is its place
/// in the index's own order of the rows.
class Refiner : public Interface {
 public:
  /// Replaces each candidate's reduced distance with its exact distance. An infinite value stands
  /// for a reduced distance that is not known. `values` has SIMD padding.
  virtual void refine(const PreparedQuery& query, std::span<const Id> positions, double* values,
                      std::vector<double>& scratch) const = 0;

  std::size_t size() const { return size_; }
  /// The values that a row stores, on average.
  std::size_t row_size() const { return row_size_; }
  Id row_at(Id position) const { return order_ == nullptr ? position : order_[position]; }

  /// The inverse of row_at().
  Buffer<Id> positions() const {
    Buffer<Id> of_row(size_);
    for (Id position = 0; position < size_; ++position) of_row[row_at(position)] = position;
    return of_row;
  }

 protected:
  /// `order` has the row at each position, and is null if they are the same.
  Refiner(std::size_t size, std::size_t row_size, const Id* order)
      : size_(size), row_size_(row_size), order_(order) {}

 private:
  std::size_t size_;
  std::size_t row_size_;
  const Id* order_;
};

}  // namespace nearmost::detail
