// (sum of w * |a - b|^p)^(1/p), for any p above 0.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <type_traits>
#include <utility>
#include <vector>

#include "nearmost/detail/metric/column_scaling.hpp"
#include "nearmost/detail/metric/metric.hpp"

namespace nearmost {

class Minkowski : public detail::ColumnScaling {
 public:
  static constexpr const char* registered_name = "minkowski";

  /// With an infinite p, the largest gap among the columns whose weight is not 0.
  explicit Minkowski(double p, std::vector<double> weights = {})
      : p_(p), weights_(std::move(weights)), weighted_(!weights_.empty()) {
    if (!(p > 0)) detail::throw_invalid("p must be above 0, but is ", p);
    if (p <= 16 && p == std::floor(p)) whole_p_ = static_cast<int>(p);
  }

  void fit(const detail::FitData& data) {
    if (!weighted_) weights_.assign(data.columns(), 1.0);
    detail::check_per_column(weights_, "w", data.columns());
    if (weighted_ && p_ >= 1) origin_ = data.origin();
    for (const double weight : weights_) {
      factors_.push_back(weight > 0 ? root(weight) : 0);
      largest_weight_ = std::max(largest_weight_, weight);
    }
  }

  /// For r >= p, Hoelder's inequality puts the r-norm between d^(1/r - 1/p) times the p-norm and
  /// the p-norm itself, and the other way round for r <= p. The nearest plain norm is tightest.
  void describe(detail::MetricTraits& traits) const {
    using detail::Norm;
    traits.weighs_gaps = true;
    traits.min_distance = 0;
    traits.embeds = weighted_ && p_ >= 1;
    traits.column_factors = factors_;
    traits.has_lower_bounds = p_ >= 1.0 / 64 && p_ <= 64;
    traits.extra_cost = whole_p_ > 0 ? 0.1 * whole_p_ : 10;
    if (p_ < 1) return;
    const Norm norm = p_ < 4.0 / 3 ? Norm::l1 : p_ <= 4 ? Norm::l2 : Norm::max;
    const double inverse_r = norm == Norm::l1 ? 1 : norm == Norm::l2 ? 0.5 : 0;
    const double ratio = std::pow(static_cast<double>(traits.columns), inverse_r - 1 / p_);
    traits.embedding = {norm, traits.columns, std::min(ratio, 1.0), std::max(ratio, 1.0)};
  }

  Parameters parameters() const {
    Parameters all{{"p", {p_}}};
    if (weighted_) all["w"] = weights_;
    if (!origin_.empty()) all["origin"] = origin_;
    return all;
  }

  double operator()(Row a, Row b) const {
    if (std::isinf(p_)) return detail::max_columns(a.size(), scaled_gaps(a, b));
    const double sum = detail::sum_columns(
        a.size(), [&](auto at) { return at(weights_) * power(simd::abs(at(a) - at(b))); });
    const bool is_manhattan = whole_p_ == 1 && !weighted_;  // and so has its bits
    if (is_manhattan || detail::in_safe_range(sum, largest_weight_)) return root(sum);
    return detail::rescaled_norm(
        a.size(), scaled_gaps(a, b), [this](auto gap) { return power(gap); },
        [this](double total) { return root(total); });
  }

  /// Claims nothing unless the sum is so far inside the safe range that the exact one is in it.
  simd::Doubles lower_bounds(Row a, detail::InterleavedRows b) const {
    const auto sum_of = [&](auto raise) {
      return detail::sum_floor(
          a.size(), [&](std::size_t c) { return weights_[c] * raise(simd::abs(a[c] - b[c])); });
    };
    const simd::Doubles sum =
        whole_p_ > 0 ? sum_of([this](simd::Doubles gap) { return power(gap); })
                     : sum_of([this](simd::Doubles gap) { return detail::power_floor(gap, p_); });
    const auto safe = sum >= 1e-279 * largest_weight_ && sum <= 1e299;
    return safe ? detail::power_floor(sum, 1 / p_) : simd::Doubles{};
  }

 private:
  template <class V>
  V power(V gap) const {
    V result = gap;
    if (whole_p_ > 0) {
      for (int i = 1; i < whole_p_; ++i) result *= gap;
    } else if constexpr (std::is_same_v<V, double>) {
      result = std::pow(gap, p_);
    } else {
      for (std::size_t lane = 0; lane < simd::lanes<double>; ++lane)
        result[lane] = power(gap[lane]);
    }
    return result;
  }

  double root(double sum) const {
    if (whole_p_ == 1) return sum;
    return whole_p_ == 2 ? std::sqrt(sum) : std::pow(sum, 1 / p_);
  }

  double p_;
  int whole_p_ = 0;
  std::vector<double> weights_;
  bool weighted_;
  double largest_weight_ = 1;
};

}  // namespace nearmost
