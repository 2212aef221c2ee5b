// Minus the dot product, so that the largest product is the nearest.
#pragma once

#include "nearmost/detail/metric/fitting.hpp"
#include "nearmost/detail/metric/metric.hpp"

namespace nearmost {

class InnerProduct {
 public:
  static constexpr const char* registered_name = "inner_product";
  static detail::SparseForm sparse_form() { return {detail::SparseForm::Kind::inner_product, 2}; }

  /// `longest` is no less than the length of any indexed row; with 0, fit() finds it.
  explicit InnerProduct(double longest = 0) : longest_(longest) {}

  void fit(const detail::FitData& data) {
    if (longest_ > 0 || data.stays_sparse()) return;
    detail::for_each_row(data,
                         [&](Row row) { longest_ = std::max(longest_, detail::length(row)); });
  }

  /// This is the usual reduction of maximum inner product search to a Euclidean one. A row x
  /// becomes x / longest, with one more column that brings it to length 1. A query q becomes q /
  /// |q| and 0. Then S^2 = 2 + 2 D / (longest |q|).
  void describe(detail::MetricTraits& traits) const {
    traits.min_distance = -detail::infinity;
    traits.embeds = traits.embeds_asymmetrically = is_moderate(longest_);
    if (traits.embeds) traits.embedding = {detail::Norm::l2, traits.columns + 1};
  }

  Parameters parameters() const { return {{"longest", {longest_}}}; }

  void embed(Row row, detail::Role role, double* point) const {
    const double norm = detail::length(row);
    const bool is_data = role == detail::Role::data;
    const double factor = is_data ? 1 / longest_ : is_moderate(norm) ? 1 / norm : 0;
    for (std::size_t c = 0; c < row.size(); ++c) point[c] = row[c] * factor;
    point[row.size()] = is_data ? std::sqrt(std::max(0.0, 1 - detail::square(norm * factor))) : 0;
  }

  /// The two lengths and the product each put at most 2 (d + 4) roundings into S^2, and an error
  /// e in a square is at most sqrt(e) in its root.
  detail::QueryBounds query_bounds(Row query, Row /*point*/) const {
    const double norm = detail::length(query);
    if (norm == 0) return {.slack = detail::infinity, .is_equidistant = true, .min_distance = 0};
    if (!is_moderate(norm) || !is_moderate(norm * longest_))
      return {.slack = detail::infinity, .min_distance = -detail::infinity};
    const double error = 16 * static_cast<double>(query.size() + 4) * detail::unit_roundoff;
    return {.slack = std::sqrt(error), .size = norm * longest_, .min_distance = -detail::infinity};
  }

  static double to_norm(double distance, double size) {
    return std::sqrt(std::clamp(2 + 2 * distance / size, 0.0, 4.0));
  }

  double operator()(Row a, Row b) const {
    const double sum = detail::sum_columns(a.size(), [&](auto at) { return at(a) * at(b); });
    return 0.0 - (std::isfinite(sum) ? sum : rescaled(a, b));
  }

 private:
  static bool is_moderate(double size) { return size > 1e-280 && size < 1e280; }

  /// For products that overflow: their sum may still fit, and otherwise has a sign.
  static double rescaled(Row a, Row b) {
    const double sum = detail::sum_columns(
        a.size(), [&](auto at) { return (at(a) * 0x1p-540) * (at(b) * 0x1p-540); });
    return std::ldexp(sum, 1080);
  }

  double longest_;
};

}  // namespace nearmost
