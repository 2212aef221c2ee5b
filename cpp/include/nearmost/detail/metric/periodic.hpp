// A metric in a box whose opposite walls are joined.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "nearmost/detail/core/reserve.hpp"
#include "nearmost/detail/core/thread_scratch.hpp"
#include "nearmost/detail/metric/column_scaling.hpp"
#include "nearmost/detail/metric/metric.hpp"

namespace nearmost::detail {

/// Wraps each row into the box, and measures the shorter way round in each column.
class Periodic final : public FittedMetric {
 public:
  /// A length of 0 leaves its column open.
  Periodic(std::shared_ptr<const FittedMetric> inner, std::vector<double> box_size)
      : inner_(std::move(inner)), lengths_(std::move(box_size)), origin_(lengths_.size()) {
    traits_ = inner_->traits();
    if (!traits_.weighs_gaps) {
      throw_invalid(
          "box_size works with euclidean, sqeuclidean, manhattan, chebyshev, minkowski and ",
          "seuclidean, not with this metric");
    }
    check_per_column(lengths_, "box_size", traits_.columns);
    traits_.prepares = true;
    traits_.has_lower_bounds = false;
    traits_.periods.resize(traits_.columns);
    inner_->embed(lengths_.data(), 1, Role::data, traits_.periods.data());
    // Going round subtracts from a period, and so errs by roundings of the period, not of the gap.
    slack_ = 8 * unit_roundoff * total_magnitude(traits_.periods);
    std::replace(traits_.periods.begin(), traits_.periods.end(), 0.0, infinity);
  }

  std::string name() const override { return inner_->name(); }

  Parameters parameters() const override {
    Parameters all = inner_->parameters();
    all["box_size"] = lengths_;
    return all;
  }

  void check(const double* /*row*/, Role /*role*/, std::size_t /*number*/) const override {}

  void prepare(double* rows, std::size_t count) const override {
    for (double* row = rows; row < rows + count * traits_.prepared_columns;
         row += traits_.prepared_columns) {
      for (std::size_t c = 0; c < traits_.prepared_columns; ++c) {
        const double length = lengths_[c];
        if (length == 0 || (row[c] >= 0 && row[c] < length)) continue;
        row[c] = std::fmod(row[c], length);
        if (row[c] < 0) row[c] += length;
        if (row[c] == length) row[c] = 0;
      }
    }
  }

  void distances(const double* query, const double* rows, const Id* chosen, std::size_t count,
                 double* out) const override {
    ThreadScratch<std::vector<double>, Periodic> scratch;
    const std::size_t width = traits_.prepared_columns;
    double* gaps = reserve_values(*scratch, count * width);
    for (std::size_t i = 0; i < count; ++i) {
      const double* row = rows + (chosen == nullptr ? i : chosen[i]) * width;
      for (std::size_t c = 0; c < width; ++c) {
        const double gap = std::abs(query[c] - row[c]);
        gaps[i * width + c] = lengths_[c] == 0 ? gap : std::min(gap, lengths_[c] - gap);
      }
    }
    inner_->distances(origin_.data(), gaps, nullptr, count, out);
  }

  void embed(const double* rows, std::size_t count, Role role, double* points) const override {
    inner_->embed(rows, count, role, points);
  }

  QueryBounds query_bounds(const double* query, const double* point) const override {
    QueryBounds bounds = inner_->query_bounds(query, point);
    bounds.slack += slack_;
    return bounds;
  }

  double to_norm(double distance, double size) const override {
    return inner_->to_norm(distance, size);
  }

 private:
  std::shared_ptr<const FittedMetric> inner_;
  std::vector<double> lengths_;
  std::vector<double> origin_;
  double slack_ = 0;
};

}  // namespace nearmost::detail
