// A fitted metric behind one run-time interface, so that trees and scans are compiled once for all.
#pragma once

#include <map>

#include "nearmost/detail/core/checks.hpp"
#include "nearmost/detail/metric/embedding.hpp"
#include "nearmost/detail/metric/lower_bounds.hpp"
#include "nearmost/detail/metric/sums.hpp"

namespace nearmost {

/// A metric's numeric settings by name; a matrix is row-major.
using Parameters = std::map<std::string, std::vector<double>>;

namespace detail {

class Job;

/// The indexed rows, as a metric sees them while it takes its parameters from them.
struct FitData {
  Rows rows;  ///< not yet checked; there are none if a saved index is being loaded
  Job& job;
  Row box_size = {};      ///< each column's period, or empty
  Parameters saved = {};  ///< what the metric reported when its index was saved

  std::size_t columns() const { return rows.columns; }
  /// Whether a metric with a sparse form will read only the stored values.
  bool stays_sparse() const { return rows.is_sparse() && box_size.empty(); }
};

/// How many columns are true in both rows, in each row, and how many there are.
struct Overlap {
  double both, first, second, columns;

  double differing() const { return first + second - 2 * both; }
  double neither() const { return columns - both - differing(); }
};

/// A linear test: for every Overlap within some distance, the sum of these weights times its counts
/// is at most 0. No weight is above 2 in size. All zeros rule nothing out.
struct OverlapLimit {
  double differing = 0, both = 0, columns = 0;
};

/// The formula of a metric to which a column where both rows are zero adds nothing.
struct SparseForm {
  enum class Kind : std::uint8_t {
    norm,  ///< the p-norm of the gaps, for a finite p
    chebyshev,
    sqeuclidean,
    canberra,
    braycurtis,
    cosine,
    inner_product,
  };

  Kind kind;
  double p;  ///< the power of a value that counts towards the size of its row

  static SparseForm norm(double p) {
    return p < infinity ? SparseForm{Kind::norm, p} : SparseForm{Kind::chebyshev, 1};
  }
};

/// One column of the points in a periodic box.
struct PeriodicColumn {
  double period;    ///< infinite if the column is open
  Interval extent;  ///< covers the points of the indexed rows
};

/// What the rest of the library may assume of a metric. The flags about its optional members are
/// explained with those, in metric.hpp.
struct MetricTraits {
  /// How the embedding's norm, squared if it is L2, relates to the distance when up to 16 columns
  /// are summed in order: it only bounds it, it is the distance bit for bit, or it is the sum whose
  /// root the distance is.
  enum class Reduced : std::uint8_t { bound, distance, square };

  std::size_t columns = 0;
  std::size_t prepared_columns = 0;  ///< the columns, then whatever prepare() adds
  bool prepares = false;
  bool embeds = false;                 ///< otherwise a prepared row is its own point
  bool embeds_asymmetrically = false;  ///< a row has another point when it is a query
  bool restricts_values = false;
  bool allows_nan = false;
  bool triangle_inequality = false;
  bool counts_bits = false;
  bool has_lower_bounds = false;
  bool is_boolean = false;       ///< any value but zero counts as one
  bool depends_on_gaps = false;  ///< only on each column's |a - b|, so that it can be periodic
  Reduced reduced = Reduced::bound;
  double min_distance = -infinity;  ///< no distance is smaller
  double extra_cost = 0;            ///< rough nanoseconds a column, beyond what a plain norm takes
  std::optional<Embedding> embedding = {};
  std::optional<SparseForm> sparse_form = {};
  Row column_factors = {};  ///< what a weighted norm multiplies each gap by; otherwise empty
  std::vector<PeriodicColumn> periods = {};  ///< empty without a periodic box
};

/// A metric fitted to a table. Each function applies the member of the same name that metric.hpp
/// describes. Rows are prepared, and lie `prepared_columns` values apart, unless said otherwise.
class FittedMetric : public Interface {
 public:
  const MetricTraits& traits() const { return traits_; }

  /// Empty for a user's metric.
  virtual std::string name() const = 0;
  virtual Parameters parameters() const = 0;
  virtual void check(const double* /*unprepared*/, Role /*role*/, std::size_t /*number*/) const {}
  virtual void prepare(double* rows, std::size_t count) const = 0;
  /// Writes the distances to `count` rows: the `chosen` ones or, if that is null, the first.
  virtual void distances(const double* query, const double* rows, const Id* chosen,
                         std::size_t count, double* out) const = 0;
  virtual void embed(const double* rows, std::size_t count, Role role, double* points) const = 0;
  virtual QueryBounds query_bounds(const double* query, const double* point) const = 0;
  virtual double to_norm(double distance, double size) const = 0;
  /// Distances from a query with `ones` true columns to rows with `row_ones`, sharing `both`.
  virtual void from_overlap(std::int32_t /*ones*/, const std::int32_t* /*row_ones*/,
                            const std::int32_t* /*both*/, std::size_t /*count*/,
                            double* /*out*/) const {}
  virtual OverlapLimit overlap_limit(double /*distance*/) const { return {}; }
  /// For rows that lie as InterleavedRows. Writes whole vectors.
  virtual void lower_bounds(const double* /*query*/, const double* /*rows*/, std::size_t /*count*/,
                            double* /*out*/) const {}
  /// The distance, without column factors, between two unprepared rows of any one size. It may
  /// overwrite them, and one more value after each.
  virtual double merged_distance(double* /*a*/, double* /*b*/, std::size_t /*size*/) const {
    return not_a_number;
  }

 protected:
  MetricTraits traits_;
};

}  // namespace detail
}  // namespace nearmost
