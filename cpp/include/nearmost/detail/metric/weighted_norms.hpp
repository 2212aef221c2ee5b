// The norms of a difference whose columns have weights: Minkowski and standardized Euclidean.
#pragma once

#include "nearmost/detail/core/cost_model.hpp"
#include "nearmost/detail/metric/moments.hpp"
#include "nearmost/detail/metric/norms.hpp"

namespace nearmost {
namespace detail {

/// The embedding of a weighted norm: each column, measured from an origin, times a factor.
class ColumnScaling {
 public:
  void embed(Row row, Role /*role*/, double* point) const {
    for (std::size_t c = 0; c < row.size(); ++c) point[c] = (row[c] - origin_[c]) * factors_[c];
  }

  /// Each coordinate is off by two roundings or an underflow, and a row's point is no longer than
  /// the query's plus S. So both points together move by at most this and a few roundings of S.
  static QueryBounds query_bounds(Row /*query*/, Row point) {
    const double underflow = static_cast<double>(point.size()) * std::numeric_limits<double>::min();
    return {.slack = 6 * unit_roundoff * total_magnitude(point) + underflow};
  }

 protected:
  auto scaled_gaps(Row a, Row b) const {
    return [this, a, b](auto at) { return scaled_gap(at(a), at(b), at(factors_)); };
  }

  std::vector<double> factors_;
  std::vector<double> origin_;
  double max_weight_ = 1;
};

}  // namespace detail

/// (sum of w |a - b|^p)^(1/p), for any p above 0.
class Minkowski : public detail::ColumnScaling {
 public:
  static constexpr const char* registered_name = "minkowski";

  /// With an infinite p, the largest gap among the columns whose weight is not 0.
  explicit Minkowski(double p, std::vector<double> weights = {})
      : power_(p), weights_(std::move(weights)), weighted_(!weights_.empty()) {
    if (!(p > 0)) detail::throw_invalid("p must be above 0, but is ", p);
  }

  void fit(const detail::FitData& data) {
    if (!weighted_ && data.stays_sparse()) return;
    if (!weighted_) weights_.assign(data.columns(), 1.0);
    detail::check_per_column(weights_, "w", data.columns());
    if (weighted_ && power_.p >= 1) origin_ = detail::origin_of(data);
    for (const double weight : weights_) {
      factors_.push_back(weight > 0 ? (weight == 1 ? 1 : power_.root(weight)) : 0);
      max_weight_ = std::max(max_weight_, weight);
      factors_fit_ = factors_fit_ && (weight == 0 || std::isnormal(factors_.back()));
    }
  }

  /// For r >= p, Hoelder's inequality puts the r-norm between d^(1/r - 1/p) times the p-norm and
  /// the p-norm itself, and the other way round for r <= p. The nearest plain norm is tightest.
  void describe(detail::MetricTraits& traits) const {
    using detail::Norm;
    const double p = power_.p;
    traits.depends_on_gaps = true;
    traits.embeds = !origin_.empty();
    if (weighted_) traits.column_factors = factors_;
    if (!factors_fit_) traits.sparse_form.reset();
    traits.has_lower_bounds = p >= 1.0 / 64 && p <= 64;
    traits.extra_cost =
        power_.whole > 0 ? detail::cost::column_products(power_.whole) : detail::cost::column_pow;
    if (p < 1) return;
    const Norm norm = p < 4.0 / 3 ? Norm::l1 : p <= 4 ? Norm::l2 : Norm::max;
    const double inverse_r = norm == Norm::l1 ? 1 : norm == Norm::l2 ? 0.5 : 0;
    const double ratio = std::pow(static_cast<double>(traits.columns), inverse_r - 1 / p);
    traits.embedding = {norm, traits.columns, std::min(ratio, 1.0), std::max(ratio, 1.0)};
  }

  Parameters parameters() const {
    Parameters all{{"p", {power_.p}}};
    if (weighted_) all["w"] = weights_;
    if (!origin_.empty()) all["origin"] = origin_;
    return all;
  }

