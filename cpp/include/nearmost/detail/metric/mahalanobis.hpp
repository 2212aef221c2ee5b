// sqrt((a - b)' VI (a - b)), measured as the length of F (a - b) for a triangle with F' F = VI.
#pragma once

#include <cmath>
#include <cstddef>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "nearmost/detail/core/thread_scratch.hpp"
#include "nearmost/detail/metric/cholesky.hpp"
#include "nearmost/detail/metric/metric.hpp"
#include "nearmost/detail/metric/moments.hpp"

namespace nearmost {

class Mahalanobis {
 public:
  static constexpr const char* registered_name = "mahalanobis";

  /// `given` holds one row-major matrix: the inverse covariance "VI", the covariance "V", or the
  /// triangle "factor". With none, uses the sample covariance of the indexed rows.
  explicit Mahalanobis(Parameters given = {}) : given_(std::move(given)) {
    if (given_.size() > 1) detail::throw_invalid("mahalanobis takes V or VI, not both");
  }

  void fit(const detail::FitData& data) {
    factor_ = given_.empty() ? estimated_factor(data) : given_factor(data);
    const detail::Square columns = factor_.transposed();
    bool lower = true;
    for (std::size_t r = 0; r < data.columns; ++r) {
      lower = lower && detail::largest_magnitude(factor_.row(r).subspan(r + 1)) == 0;
    }
    const auto inverse = detail::invert_lower(lower ? factor_ : columns, data.checkpoint);
    column_lengths_.clear();
    for (std::size_t c = 0; c < data.columns; ++c) {
      column_lengths_.push_back(detail::length(columns.row(c)));
    }
    if (!inverse) return;
    const detail::Square undo = lower ? *inverse : inverse->transposed();
    condition_ = 0;
    for (std::size_t c = 0; c < data.columns; ++c) {
      condition_ += column_lengths_[c] * detail::length(undo.row(c));
    }
  }

  /// Computing F x errs by at most g M(x), where g = (d + 2) roundoff and M(x) sums |x_c| times
  /// the length of F's column c. For a gap v, |v_c| <= |row c of F^-1| |F v|, so M(v) is at most
  /// `condition` times the distance. The distance errs by g M(v), the query's point by g M(q) and
  /// the row's by g (M(q) + M(v)). Doubling covers the error in F^-1 while the total is small.
  void describe(detail::MetricTraits& traits) const {
    traits.min_distance = 0;
    const double error = 4 * rounding() * condition_;
    traits.embeds = error < 0.01;
    if (traits.embeds) traits.embedding = {detail::Norm::l2, traits.columns, 1 - error, 1 + error};
  }

  Parameters parameters() const { return {{"factor", factor_.values}}; }

  void embed(Row row, detail::Role /*role*/, double* point) const {
    for (std::size_t r = 0; r < row.size(); ++r) point[r] = detail::dot(factor_.row(r), row);
  }

  detail::QueryBounds query_bounds(Row query, Row /*point*/) const {
    const double magnitude = detail::sum_columns(
        query.size(), [&](auto at) { return simd::abs(at(query)) * at(column_lengths_); });
    return {.slack = 4 * rounding() * magnitude + std::numeric_limits<double>::min()};
  }

  double operator()(Row a, Row b) const {
    detail::ThreadScratch<std::vector<double>, Mahalanobis> spare;
    std::vector<double>& scratch = *spare;
    const std::size_t columns = a.size();
    scratch.resize(2 * columns);
    double* gaps = scratch.data();
    // The gaps may overflow though the distance does not.
    for (const double unit : {1.0, 0x1p-64}) {
      for (std::size_t c = 0; c < columns; ++c)
        gaps[c] = simd::unfused(a[c] * unit) - simd::unfused(b[c] * unit);
      embed(Row(gaps, columns), detail::Role::data, gaps + columns);
      if (detail::all_finite(gaps + columns, columns))
        return detail::length(Row(gaps + columns, columns)) / unit;
    }
    return detail::infinity;
  }

 private:
  double rounding() const { return static_cast<double>(factor_.size + 2) * detail::unit_roundoff; }

  static std::optional<detail::Square> whitening(const detail::Square& covariance,
                                                 const detail::FitData& data) {
    const auto lower = detail::cholesky(covariance, data.checkpoint);
    return lower ? detail::invert_lower(*lower, data.checkpoint) : std::nullopt;
  }

  detail::Square given_factor(const detail::FitData& data) const {
    const std::size_t columns = data.columns;
    const auto& [name, values] = *given_.begin();
    if (values.size() != columns * columns || !detail::all_finite(values.data(), values.size())) {
      detail::throw_invalid(name, " must be a finite ", columns, " x ", columns,
                            " matrix, but has ", values.size(),
                            " values or one that is not finite");
    }
    detail::Square matrix{columns, values};
    if (name == "factor") return matrix;
    // Only the symmetric part counts in a quadratic form.
    for (std::size_t r = 0; r < columns; ++r) {
      for (std::size_t c = 0; c < r; ++c) matrix(r, c) = (matrix(r, c) + matrix(c, r)) / 2;
    }
    const auto factor =
        name == "V" ? whitening(matrix, data) : detail::cholesky(matrix, data.checkpoint);
    if (!factor) {
      detail::throw_invalid(name, " must be positive ", name == "V" ? "definite" : "semi-definite");
    }
    return name == "V" ? *factor : factor->transposed();
  }

  static detail::Square estimated_factor(const detail::FitData& data) {
    const detail::Moments moments(data, "VI");
    detail::Square covariance{data.columns};
    std::vector<double> deviations(data.columns);
    data.for_each_row([&](Row row) {
      for (std::size_t r = 0; r < row.size(); ++r) {
        deviations[r] = moments.deviation(row, r);
        for (std::size_t c = 0; c <= r; ++c) {
          covariance(r, c) += simd::unfused(deviations[r] * deviations[c]);
        }
      }
    });
    for (double& value : covariance.values) value /= static_cast<double>(data.rows - 1);
    auto factor = data.rows > data.columns ? whitening(covariance, data) : std::nullopt;
    if (!factor) {
      detail::throw_invalid("cannot estimate VI because the covariance of the data (", data.rows,
                            " rows, ", data.columns,
                            " columns) is singular; drop the dependent columns ", "or pass VI");
    }
    for (std::size_t i = 0; i < factor->values.size(); ++i) {
      factor->values[i] *= moments.units[i % data.columns];
    }
    return *factor;
  }

  Parameters given_;
  detail::Square factor_{0};
  std::vector<double> column_lengths_;
  double condition_ = detail::infinity;
};

}  // namespace nearmost
