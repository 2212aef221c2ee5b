// Where most of the points lie, judged from a sample. It tunes the filters, but no proof uses it.
#pragma once

#include "nearmost/detail/core/copy.hpp"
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

/// The size of a set of points.
struct Extent {
  std::vector<double> centre;
  double half_side = 0;  ///< the largest difference from the centre in one column
  double radius = 0;     ///< the largest Euclidean distance from the centre
  /// About the largest Euclidean distance between two points, in half of the columns (see below).
  double half_diameter = 0;
};

/// The larger of the distances between two points in the even pairs of columns, and in the odd.
template <class T>
double distance_in_halves(const T* a, const T* b, std::size_t columns) {
  double sums[4] = {};
  for (std::size_t c = 0; c < columns; ++c) sums[c % 4] += square(static_cast<double>(a[c] - b[c]));
  return std::sqrt(std::max(sums[0] + sums[1], sums[2] + sums[3]));
}

/// A sample of a dataset's points without its outliers. It is never empty.
class SampleStats {
 public:
  /// Takes fewer than `wanted` rows where they are very long.
  SampleStats(const Dataset& dataset, std::size_t wanted, Job& job)
      : columns_(dataset.space.point_columns()) {
    const std::vector<Id> chosen = sample_rows(
        dataset.data.rows, std::min(wanted, std::max<std::size_t>((1U << 23U) / columns_, 3)));
    RowReader reader(dataset.space);
    const auto read = [&](std::size_t i, Role role) {
      if (i % 16 == 15 || columns_ > 4096) job.checkpoint();
      return Row(reader.points(dataset.data, {chosen[i], chosen[i] + 1U}, role), columns_);
    };
    const auto add = [&](Row point) { points_.insert(points_.end(), point.begin(), point.end()); };
    points_.reserve((chosen.size() + chosen.size() / 16 + 1) * columns_);
    for (std::size_t i = 0; i < chosen.size(); ++i) add(read(i, Role::data));
    const std::vector<double> median = rough_median();
    const double max_gap = drop_outliers(median);
    // Some metrics put a row somewhere else when it is a query.
    for (std::size_t i = 0; dataset.space.traits().embeds && i < chosen.size(); i += 16) {
      const Row point = read(i, Role::queries);
      if (!(Chebyshev{}(point, median) > 4 * max_gap)) add(point);
    }
    job.checkpoint();
    find_extent();
  }

  std::size_t size() const { return points_.size() / columns_; }
  std::size_t columns() const { return columns_; }
  Row point(std::size_t i) const { return Row(points_).subspan(i * columns_, columns_); }
  /// Its centre is that of the bounding box, and its sizes lie between 1e-130 and 1e130.
  const Extent& extent() const { return extent_; }

  std::vector<double> mean() const {
    std::vector<double> total(columns_);
    const double share = 1 / static_cast<double>(size());
    for (std::size_t i = 0; i < size(); ++i) {
      const Row values = point(i);
      for (std::size_t c = 0; c < columns_; ++c) total[c] += values[c] * share;
    }
    return total;
  }

 private:
  /// Tukey's ninther of each column.
  std::vector<double> rough_median() const {
    const auto median = [](double a, double b, double c) {
      return std::max(std::min(a, b), std::min(std::max(a, b), c));
    };
    const double* nine[9];
    for (std::size_t i = 0; i < 9; ++i) nine[i] = point(i * size() / 9).data();
    std::vector<double> result(columns_);
    for (std::size_t c = 0; c < columns_; ++c) {
      const auto of = [&](std::size_t i) {
        return median(nine[i][c], nine[i + 3][c], nine[i + 6][c]);
      };
      result[c] = median(of(0), of(1), of(2));
    }
    return result;
  }

  /// Keeps the points within five times the median distance from `centre`, and returns that limit.
  double drop_outliers(Row centre) {
    std::vector<double> gaps(size());
    for (std::size_t i = 0; i < size(); ++i) gaps[i] = Chebyshev{}(point(i), centre);
    std::vector<double> ranked = gaps;
    const auto half = ranked.begin() + std::ssize(ranked) / 2;
    std::nth_element(ranked.begin(), half, ranked.end());
    const double max_gap = *half > 0 ? 5 * *half : infinity;
    std::size_t kept = 0;
    for (std::size_t i = 0; i < gaps.size(); ++i) {
      if (gaps[i] > max_gap) continue;
      if (kept < i) std::ranges::copy(point(i), &points_[kept * columns_]);
      ++kept;
    }
    points_.resize(kept * columns_);
    return max_gap;
  }

  void find_extent() {
    auto& [centre, half_side, radius, diameter] = extent_;
    centre.assign(columns_, infinity);
    std::vector<double> high(columns_, -infinity);
    for (std::size_t i = 0; i < size(); ++i) {
      const Row values = point(i);
      for (std::size_t c = 0; c < columns_; ++c) {
        centre[c] = simd::min(centre[c], values[c]);
        high[c] = simd::max(high[c], values[c]);
      }
    }
    for (std::size_t c = 0; c < columns_; ++c) centre[c] = centre[c] / 2 + high[c] / 2;
    half_side = Chebyshev{}(high, centre);
    for (std::size_t i = 0; i < size(); ++i) {
      radius = std::max(radius, Euclidean{}(point(i), centre));
      diameter = std::max(
          diameter, distance_in_halves(point(i).data(), point((7 * i + size() / 2) % size()).data(),
                                       columns_));
    }
    for (double* size : {&half_side, &radius, &diameter})
      *size = *size == 0 ? 1 : std::clamp(*size, 1e-130, 1e130);
  }

  std::size_t columns_;
  std::vector<double> points_;
  Extent extent_;
};

}  // namespace nearmost::detail
