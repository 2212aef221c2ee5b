// Converts between one query's distances and the reduced distances that an index compares.
#pragma once

#include "nearmost/detail/metric/fitted_metric.hpp"

namespace nearmost::detail {

/// A reduced distance is the norm S between two embedded points (see embedding.hpp), squared if it
/// is L2, or a lower bound on that. It may carry the relative rounding error of any sum over the
/// columns, and may have underflowed or overflowed. Without an embedding it is the distance, with
/// infinity for NaN, or a lower bound on it. Every conversion errs on the side that keeps a row
/// from being lost.
class BoundConverter {
 public:
  /// For an index or a filter whose reduced distances are the distances themselves.
  explicit BoundConverter(double min_distance = -infinity)
      : bounds_{.min_distance = min_distance} {}

  /// The points were multiplied by `scale`, and the slack in `bounds` is in those units.
  BoundConverter(const FittedMetric& metric, QueryBounds bounds, double scale)
      : metric_(&metric), bounds_(bounds) {
    const Embedding& embedding = *metric.traits().embedding;
    squared_ = embedding.norm == Norm::l2;
    // A norm and a distance each take at most columns + 3 roundings. The rest covers libm, and the
    // rounded exponent in pow(x, 1 / p), which costs up to |log x| < 745 roundings.
    const double error = static_cast<double>(embedding.columns + 4096) * 2 * unit_roundoff;
    high_ = embedding.high * scale * (1 + error);
    low_ = embedding.low * scale * (1 - error);
    ratio_ = high_ / low_;
    bounds_.slack *= 1 + error;
    is_norm_ = embedding.norm == Norm::l2
                   ? metric.traits().reduced == MetricTraits::Reduced::square
                   : metric.traits().reduced == MetricTraits::Reduced::distance;
  }

  bool reduced_is_distance() const { return metric_ == nullptr; }
  /// Whether rows with clearly different reduced distances have their distances in the same order.
  bool is_tight() const { return ratio_ < 1.001 && bounds_.slack < infinity; }
  double min_distance() const { return bounds_.min_distance; }
  bool is_equidistant() const { return bounds_.is_equidistant; }
  double slack() const { return bounds_.slack; }
  double norm_to_reduced(double norm) const { return squared_ ? norm * norm : norm; }
  double reduced_to_norm(double reduced) const { return squared_ ? std::sqrt(reduced) : reduced; }

  /// No row at or within `distance` has a larger reduced distance.
  double to_reduced(double distance) const {
    if (!(distance < infinity)) return infinity;
    if (reduced_is_distance()) return distance;

    // Adding the smallest normal number covers a distance that was rounded among the subnormals.
    const double norm = high_ * to_norm(distance + tiny) + bounds_.slack;
    return norm < max_safe_norm ? norm_to_reduced(std::max(norm, min_safe_norm)) : infinity;
  }

  /// A row is within `distance` if its full reduced distance, not a lower bound, is at most this:
  /// to_norm() of its distance is then strictly the smaller, and to_norm() never decreases.
  double to_reduced_inside(double distance) const {
    if (reduced_is_distance()) return std::min(distance, std::numeric_limits<double>::max());
    const double norm = low_ * to_norm(distance - tiny) - bounds_.slack;
    return norm > min_safe_norm ? norm_to_reduced(std::min(norm, max_safe_norm)) : -1;
  }

  /// Estimates to_reduced() of the largest distance that a row could have, given a lower bound
  /// whose norm is about `underestimate` too low. Whoever prunes with it must check it afterwards.
  class Guess {
   public:
    Guess() = default;
    Guess(const BoundConverter& converter, double underestimate)
        : squared_(converter.squared_), plain_(converter.reduced_is_distance()) {
      factor_ = converter.ratio_;
      offset_ = (factor_ + 1) * converter.bounds_.slack + factor_ * underestimate;
    }

    bool is_useful() const { return offset_ < infinity; }

    double operator()(double reduced) const {
      if (plain_) return offset_ < infinity ? reduced + offset_ : infinity;
      if (!squared_) return std::max(reduced, 2 * min_safe_norm) * factor_ + offset_;
      reduced = std::max(reduced, 4 * min_safe_norm * min_safe_norm);
      return offset_ == 0 ? reduced * square(factor_)
                          : square(std::sqrt(reduced) * factor_ + offset_);
    }

   private:
    bool squared_ = false;
    bool plain_ = true;
    double factor_ = 1;
    double offset_ = 0;
  };

  /// Between these norms, over- and underflow leave the relative error of a sum as it is.
  static constexpr double min_safe_norm = 1e-140;
  static constexpr double max_safe_norm = 1e150;

 private:
  static constexpr double tiny = std::numeric_limits<double>::min();

  double to_norm(double distance) const {
    return is_norm_ ? std::max(distance, 0.0) : metric_->to_norm(distance, bounds_.size);
  }

  const FittedMetric* metric_ = nullptr;
  QueryBounds bounds_;
  bool squared_ = false;
  double high_ = 1;
  double low_ = 1;
  double ratio_ = 1;
  bool is_norm_ = false;  // the distance is S, which saves a call
};

}  // namespace nearmost::detail
