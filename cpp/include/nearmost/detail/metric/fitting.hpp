// What a metric uses to take its parameters from the indexed rows.
#pragma once

#include "nearmost/detail/core/copy.hpp"
#include "nearmost/detail/core/sparse_row.hpp"
#include "nearmost/detail/metric/fitted_metric.hpp"

namespace nearmost::detail {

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

/// Calls use(Row) on each row in order, once it is known to be finite.
inline void for_each_row(const FitData& data, const std::function<void(Row)>& use) {
  const std::size_t run = 1 + 2048 / data.columns();
  std::vector<double> values(std::min(run, data.rows.rows) * data.columns());
  for (std::size_t first = 0; first < data.rows.rows; first += run) {
    data.job.checkpoint();
    const std::size_t count = std::min(run, data.rows.rows - first);
    data.rows.read(first, count, values.data(), data.columns());
    const bool finite = all_finite(values.data(), count * data.columns());
    for (std::size_t i = 0; i < count; ++i) {
      if (!finite) check_finite(&values[i * data.columns()], data.columns(), Role::data, first + i);
      use(Row(values).subspan(i * data.columns(), data.columns()));
    }
  }
}

/// Calls use(column, value) on each stored value in order, once its row is known to be finite.
template <class Use>
void for_each_value(const FitData& data, const Use& use) {
  if (!data.rows.is_sparse()) {
    return for_each_row(data, [&](Row row) {
      for (std::size_t c = 0; c < row.size(); ++c) use(c, row[c]);
    });
  }
  Pacer pacer(data.job);
  for (std::size_t number = 0; number < data.rows.rows; ++number) {
    const SparseRow row = SparseRow::of(data.rows, number);
    row.check(Role::data, number);
    pacer.add(row.size());
    for (std::size_t i = 0; i < row.size(); ++i) {
      use(static_cast<std::size_t>(row.columns[i]), row.values[i]);
    }
  }
}

/// The `size` values of a saved parameter, or else those that compute() returns.
template <class Compute>
std::vector<double> saved_or(const FitData& data, const char* name, std::size_t size,
                             const Compute& compute) {
  const auto found = data.saved.find(name);
  if (found == data.saved.end()) return compute();
  if (found->second.size() != size) throw_invalid(name, " must have ", size, " values");
  return found->second;
}

/// For each of `count` statistics, the median of statistic(row, i) over a few rows. The rows are
/// wrapped into the box, and a statistic that is NaN counts as infinite. Without rows, gives 0.
inline std::vector<double> sample_medians(
    const FitData& data, std::size_t count,
    const std::function<double(Row, std::size_t)>& statistic) {
  const std::vector<Id> chosen = sample_rows(data.rows.rows, 15);
  std::vector<double> row(data.columns());
  std::vector<double> values(count * chosen.size());
  for (std::size_t r = 0; r < chosen.size(); ++r) {
    data.job.checkpoint();
    data.rows.read(chosen[r], 1, row.data(), data.columns());
    for (std::size_t c = 0; c < data.box_size.size(); ++c) row[c] = wrap(row[c], data.box_size[c]);
    for (std::size_t i = 0; i < count; ++i) {
      values[i * chosen.size() + r] = simd::min(statistic(row, i), infinity);
    }
  }
  std::vector<double> medians(count);
  for (std::size_t i = 0; i < count && !chosen.empty(); ++i) {
    if (i % 4096 == 0) data.job.checkpoint();
    double* first = &values[i * chosen.size()];
    std::sort(first, first + chosen.size());
    medians[i] = first[chosen.size() / 2];
  }
  return medians;
}

/// A place among the rows. An embedding that rounds subtracts it first, so that its error follows
/// the spread of the rows and not their offset. Subtracting it from a double cannot overflow.
inline std::vector<double> origin_of(const FitData& data) {
  if (data.stays_sparse()) return std::vector<double>(data.columns());
  return saved_or(data, "origin", data.columns(), [&] {
    return sample_medians(data, data.columns(), [](Row row, std::size_t c) {
      return std::abs(row[c]) < 1e290 ? row[c] : 0;
    });
  });
}

}  // namespace nearmost::detail