  double operator()(Row a, Row b) const {
    if (std::isinf(power_.p)) return detail::max_columns(a.size(), scaled_gaps(a, b));
    const double sum = detail::sum_columns(
        a.size(), [&](auto at) { return at(weights_) * power_(simd::abs(at(a) - at(b))); });
    const bool is_manhattan = power_.whole == 1 && !weighted_;  // and so has its bits
    if (is_manhattan || detail::in_safe_range(sum, max_weight_)) return power_.root(sum);
    return detail::rescaled_norm(a.size(), scaled_gaps(a, b), power_);
  }

  detail::SparseForm sparse_form() const { return detail::SparseForm::norm(power_.p); }

  double unweighted(Row a, Row b) const {
    const auto gap = [a, b](auto at) { return simd::abs(at(a) - at(b)); };
    if (std::isinf(power_.p)) return detail::max_columns(a.size(), gap);
    const double sum = detail::sum_columns(a.size(), [&](auto at) { return power_(gap(at)); });
    if (power_.whole == 1 || detail::in_safe_range(sum)) return power_.root(sum);
    return detail::rescaled_norm(a.size(), gap, power_);
  }

  /// Gives 0 unless the sum is so far inside the safe range that the exact sum is inside it too.
  simd::Doubles lower_bounds(Row a, detail::InterleavedRows b) const {
    const auto sum_of = [&](auto raise) {
      return detail::sum_lower_bound(
          a.size(), [&](std::size_t c) { return weights_[c] * raise(simd::abs(a[c] - b[c])); });
    };
    const auto roughly = [&](simd::Doubles gap) { return detail::pow_lower_bound(gap, power_.p); };
    const simd::Doubles sum = power_.whole > 0 ? sum_of(power_) : sum_of(roughly);
    const auto safe = sum >= 1e-279 * max_weight_ && sum <= 1e299;
    return safe ? detail::pow_lower_bound(sum, 1 / power_.p) : simd::Doubles{};
  }

 private:
  detail::Power power_;
  std::vector<double> weights_;
  bool weighted_;
  bool factors_fit_ = true;  // no weight's root has overflowed or underflowed
};

/// sqrt(sum of (a - b)^2 / V).
class StandardizedEuclidean : public detail::ColumnScaling {
 public:
  static constexpr const char* registered_name = "seuclidean";

  /// Without `variances`, uses the sample variances of the indexed rows. With `units`, they are
  /// the variances of the columns times their units.
  explicit StandardizedEuclidean(std::vector<double> variances = {}, std::vector<double> units = {})
      : variances_(std::move(variances)), units_(std::move(units)) {}

  void fit(const detail::FitData& data) {
    if (variances_.empty()) {
      detail::Moments moments(data, "V");
      variances_ = std::move(moments.variances);
      units_ = std::move(moments.units);
    }
    detail::check_per_column(variances_, "V", data.columns());
    if (units_.empty()) units_.assign(data.columns(), 1.0);
    detail::check_per_column(units_, "units", data.columns());
    origin_ = detail::origin_of(data);
    for (std::size_t c = 0; c < data.columns(); ++c) {
      if (variances_[c] == 0) detail::throw_invalid("V must be positive, but is 0 for column ", c);
      factors_.push_back(units_[c] / std::sqrt(variances_[c]));
      max_weight_ = std::max(max_weight_, 1 / variances_[c]);
    }
  }

  void describe(detail::MetricTraits& traits) const {
    traits.depends_on_gaps = true;
    traits.column_factors = factors_;
    traits.embedding = {detail::Norm::l2, traits.columns};
    if (!detail::all_finite(factors_.data(), factors_.size())) traits.sparse_form.reset();
  }

  Parameters parameters() const {
    return {{"V", variances_}, {"units", units_}, {"origin", origin_}};
  }

  double operator()(Row a, Row b) const {
    const double sum = detail::sum_columns(a.size(), [&](auto at) {
      return detail::square((at(a) - at(b)) * at(units_)) / at(variances_);
    });
    if (detail::in_safe_range(sum, max_weight_)) return std::sqrt(sum);
    return detail::rescaled_norm(a.size(), scaled_gaps(a, b));
  }

  static detail::SparseForm sparse_form() { return detail::SparseForm::norm(2); }
  static double unweighted(Row a, Row b) { return Euclidean{}(a, b); }

 private:
  std::vector<double> variances_;
  std::vector<double> units_;
};

}  // namespace nearmost
