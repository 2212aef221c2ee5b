// Converts between one query's distances and the keys that an index compares, erring outward.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "nearmost/detail/metric/metric.hpp"

namespace nearmost::detail {

/// A key is the norm S of the embedding's promise, squared if it is L2, or a lower bound on it.
/// It may carry the relative rounding error of any sum over the columns, and may have underflowed
/// or overflowed. Where there is no embedding the key is the distance, with infinity for NaN, or a
/// lower bound on it if the probe has a shortfall.
class BoundConverter {
 public:
  /// Keys are distances.
  explicit BoundConverter(double least = -infinity) : bounds_{.min_distance = least} {}

  /// The points were multiplied by `zoom`, and the placement's slack is in those units.
  BoundConverter(const FittedMetric& measure, QueryBounds bounds, double scale)
      : metric_(&measure), bounds_(bounds) {
    const Embedding& embedding = *measure.traits().embedding;
    squared_ = embedding.norm == Norm::l2;
    // A key and a distance each take at most columns + 3 roundings. The rest covers libm, and the
    // rounded exponent in pow(x, 1 / p), which costs up to |log x| < 745 roundings.
    const double error = static_cast<double>(embedding.columns + 4096) * 2 * unit_roundoff;
    high_ = embedding.high * scale * (1 + error);
    low_ = embedding.low * scale * (1 - error);
    ratio_ = high_ / low_;
    bounds_.slack *= 1 + error;
    is_norm_ = embedding.norm == Norm::l2
                   ? measure.traits().reduced == MetricTraits::Reduced::square
                   : measure.traits().reduced == MetricTraits::Reduced::distance;
  }

  bool reduced_is_distance() const { return metric_ == nullptr; }
  /// Whether rows with clearly different keys have their distances in the same order.
  bool is_tight() const { return ratio_ < 1.001 && bounds_.slack < infinity; }
  double min_distance() const { return bounds_.min_distance; }
  bool is_equidistant() const { return bounds_.is_equidistant; }
  double slack() const { return bounds_.slack; }
  double norm_to_reduced(double norm) const { return squared_ ? norm * norm : norm; }
  double reduced_to_norm(double key) const { return squared_ ? std::sqrt(key) : key; }

  /// No row at or within `distance` has a larger key.
  double to_reduced(double distance) const {
    if (!(distance < infinity)) return infinity;
    if (reduced_is_distance()) return distance;

    // Adding the smallest normal number covers a distance that was rounded among the subnormals.
    const double norm = high_ * to_norm(distance + tiny) + bounds_.slack;
    return norm < huge ? norm_to_reduced(std::max(norm, faint)) : infinity;
  }

  /// A row whose key is no mere bound, and at most this, is within `distance`: its span is
  /// strictly the smaller, and to_norm() never decreases.
  double to_reduced_inside(double distance) const {
    if (reduced_is_distance()) return std::min(distance, std::numeric_limits<double>::max());
    const double norm = low_ * to_norm(distance - tiny) - bounds_.slack;
    return norm > faint ? norm_to_reduced(std::min(norm, huge)) : -1;
  }

  /// About the reach of the farthest row that could have this key, if keys fall `shortfall` below
  /// the norm. Only a guess: whoever uses it checks it against reach() afterwards.
  class Guess {
   public:
    Guess() = default;
    Guess(const BoundConverter& converter, double underestimate)
        : squared_(converter.squared_), plain_(converter.reduced_is_distance()) {
      factor_ = converter.ratio_;
      offset_ = (factor_ + 1) * converter.bounds_.slack + factor_ * underestimate;
    }

    bool is_useful() const { return offset_ < infinity; }

    double operator()(double key) const {
      if (plain_) return offset_ < infinity ? key + offset_ : infinity;
      if (!squared_) return std::max(key, 2 * faint) * factor_ + offset_;
      key = std::max(key, 4 * faint * faint);
      return offset_ == 0 ? key * square(factor_) : square(std::sqrt(key) * factor_ + offset_);
    }

   private:
    bool squared_ = false;
    bool plain_ = true;
    double factor_ = 1;
    double offset_ = 0;
  };

  /// Between these norms, over- and underflow leave a key's relative error as it was.
  static constexpr double faint = 1e-140;
  static constexpr double huge = 1e150;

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
