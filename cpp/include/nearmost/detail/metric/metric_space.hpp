// A metric fitted to some data: turns input rows into prepared rows, and those into points.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "nearmost/detail/core/buffer.hpp"
#include "nearmost/detail/core/checks.hpp"
#include "nearmost/detail/core/rows.hpp"
#include "nearmost/detail/metric/bound_converter.hpp"
#include "nearmost/detail/metric/periodic.hpp"
#include "nearmost/detail/metric/sparse.hpp"

namespace nearmost::detail {

class MetricSpace {
 public:
  /// Fits the metric to `data`. `box_size` has each column's period, or is empty.
  MetricSpace(const Rows& data, const Metric& metric, Row box_size, Job& job)
      : MetricSpace(metric, {data, job, box_size}, 1) {
    if (traits().embedding && !merged_metric(data)) scale_ = scale_for(data);
  }

  /// With the scale given, as a saved index has it: a power of two that multiplies every point.
  MetricSpace(const Metric& metric, FitData data, double scale) : scale_(scale) {
    const bool periodic = !data.box_size.empty();
    if (merges(data.rows, metric.name(), periodic)) {
      data.rows.rows = 0;  // a SparseMetric takes nothing from the data
    } else if (data.columns() > max_dense_columns) {
      throw_invalid(
          "the data has ", data.columns(), " columns, but the most is ", max_dense_columns,
          "; only sparse data with euclidean, sqeuclidean, manhattan, cosine or inner_product ",
          "may have more");
    }
    if (periodic) check_per_column(data.box_size, "box_size", data.columns());
    metric_ = metric.fit(data);
    if (periodic) metric_ = std::make_shared<Periodic>(metric_, data);
  }

  /// Whether these rows are measured by a SparseMetric, and so are never made dense.
  static bool merges(const Rows& data, std::string_view metric, bool periodic) {
    return data.is_sparse() && !periodic && SparseMetric::named(metric);
  }

  /// What measures these rows as they are, if they are merged.
  std::optional<SparseMetric> merged_metric(const Rows& data) const {
    const std::string name = data.is_sparse() ? metric_->name() : "";
    return merges(data, name, !traits().periods.empty()) ? SparseMetric::named(name) : std::nullopt;
  }

  const FittedMetric& metric() const { return *metric_; }
  const MetricTraits& traits() const { return metric_->traits(); }
  double scale() const { return scale_; }
  std::size_t prepared_columns() const { return traits().prepared_columns; }
  /// Without an embedding, a point is the prepared row.
  std::size_t point_columns() const {
    return traits().embedding ? traits().embedding->columns : prepared_columns();
  }
  bool points_are_rows() const { return !traits().embeds && scale_ == 1; }
  /// Whether a point is the input row, unchanged.
  bool is_plain() const { return points_are_rows() && !traits().prepares; }

  /// Whether any finite row is valid and already prepared.
  bool takes_rows_as_given() const { return !traits().prepares && !traits().restricts_values; }

  /// Reads, checks and prepares rows, width() values apart.
  void load(const Rows& from, std::size_t first, std::size_t count, Role role, double* rows) const {
    const std::size_t columns = from.columns;
    from.read(first, count, rows, prepared_columns());
    if (prepared_columns() != columns || traits().restricts_values ||
        !all_finite(rows, count * columns)) {
      for (std::size_t i = 0; i < count; ++i) {
        check_finite(rows + i * prepared_columns(), columns, role, first + i, traits().allows_nan);
        if (traits().restricts_values)
          metric_->check(rows + i * prepared_columns(), role, first + i);
      }
    }
    if (traits().prepares) metric_->prepare(rows, count);
  }

  /// Reads and prepares rows that were checked before.
  void reload(const Rows& from, std::size_t first, std::size_t count, double* rows) const {
    from.read(first, count, rows, prepared_columns());
    if (traits().prepares) metric_->prepare(rows, count);
  }

