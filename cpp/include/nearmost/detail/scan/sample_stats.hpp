// Where most of the points lie, judged from a sample. It shapes the screens, but no proof uses it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "nearmost/detail/core/sample.hpp"
#include "nearmost/detail/scan/dataset.hpp"

namespace nearmost::detail {

/// Moves points to a new origin and unit. Then clamping each coordinate to [-limit, limit] brings
/// no two points farther apart, in any of the norms.
struct Frame {
  std::vector<double> centre;
  double scale = 1;

  /// Each coordinate is off by one rounding to T and two to double.
  template <class From, class T>
  void place(const From* point, double limit, T* out) const {
    simd::convert(point, centre.size(), out,
                  [limit, factor = scale, origin = centre.data()]<class V>(V value, std::size_t c) {
                    return simd::clamp((value - simd::load<V>(origin + c)) * factor, limit);
                  });
  }
};

class SampleStats {
 public:
  SampleStats(const Dataset& dataset, std::size_t wanted)
      : columns_(dataset.space.point_columns()) {
    const std::vector<Id> chosen = sample_rows(dataset.data.rows, wanted);
    RowReader reader(dataset.space);
    points_.reserve(chosen.size() * columns_);
    for (const std::size_t row : chosen) {
      const double* point = reader.points(dataset.data, {row, row + 1});
      points_.insert(points_.end(), point, point + columns_);
    }
    drop_outliers();
    // Some metrics put a row somewhere else when it is a query.
    for (std::size_t i = 0; dataset.space.traits().embeds && i < chosen.size(); i += 16) {
      const double* point = reader.points(dataset.data, {chosen[i], chosen[i] + 1U}, Role::queries);
      if (Chebyshev{}({point, columns_}, middle_) > 4 * bulk_) continue;
      points_.insert(points_.end(), point, point + columns_);
    }
    find_extent();
  }

  std::size_t size() const { return points_.size() / columns_; }
  std::size_t columns() const { return columns_; }
  Row point(std::size_t i) const { return Row(points_).subspan(i * columns_, columns_); }

  std::vector<double> mean() const {
    std::vector<double> total(columns_);
    const double share = 1 / static_cast<double>(size());
    for (std::size_t i = 0; i < size(); ++i) {
      const Row values = point(i);
      for (std::size_t c = 0; c < columns_; ++c) total[c] += values[c] * share;
    }
    return total;
  }

  /// The middle of the box around the sample, and its largest half side.
  const std::vector<double>& centre() const { return middle_; }
  double half_side() const { return usable(half_side_); }
  /// The largest Euclidean length from the centre, and between two of the points.
  double radius() const { return usable(radius_); }
  double diameter() const { return usable(diameter_); }

 private:
  static double usable(double size) { return size == 0 ? 1 : std::clamp(size, 1e-130, 1e130); }

  /// Keeps the points within five times the median distance from a rough median.
  void drop_outliers() {
    const auto median = [](double a, double b, double c) {
      return std::max(std::min(a, b), std::min(std::max(a, b), c));
    };
    const double* nine[9];
    for (std::size_t i = 0; i < 9; ++i) nine[i] = point(i * size() / 9).data();
    for (std::size_t c = 0; c < columns_; ++c) {
      const auto of = [&](std::size_t i) {
        return median(nine[i][c], nine[i + 3][c], nine[i + 6][c]);
      };
      middle_.push_back(median(of(0), of(1), of(2)));
    }
    std::vector<double> gaps(size());
    for (std::size_t i = 0; i < size(); ++i) gaps[i] = Chebyshev{}(point(i), middle_);
    std::vector<double> ranked = gaps;
    const auto half = ranked.begin() + std::ssize(ranked) / 2;
    std::nth_element(ranked.begin(), half, ranked.end());
    bulk_ = *half > 0 ? 5 * *half : infinity;
    std::size_t kept = 0;
    for (std::size_t i = 0; i < gaps.size(); ++i) {
      if (gaps[i] > bulk_) continue;
      if (kept < i) std::ranges::copy(point(i), &points_[kept * columns_]);
      ++kept;
    }
    points_.resize(kept * columns_);
  }

  void find_extent() {
    std::vector<double> low(columns_, infinity);
    std::vector<double> high(columns_, -infinity);
    for (std::size_t i = 0; i < size(); ++i) {
      const Row values = point(i);
      for (std::size_t c = 0; c < columns_; ++c) {
        low[c] = simd::min(low[c], values[c]);
        high[c] = simd::max(high[c], values[c]);
      }
    }
    for (std::size_t c = 0; c < columns_; ++c) middle_[c] = low[c] / 2 + high[c] / 2;
    half_side_ = Chebyshev{}(high, middle_);
    for (std::size_t i = 0; i < size(); ++i) {
      radius_ = std::max(radius_, Euclidean{}(point(i), middle_));
      diameter_ = std::max(diameter_, Euclidean{}(point(i), point((7 * i + size() / 2) % size())));
    }
  }

  std::size_t columns_;
  std::vector<double> points_;
  std::vector<double> middle_;
  double bulk_ = 0;
  double half_side_ = 0;
  double radius_ = 0;
  double diameter_ = 0;
};

}  // namespace nearmost::detail
