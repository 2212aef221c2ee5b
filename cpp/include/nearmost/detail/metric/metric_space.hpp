// A metric fitted to some data: turns input rows into prepared rows, and those into points.
#pragma once

#include "nearmost/detail/core/cost_model.hpp"
#include "nearmost/detail/metric/bound_converter.hpp"
#include "nearmost/detail/metric/norms.hpp"
#include "nearmost/detail/metric/periodic.hpp"
#include "nearmost/detail/metric/sparse.hpp"

namespace nearmost::detail {

/// A row has three forms. The input row is checked and *prepared*, which is what the metric
/// measures. The prepared row is embedded and multiplied by the scale, which gives the *point* that
/// trees and filters bound. For a plain norm on data of ordinary size, all three are the same.
class MetricSpace {
 public:
  /// Fits the metric to `data`. `box_size` has each column's period, or is empty.
  MetricSpace(const Rows& data, const Metric& metric, Row box_size, Job& job)
      : MetricSpace(metric, {data, job, box_size}, 1) {
    if (traits().embedding && !sparse_metric_for(data)) scale_ = scale_for(data);
  }

  /// With the scale given, as a saved index has it: a power of two that multiplies every point.
  MetricSpace(const Metric& metric, const FitData& data, double scale) : scale_(scale) {
    const auto check_columns = [&](bool has_sparse_form) {
      if (data.columns() <= max_dense_columns || (has_sparse_form && data.stays_sparse())) return;
      throw_invalid(
          "the data has ", data.columns(), " columns, but the most is ", max_dense_columns,
          "; sparse data may have more under a metric that reads only the stored values, ",
          "such as euclidean, manhattan, cosine or minkowski");
    };
    check_columns(metric.has_sparse_form());
    if (!data.box_size.empty()) check_per_column(data.box_size, "box_size", data.columns());
    metric_ = metric.fit(data);
    if (!data.box_size.empty()) metric_ = std::make_shared<Periodic>(metric_, data);
    check_columns(traits().sparse_form.has_value());
  }

  /// The form of the metric that reads only stored values. Empty if the rows are dense, or if the
  /// metric has no such form, so that sparse rows are made dense as they are read.
  std::optional<SparseMetric> sparse_metric_for(const Rows& data) const {
    if (!data.is_sparse() || !traits().sparse_form) return {};
    return SparseMetric(*metric_);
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

  /// Reads, checks and prepares rows, and writes them prepared_columns() values apart.
  void load(const Rows& from, std::size_t first, std::size_t count, Role role, double* rows) const {
    const std::size_t columns = from.columns;
    from.read(first, count, rows, prepared_columns());
    if (prepared_columns() != columns || traits().restricts_values ||
        !all_finite(rows, count * columns)) {
      check_in_order({first, first + count}, [&](std::size_t number) {
        if (number < first) from.read(number, 1, rows, columns);
        const double* row = number < first ? rows : rows + (number - first) * prepared_columns();
        check_finite(row, columns, role, number, traits().allows_nan);
        if (traits().restricts_values) metric_->check(row, role, number);
      });
    }
    if (traits().prepares) metric_->prepare(rows, count);
  }

  /// Throws for the first row that load() would refuse.
  void check(const Rows& from, Role role, Job& job) const {
    if (from.rows == 0) return;
    job.for_ranges(from.rows, cost::copy_row(from.stored_values() / from.rows), [&](Range part) {
      if (sparse_metric_for(from)) return check_sparse_rows(from, part, role);
      const std::size_t run = std::min(part.size(), 1 + 2048 / from.columns);
      ThreadScratch<std::vector<double>, MetricSpace> scratch;
      double* rows = reserve_values(*scratch, run * prepared_columns());
      for (std::size_t first = part.begin; first < part.end; first += run) {
        load(from, first, std::min(run, part.end - first), role, rows);
      }
    });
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
    // Clamping is safe. It moves a point no farther from any query for which converter() gives a
    // finite slack, and leaves it beyond to_reduced_inside() of any radius.
    simd::convert(points, count * point_columns(), points,
                  [scale = scale_](auto value, std::size_t) {
                    return simd::clamp(value * scale, max_coordinate);
                  });
    return points;
  }

  /// The converter for one query, given its prepared row and its point. `for_boxes` says that
  /// every bound comes from a point or a box, and none from the triangle inequality.
  BoundConverter converter(const double* row, const double* point, bool for_boxes = false) const {
    if (!traits().embedding) return BoundConverter(traits().min_distance);
    const std::size_t columns = point_columns();
    std::vector<double> unscaled;
    if (scale_ != 1) {
      unscaled.resize(columns);
      metric_->embed(row, 1, Role::queries, unscaled.data());
    }
    QueryBounds bounds = metric_->query_bounds(row, scale_ == 1 ? point : unscaled.data());
    if (!for_boxes || scale_ != 1) bounds.slack += bounds.wrap_slack;
    bounds.slack *= scale_;
    if (!points_are_rows() &&
        !(largest_magnitude({point, columns}) < BoundConverter::max_safe_norm &&
          bounds.slack >= 0)) {
      bounds.slack = infinity;
    }
    return {*metric_, bounds, scale_};
  }

  /// The distances to `count` rows, each written in prepared form by fetch(i, row).
  template <class Fetch>
  void distances(const double* query, std::size_t count, const Fetch& fetch, double* out,
                 std::vector<double>& scratch) const {
    const std::size_t stride = prepared_columns();
    const std::size_t batch = stride <= 16 ? 64 : 1;
    double* rows = reserve_aligned(scratch, batch * stride);
    for (std::size_t first = 0; first < count; first += batch) {
      const std::size_t some = std::min(batch, count - first);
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
  static constexpr double max_coordinate = 1e300;

  /// Reduced distances stop telling rows apart beyond about 1e+-140, so data of such a scale is
  /// brought to 1.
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
      if (i > 0 && gap > 0) gaps.push_back(std::min(gap, max_coordinate));
    }
    if (gaps.empty()) return 1;
    std::sort(gaps.begin(), gaps.end());
    // Not the median, which a sentinel such as the largest double could take over.
    const int exponent = std::ilogb(gaps[gaps.size() / 4]);
    // An embedding can overflow before it is scaled. That takes a row beyond about 1e295, which
    // this limit keeps beyond BoundConverter::max_safe_norm, where nothing is promised.
    const int min_exponent = traits().embeds ? -460 : -1000;
    return std::abs(exponent) < 330 ? 1
                                    : std::ldexp(1.0, std::clamp(-exponent, min_exponent, 1000));
  }

  std::shared_ptr<const FittedMetric> metric_;
  double scale_ = 1;
};

}  // namespace nearmost::detail
