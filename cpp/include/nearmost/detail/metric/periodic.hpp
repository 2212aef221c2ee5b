// Periodic boundaries: a metric under the minimum-image convention.
#pragma once

#include "nearmost/detail/core/buffer.hpp"
#include "nearmost/detail/core/thread_scratch.hpp"
#include "nearmost/detail/metric/fitting.hpp"

namespace nearmost::detail {

/// The gap between two wrapped coordinates whose difference has this size, which is at most 1.5
/// periods. An infinite period leaves the size as it is. V is a double or a vector of them.
template <class V>
inline V periodic_gap(V size, double period) {
  return simd::min(simd::abs(period - size), size);
}

/// A prepared row has each coordinate wrapped, which is exact. A distance is the inner metric's
/// over each column's periodic_gap(), and the embedding's norm is taken over such gaps too.
class Periodic final : public FittedMetric {
 public:
  Periodic(std::shared_ptr<const FittedMetric> inner, const FitData& data)
      : inner_(std::move(inner)),
        box_size_(data.box_size.begin(), data.box_size.end()),
        zeros_(data.columns()) {
    traits_ = inner_->traits();
    if (!traits_.depends_on_gaps) {
      throw_invalid(
          "box_size works with euclidean, sqeuclidean, manhattan, chebyshev, minkowski and ",
          "seuclidean, not with this metric");
    }
    const std::size_t columns = data.columns();
    extent_ = saved_or(data, "extent", 2 * columns, [&] { return extent_of(data); });
    std::vector<double> corners(2 * columns);
    inner_->embed(extent_.data(), 2, Role::data, corners.data());
    for (std::size_t c = 0; c < columns; ++c) {
      const double period = period_among_points(c);
      traits_.periods.push_back(
          {period > 0 ? period : infinity, {corners[c], corners[columns + c]}});
    }
    traits_.prepares = true;
    traits_.sparse_form.reset();
    traits_.has_lower_bounds = false;
  }

  std::string name() const override { return inner_->name(); }

  Parameters parameters() const override {
    Parameters all = inner_->parameters();
    all["box_size"] = box_size_;
    all["extent"] = extent_;
    return all;
  }

  void prepare(double* rows, std::size_t count) const override {
    for (std::size_t i = 0; i < count; ++i) {
      for (const double period : box_size_) {
        *rows = wrap(*rows, period);
        ++rows;
      }
    }
  }

  void distances(const double* query, const double* rows, const Id* chosen, std::size_t count,
                 double* out) const override {
    ThreadScratch<std::vector<double>, Periodic> scratch;
    const std::size_t columns = traits_.columns;
    double* gaps = reserve_values(*scratch, count * columns);
    for (std::size_t i = 0; i < count; ++i) {
      const double* row = rows + (chosen == nullptr ? i : chosen[i]) * columns;
      for (std::size_t c = 0; c < columns; ++c) {
        const double size = std::abs(query[c] - row[c]);
        gaps[i * columns + c] = box_size_[c] == 0 ? size : periodic_gap(size, box_size_[c]);
      }
    }
    inner_->distances(zeros_.data(), gaps, nullptr, count, out);
  }

  void embed(const double* rows, std::size_t count, Role role, double* points) const override {
    inner_->embed(rows, count, role, points);
  }

  /// A gap that is taken across the boundary errs by roundings of the period, not of the gap. There
  /// are fewer than 16 in the distance, the two points and the radii of two balls together. Where
  /// the query and the rows span at most 63/64 of a period, such a gap is at least 1/64 of it, and
  /// the error is a relative one that BoundConverter allows for. So a huge period costs no slack.
  /// Nor does it for a box around points that are the rows, whose gaps are the metric's own.
  QueryBounds query_bounds(const double* query, const double* point) const override {
    QueryBounds bounds = inner_->query_bounds(query, point);
    const std::size_t columns = traits_.columns;
    double& slack = traits_.embeds ? bounds.slack : bounds.wrap_slack;
    for (std::size_t c = 0; c < columns; ++c) {
      const double span = std::max(query[c], extent_[columns + c]) - std::min(query[c], extent_[c]);
      if (span > box_size_[c] * (63.0 / 64)) slack += 16 * unit_roundoff * period_among_points(c);
    }
    return bounds;
  }

  double to_norm(double distance, double size) const override {
    return inner_->to_norm(distance, size);
  }

 private:
  double period_among_points(std::size_t c) const {
    return box_size_[c] > 0 && traits_.embeds ? box_size_[c] * traits_.column_factors[c]
                                              : box_size_[c];
  }

  static std::vector<double> extent_of(const FitData& data) {
    const std::size_t columns = data.columns();
    std::vector<double> extent(columns, infinity);
    extent.resize(2 * columns, -infinity);
    for_each_row(data, [&](Row row) {
      for (std::size_t c = 0; c < columns; ++c) {
        const double x = wrap(row[c], data.box_size[c]);
        extent[c] = std::min(extent[c], x);
        extent[columns + c] = std::max(extent[columns + c], x);
      }
    });
    return extent;
  }

  std::shared_ptr<const FittedMetric> inner_;
  std::vector<double> box_size_;  // 0 where a column is open
  std::vector<double> zeros_;
  std::vector<double> extent_;  // of the prepared rows: each column's minimum, then each maximum
};

}  // namespace nearmost::detail
