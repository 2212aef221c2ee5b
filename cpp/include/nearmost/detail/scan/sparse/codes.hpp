// Sparse rows in float32, and what their sums prove about a distance.
//
// Each metric is a rising function of  V = w (B(q) + B(x)) - 2 G.  B is a row's bulk, and w is 0
// for inner_product and otherwise 1. G adds a gain for each shared column: the product of the two
// values or, for manhattan, the smaller magnitude if their signs agree. Rows are first scaled by
// a power of two or, for cosine, to length 1, with a bulk of 1 even if they are zero.
//
// Let u = 2^-24, and let the rows share at most n columns. The gains' magnitudes add up to at most
// (B(q) + B(x)) / 2. Rounding the codes, multiplying and adding them therefore moves 2 G by at most
// (n + 3) u (B(q) + B(x)). The few float32 steps that follow, the gap between a float32 and the
// next, and the float64 roundings of the distance and the bulks (of under 2^30 values) add less
// than 29 u of the same. Raising a code to `faint` moves a gain by at most `faint`, or by a part
// of u B that the 29 covers. So, with e = (n + 32) u,
//
//     V  >  (w - e) B(x) - 2 G  +  (w - e) B(q) - 4 (n + 1) faint,
//
// where G is the float32 sum. A bulk so large that a sum could overflow is NaN, and proves nothing.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <utility>

#include "nearmost/detail/metric/sparse.hpp"

namespace nearmost::detail {

/// Codes the values of one row.
class SparseCoder {
  using Kind = SparseMetric::Kind;

 public:
  /// No nonzero value has a smaller code, so no product of two is zero or subnormal.
  static constexpr double faint = 0x1p-60;

  /// The power of two that brings these values to about 1.
  static int exponent_of(Row values) {
    const double largest = largest_magnitude(values);
    return largest == 0 ? 0 : std::clamp(std::ilogb(largest), -1000, 1000);
  }

  /// For a finite row with this bulk, divided by 2^exponent unless the metric is cosine.
  SparseCoder(const SparseMetric& metric, Row values, double bulk, int exponent) {
    if (metric.is(Kind::cosine)) exponent = in_safe_range(bulk) ? 0 : exponent_of(values);
    if (exponent != 0) {
      scale_ = std::ldexp(1.0, -exponent);
      bulk = metric.bulk(values, scale_);
    }
    if (metric.is(Kind::cosine)) factor_ = 1 / std::sqrt(std::exchange(bulk, 1));
    bulk_ = static_cast<float>(bulk < 0x1p100 ? bulk : not_a_number);
  }

  /// Writes the code of each value. That of a zero is of no use.
  void encode(Row values, float* codes) const {
    simd::convert(values.data(), values.size(), codes, [this]<class V>(V value, std::size_t) {
      const V size = simd::max(simd::abs(value) * scale_ * factor_, simd::splat<V>(faint));
      return simd::with_sign(simd::min(size, simd::splat<V>(0x1p100)), value);
    });
  }

  float bulk() const { return bulk_; }

 private:
  double scale_ = 1;
  double factor_ = 1;
  float bulk_ = 0;
};

/// The bound above for one query. A row's score is the part of it that depends on the row.
class SparseBound {
  using Kind = SparseMetric::Kind;

 public:
  SparseBound() = default;

  /// The data were divided by 2^exponent, and the query by 2^own_exponent.
  SparseBound(const SparseMetric& metric, float bulk, std::size_t shared, int exponent,
              int own_exponent)
      : bulk_(bulk),
        error_(static_cast<double>(shared + 32) * 0x1p-24),
        floor_(4 * static_cast<double>(shared + 1) * SparseCoder::faint),
        least_(metric.is(Kind::inner_product) ? -infinity : 0),
        rooted_(metric.is(Kind::euclidean)) {
    const double weight = (metric.is(Kind::inner_product) ? 0 : 1) - error_;
    weight_ = static_cast<float>(weight);
    offset_ = weight * bulk_ - floor_;
    if (!rooted_ && !metric.is(Kind::manhattan)) exponent += own_exponent;
    if (metric.is(Kind::cosine) || metric.is(Kind::inner_product)) --exponent;
    unit_ = {std::ldexp(1.0, exponent / 2), std::ldexp(1.0, exponent - exponent / 2)};
    per_unit_ = {1 / unit_.first, 1 / unit_.second};
  }

  /// V is a float or a vector of them.
  template <class V>
  V score(V bulk, V gain) const {
    return weight_ * bulk - 2 * gain;
  }

  /// No more than the distance of a row with this score.
  double key(float score) const {
    const double value = score + offset_;
    return simd::max(unit_(rooted_ ? std::sqrt(std::max(value, 0.0)) : value) - tiny, least_);
  }

  /// No row at or within `distance` has this score or more.
  float bar(double distance) const {
    // An inner product that overflowed may stand for any that is large enough.
    const double value = per_unit_(std::max(distance, -largest) + tiny);
    const double score = (rooted_ ? value * std::abs(value) : value) - offset_;
    return static_cast<float>(std::clamp(score, -0x1p120, 0x1p120));
  }

  /// About how far a key falls short of the distance, for rows up to this bulk.
  double underestimate(float bulk) const {
    const double value = 2 * (error_ * (bulk_ + bulk) + floor_);
    return simd::min(unit_(rooted_ ? std::sqrt(value) : value) + 2 * tiny, infinity);
  }

 private:
  /// Covers a distance that was rounded among the subnormals.
  static constexpr double tiny = std::numeric_limits<double>::min();
  static constexpr double largest = std::numeric_limits<double>::max();

  /// Multiplies by a power of two that a double may not hold.
  struct Scale {
    double first = 1;
    double second = 1;

    double operator()(double value) const { return value * first * second; }
  };

  double bulk_ = 0;
  double error_ = 0;
  double floor_ = 0;
  double least_ = 0;
  bool rooted_ = false;
  float weight_ = 0;
  double offset_ = 0;
  Scale unit_;
  Scale per_unit_;
};

}  // namespace nearmost::detail
