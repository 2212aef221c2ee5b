// sqrt(sum of (a - b)^2 / V).
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <utility>
#include <vector>

#include "nearmost/detail/metric/column_scaling.hpp"
#include "nearmost/detail/metric/metric.hpp"
#include "nearmost/detail/metric/moments.hpp"

namespace nearmost {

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
    if (units_.empty()) units_.assign(data.columns(), 1.0);
    detail::check_per_column(variances_, "V", data.columns());
    detail::check_per_column(units_, "units", data.columns());
    origin_ = data.origin();
    for (std::size_t c = 0; c < data.columns(); ++c) {
      if (variances_[c] == 0) detail::throw_invalid("V must be positive, but is 0 for column ", c);
      factors_.push_back(units_[c] / std::sqrt(variances_[c]));
      largest_weight_ = std::max(largest_weight_, 1 / variances_[c]);
    }
  }

  void describe(detail::MetricTraits& traits) const {
    traits.column_factors = factors_;
    traits.weighs_gaps = true;
    traits.min_distance = 0;
    traits.embedding = {detail::Norm::l2, traits.columns};
  }

  Parameters parameters() const {
    return {{"V", variances_}, {"units", units_}, {"origin", origin_}};
  }

  double operator()(Row a, Row b) const {
    const double sum = detail::sum_columns(a.size(), [&](auto at) {
      return detail::square((at(a) - at(b)) * at(units_)) / at(variances_);
    });
    if (detail::in_safe_range(sum, largest_weight_)) return std::sqrt(sum);
    return detail::rescaled_length(a.size(), scaled_gaps(a, b));
  }

 private:
  std::vector<double> variances_;
  std::vector<double> units_;
  double largest_weight_ = 1;
};

}  // namespace nearmost