  /// The points of prepared rows: `rows` itself, or else `points`, filled in.
  const double* embed(const double* rows, std::size_t count, Role role, double* points) const {
    if (points_are_rows()) return rows;
    metric_->embed(rows, count, role, points);
    // Pulling a coordinate in from beyond `wall` brings it no farther from any query that
    // margin() makes a promise for, and leaves it too far to be inside any radius.
    simd::convert(
        points, count * point_columns(), points,
        [scale = scale_](auto value, std::size_t) { return simd::clamp(value * scale, wall); });
    return points;
  }

  /// For keys between points.
  BoundConverter converter(const double* row, const double* point) const {
    if (!traits().embedding) return BoundConverter(traits().min_distance);
    const std::size_t columns = point_columns();
    std::vector<double> unscaled;
    if (scale_ != 1) {
      unscaled.resize(columns);
      metric_->embed(row, 1, Role::queries, unscaled.data());
    }
    QueryBounds bounds = metric_->query_bounds(row, scale_ == 1 ? point : unscaled.data());
    bounds.slack *= scale_;
    if (!points_are_rows() &&
        !(largest_magnitude({point, columns}) < BoundConverter::huge && bounds.slack >= 0)) {
      bounds.slack = infinity;
    }
    return {*metric_, bounds, scale_};
  }

  /// Measures `count` rows, each written in prepared form by fetch(i, row).
  template <class Fetch>
  void distances(const double* query, std::size_t count, const Fetch& fetch, double* out,
                 std::vector<double>& scratch) const {
    const std::size_t stride = prepared_columns();
    const std::size_t most = stride <= 16 ? 64 : 1;
    double* rows = reserve_aligned(scratch, most * stride);
    for (std::size_t first = 0; first < count; first += most) {
      const std::size_t some = std::min(most, count - first);
      for (std::size_t i = 0; i < some; ++i) fetch(first + i, rows + i * stride);
      metric_->distances(query, rows, nullptr, some, out + first);
    }
  }

  /// The points' columns in a periodic box. Empty without one.
  std::vector<PeriodicColumn> periods() const {
    std::vector<PeriodicColumn> scaled = traits().periods;
    for (auto& [period, extent] : scaled) {
      period *= scale_;
      extent = {extent.low * scale_, extent.high * scale_};
    }
    return scaled;
  }

 private:
  static constexpr double wall = 1e300;

  /// Keys stop telling rows apart beyond about 1e+-140, so data of such a scale is brought to 1.
  double scale_for(const Rows& data) const {
    const std::size_t samples = std::min<std::size_t>(data.rows, 16);
    const std::size_t columns = point_columns();
    std::vector<double> row(prepared_columns());
    std::vector<double> points(2 * columns);
    std::vector<double> gaps;
    for (std::size_t i = 0; i < samples; ++i) {
      // Unchecked, so that the first bad row of the data is the one that a later pass refuses.
      reload(data, i * data.rows / samples, 1, row.data());
      metric_->embed(row.data(), 1, Role::data, &points[i % 2 * columns]);
      const Row both = points;
      const double gap = Chebyshev{}(both.first(columns), both.last(columns));
      if (i > 0 && gap > 0) gaps.push_back(std::min(gap, wall));
    }
    if (gaps.empty()) return 1;
    std::sort(gaps.begin(), gaps.end());
    // Not the median, which a sentinel such as the largest double could take over.
    const int exponent = std::ilogb(gaps[gaps.size() / 4]);
    // An embedding can overflow before the zoom. That takes a row beyond about 1e295, which this
    // floor keeps beyond BoundConverter::huge, where nothing is promised.
    const int floor = traits().embeds ? -460 : -1000;
    return std::abs(exponent) < 330 ? 1 : std::ldexp(1.0, std::clamp(-exponent, floor, 1000));
  }

  std::shared_ptr<const FittedMetric> metric_;
  double scale_ = 1;
};

}  // namespace nearmost::detail
