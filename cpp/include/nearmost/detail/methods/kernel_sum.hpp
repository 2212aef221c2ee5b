// One query's weighted mean of a kernel, kept so that it cannot underflow far from the data.
#pragma once

#include "nearmost/detail/core/selection.hpp"
#include "nearmost/detail/methods/kernel.hpp"
#include "nearmost/detail/metric/embedding.hpp"

namespace nearmost::detail {

/// The mean may be off by exp(log_absolute) + relative * itself.
struct Tolerance {
  double log_absolute;
  double relative;
};

/// Works in units of e^shift, the largest height so far. The shares of all rows add up to 1.
class KernelSum {
 public:
  KernelSum(const KernelShape& shape, Tolerance tolerance) : shape_(shape), tolerance_(tolerance) {
    raise_shift(std::max(shape.exponent(infinity), std::numeric_limits<double>::lowest()));
  }

  double log_mean() const { return shift_ + std::log(sum_); }

  /// Adds rows whose shares are `scale` times their weights, or `scale` if those are null. Both
  /// arrays need an overhang, with finite weights, and the distances are overwritten.
  void add(double* distances, const double* weights, std::size_t count, double scale) {
    const auto shares = [&](std::size_t at) {
      return weights == nullptr ? simd::splat(scale) : simd::load(weights + at) * scale;
    };
    const simd::Doubles nowhere = simd::splat(infinity);
    const auto lane = simd::lane_numbers<simd::Doubles>();
    simd::Doubles nearest = nowhere;
    for (std::size_t at = 0; at < count; at += simd::lanes<double>) {
      simd::Doubles some = simd::min(simd::load(distances + at), nowhere);
      some = lane < static_cast<double>(count - at) ? some : nowhere;
      some = shares(at) > 0 ? some : nowhere;
      simd::store(distances + at, some);
      nearest = simd::min(nearest, some);
    }
    raise_shift(shape_.exponent(simd::lowest(nearest)));
    simd::Doubles added{};
    for (std::size_t at = 0; at < count; at += simd::lanes<double>) {
      added += shares(at) * shape_.heights(simd::load(distances + at), shift_);
    }
    sum_ += simd::sum(added);
  }

  /// Adds rows known only to lie between two distances, if the tolerance allows it. They may use
  /// their own relative error, and what is unspent in proportion to the shares still `pending`.
  /// So `spent_` never exceeds the tolerance of `sum_ - spent_`, which is at most the true sum.
  bool estimate(Interval distances, double share, double pending) {
    simd::Doubles ends = simd::splat(distances.high);
    ends[0] = distances.low;
    const simd::Doubles heights = shape_.heights(ends, shift_);
    if (heights[0] > below_ceiling) return false;
    const double least = share * heights[1];
    const double error = share * (heights[0] - heights[1]) / 2;
    const double relative = std::max(tolerance_.relative, unit_roundoff);
    const double unspent = std::max(absolute_ + relative * (sum_ - spent_) - spent_, 0.0);
    if (!(error <= relative * least + unspent * (share / (share + pending)))) return false;
    sum_ += least + error;
    spent_ += error;
    return true;
  }

 private:
  static constexpr double below_ceiling = 1e100;

  void raise_shift(double shift) {
    if (!(shift > shift_)) return;
    const double shrink = std::exp(shift_ - shift);
    sum_ *= shrink;
    spent_ *= shrink;
    absolute_ = std::exp(tolerance_.log_absolute - shift);
    shift_ = shift;
  }

  const KernelShape& shape_;
  Tolerance tolerance_;
  double shift_ = -infinity;
  double sum_ = 0;
  double spent_ = 0;  ///< bounds the error of the estimates in `sum_`
  double absolute_ = 0;
};

}  // namespace nearmost::detail
