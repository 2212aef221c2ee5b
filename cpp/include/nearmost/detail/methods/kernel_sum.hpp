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

/// A running log-sum-exp: the sum is held in units of e^shift, the largest kernel value so far. A
/// row's share is its weight over the total weight, so the shares add up to 1.
class KernelSum {
 public:
  KernelSum(const KernelShape& shape, Tolerance tolerance) : shape_(shape), tolerance_(tolerance) {
    raise_shift(std::max(shape.exponent(infinity), std::numeric_limits<double>::lowest()));
  }

  double log_mean() const { return shift_ + std::log(sum_); }

  /// Adds rows whose shares are `scale` times their weights, or `scale` if those are null. Both
  /// arrays need SIMD padding, finite for the weights. The distances are overwritten.
  void add(double* distances, const double* weights, std::size_t count, double scale) {
    const auto shares = [&](std::size_t at) {
      return weights == nullptr ? simd::splat(scale) : simd::load(weights + at) * scale;
    };
    const simd::Doubles infinite = simd::splat(infinity);
    const auto lane = simd::lane_numbers<simd::Doubles>();
    simd::Doubles nearest = infinite;
    for (std::size_t at = 0; at < count; at += simd::lanes<double>) {
      simd::Doubles some = simd::min(simd::load(distances + at), infinite);
      some = lane < static_cast<double>(count - at) ? some : infinite;
      some = shares(at) > 0 ? some : infinite;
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

  /// Adds an estimate for rows that lie between two distances, and returns true, if the tolerance
  /// allows it. They may use their own relative tolerance, plus their part of the unused error
  /// budget, which they divide by weight with the `pending` share of rows still to come. So
  /// `error_` never exceeds the tolerance of `sum_ - error_`, which is at most the true sum.
  bool estimate(Interval distances, double share, double pending) {
    simd::Doubles ends = simd::splat(distances.high);
    ends[0] = distances.low;
    const simd::Doubles heights = shape_.heights(ends, shift_);
    if (heights[0] > below_ceiling) return false;
    const double lower = share * heights[1];
    const double error = share * (heights[0] - heights[1]) / 2;
    const double relative = std::max(tolerance_.relative, unit_roundoff);
    const double budget_left = std::max(absolute_ + relative * (sum_ - error_) - error_, 0.0);
    if (!(error <= relative * lower + budget_left * (share / (share + pending)))) return false;
    sum_ += lower + error;
    error_ += error;
    return true;
  }

 private:
  static constexpr double below_ceiling = 1e100;

  void raise_shift(double shift) {
    if (!(shift > shift_)) return;
    const double shrink = std::exp(shift_ - shift);
    sum_ *= shrink;
    error_ *= shrink;
    absolute_ = std::exp(tolerance_.log_absolute - shift);
    shift_ = shift;
  }

  const KernelShape& shape_;
  Tolerance tolerance_;
  double shift_ = -infinity;
  double sum_ = 0;
  double error_ = 0;  ///< bounds the error of the estimates in `sum_`
  double absolute_ = 0;
};

}  // namespace nearmost::detail
