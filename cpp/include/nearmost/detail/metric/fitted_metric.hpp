// A fitted metric behind one run-time interface, so that trees and scans are compiled once for all.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "nearmost/detail/metric/embedding.hpp"
#include "nearmost/detail/metric/fit_data.hpp"
#include "nearmost/detail/metric/lower_bounds.hpp"
#include "nearmost/detail/platform/resources.hpp"

namespace nearmost::detail {

/// How many columns are true in both rows, in each row, and how many there are.
struct Overlap {
  double both, first, second, columns;

  double differing() const { return first + second - 2 * both; }
  double neither() const { return columns - both - differing(); }
};

/// Weights, none above 2 in size, that give a sum of at most 0 for the counts of every Overlap
/// within some distance. All zeros rule nothing out.
struct OverlapLimit {
  double differing = 0, both = 0, columns = 0;
};

/// One column of the points in a periodic box.
struct PeriodicColumn {
  double period;    ///< infinite if the column is open
  Interval extent;  ///< covers the points of the indexed rows
};

/// What the rest of the library may assume of a metric.
struct MetricTraits {
  std::size_t columns = 0;
  std::size_t prepared_columns =
      0;  ///< of a prepared row: the columns, then whatever prepare() adds
  bool prepares = false;
  bool embeds = false;         ///< otherwise a prepared row is its own point
  bool moves_queries = false;  ///< a row has another point when it is a query
  bool restricts_values = false;
  bool allows_nan = false;
  bool triangle_inequality = false;
  bool counts_bits = false;       ///< from_overlap() gives the distance of rows of zeros and ones
  bool has_lower_bounds = false;  ///< floors() is quicker than distances()
  bool reads_truth = false;       ///< any value but zero counts as one
  bool weighs_gaps = false;       ///< a function of |a - b| by column, embedded by scaling columns
  /// Up to 16 columns, the distance is the embedding's key, summed in column order, or its root.
  enum class Reduced : std::uint8_t { bound, distance, square } reduced = Reduced::bound;
  double min_distance = -infinity;  ///< no distance is smaller
  double extra_cost = 0;            ///< rough nanoseconds a column, beyond what a plain norm takes
  std::optional<Embedding> embedding = {};
  Row column_factors = {};  ///< what an embedding that only scales columns multiplies them by
  std::vector<PeriodicColumn> periods = {};  ///< empty without a periodic box
};

/// A metric fitted to a column count. Rows lie `width` values apart and are prepared, unless said.
class FittedMetric {
 public:
  FittedMetric() = default;
  FittedMetric(const FittedMetric&) = delete;
  FittedMetric& operator=(const FittedMetric&) = delete;
  virtual ~FittedMetric() = default;

  const MetricTraits& traits() const { return traits_; }

  /// Empty for a user's metric.
  virtual std::string name() const = 0;
  virtual Parameters parameters() const = 0;
  /// Refuses an unprepared row outside the metric's domain.
  virtual void check(const double* row, Role role, std::size_t number) const = 0;
  virtual void prepare(double* rows, std::size_t count) const = 0;
  /// To `count` of the rows: the `chosen` ones or, if that is null, the first.
  virtual void distances(const double* query, const double* rows, const Id* chosen,
                         std::size_t count, double* out) const = 0;
  virtual void embed(const double* rows, std::size_t count, Role role, double* points) const = 0;
  virtual QueryBounds query_bounds(const double* query, const double* point) const = 0;
  virtual double to_norm(double distance, double size) const = 0;
  /// Distances from a query with `ones` true columns to rows with `row_ones`, sharing `both`.
  virtual void from_overlap(std::int32_t /*ones*/, const std::int32_t* /*row_ones*/,
                            const std::int32_t* /*both*/, std::size_t /*count*/,
                            double* /*out*/) const {}
  /// For a distance in [0, 1).
  virtual OverlapLimit overlap_limit(double /*distance*/) const { return {}; }
  /// Lower bounds on the distances to rows that lie InterleavedRows, NaN only where the distance
  /// is. Writes whole vectors.
  virtual void lower_bounds(const double* /*query*/, const double* /*rows*/, std::size_t /*count*/,
                            double* /*out*/) const {}

 protected:
  MetricTraits traits_;
};

template <class M>
const char* registered_name() {
  if constexpr (requires { M::registered_name; }) return M::registered_name;
  return "";
}

}  // namespace nearmost::detail
