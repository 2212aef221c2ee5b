// The indexed rows, as a metric sees them while it takes its parameters from them.
#pragma once

#include <map>

#include "nearmost/detail/core/copy.hpp"
#include "nearmost/detail/core/parallel.hpp"
#include "nearmost/detail/core/sparse_row.hpp"
#include "nearmost/detail/metric/sums.hpp"

namespace nearmost {

/// A metric's numeric settings by name; a matrix is row-major.
using Parameters = std::map<std::string, std::vector<double>>;

namespace detail {

/// Refuses a parameter that is not one finite, non-negative number for each column.
inline void check_per_column(Row values, const char* name, std::size_t columns) {
  if (values.size() != columns) {
    throw_invalid(name, " has ", values.size(), " values, but the data has ", columns, " columns");
  }
  for (std::size_t c = 0; c < columns; ++c) {
    if (values[c] >= 0 && std::isfinite(values[c])) continue;
    throw_invalid(name, " must be finite and not negative, but is ", values[c], " for column ", c);
  }
}

/// Moves `x` by whole periods into (-period / 2, period), without rounding. A period of 0 is open.
///
/// fmod is exact. Adding the period to a negative remainder is exact if x <= -period / 2, because x
/// is then a multiple of the last place of every number below the period. A smaller negative x
/// stays where it is, since the sum would lose its low bits. Under a period so large that two
/// results could differ by more than a double holds, the upper half of the box moves down.
inline double wrap(double x, double period) {
  const double end = period < 0x1p1023 ? period : period / 2;
  if (period == 0 || (2 * x > -period && x < end)) return x;
  const double rest = std::fmod(x, period);
  const double in_box = rest < 0 ? rest + period : rest;
  return in_box < end ? in_box : in_box - period;
}

struct FitData {
  Rows rows;  ///< not yet checked; there are none if a saved index is being loaded
  Job& job;
  Row box_size = {};      ///< each column's period, or empty
  Parameters saved = {};  ///< what the metric reported when its index was saved

  std::size_t columns() const { return rows.columns; }
  /// Whether a metric with a sparse form will read only the stored values.
  bool stays_sparse() const { return rows.is_sparse() && box_size.empty(); }

  /// Calls use(Row) on each row in order, once it is known to be finite.
  void for_each_row(const std::function<void(Row)>& use) const {
    const std::size_t run = 1 + 2048 / columns();
    std::vector<double> values(std::min(run, rows.rows) * columns());
    for (std::size_t first = 0; first < rows.rows; first += run) {
      job.checkpoint();
      const std::size_t count = std::min(run, rows.rows - first);
      rows.read(first, count, values.data(), columns());
      const bool finite = all_finite(values.data(), count * columns());
      for (std::size_t i = 0; i < count; ++i) {
        if (!finite) check_finite(&values[i * columns()], columns(), Role::data, first + i);
        use(Row(values).subspan(i * columns(), columns()));
      }
    }
  }

  /// Calls use(column, value) on each stored value in order, once its row is known to be finite.
  template <class Use>
  void for_each_value(const Use& use) const {
    if (!rows.is_sparse()) {
      return for_each_row([&](Row row) {
        for (std::size_t c = 0; c < row.size(); ++c) use(c, row[c]);
      });
    }
    for (std::size_t number = 0; number < rows.rows; ++number) {
      if (number % 64 == 0) job.checkpoint();
      const SparseRow row = SparseRow::of(rows, number);
      row.check(Role::data, number);
      for (std::size_t i = 0; i < row.size(); ++i) {
        use(static_cast<std::size_t>(row.columns[i]), row.values[i]);
      }
    }
  }

  /// The `size` values of a saved parameter, or else those that compute() returns.
  template <class Compute>
  std::vector<double> saved_or(const char* name, std::size_t size, const Compute& compute) const {
    const auto found = saved.find(name);
    if (found == saved.end()) return compute();
    if (found->second.size() != size) throw_invalid(name, " must have ", size, " values");
    return found->second;
  }

  /// For each of `count` statistics, the median of statistic(row, i) over a few rows. The rows are
  /// wrapped into the box, and a statistic that is NaN counts as infinite. Without rows, gives 0.
  std::vector<double> sample_medians(
      std::size_t count, const std::function<double(Row, std::size_t)>& statistic) const {
    const std::vector<Id> chosen = sample_rows(rows.rows, 15);
    std::vector<double> row(columns());
    std::vector<double> values(count * chosen.size());
    for (std::size_t r = 0; r < chosen.size(); ++r) {
      job.checkpoint();
      rows.read(chosen[r], 1, row.data(), columns());
      for (std::size_t c = 0; c < box_size.size(); ++c) row[c] = wrap(row[c], box_size[c]);
      for (std::size_t i = 0; i < count; ++i) {
        values[i * chosen.size() + r] = simd::min(statistic(row, i), infinity);
      }
    }
    std::vector<double> medians(count);
    for (std::size_t i = 0; i < count && !chosen.empty(); ++i) {
      if (i % 4096 == 0) job.checkpoint();
      double* first = &values[i * chosen.size()];
      std::sort(first, first + chosen.size());
      medians[i] = first[chosen.size() / 2];
    }
    return medians;
  }

  /// A place among the rows. An embedding that rounds subtracts it first, so that its error follows
  /// the spread of the rows and not their offset. Subtracting it from a double cannot overflow.
  std::vector<double> origin() const {
    if (stays_sparse()) return std::vector<double>(columns());
    return saved_or("origin", columns(), [&] {
      return sample_medians(
          columns(), [](Row row, std::size_t c) { return std::abs(row[c]) < 1e290 ? row[c] : 0; });
    });
  }
};

}  // namespace detail
}  // namespace nearmost
