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
    for (std::size_t i = 0; i < data.columns(); ++i) {
      column_lengths_.push_back(detail::length(columns.row(i)));
      if (i == 0 || detail::largest_magnitude(factor_.row(i)) > 0) bands_.push_back(band_of(i));
    }
    origin_ = data.origin();
    magnitude_ = data.saved_or("magnitude", 2, [&] { return bound_magnitudes(data); });
  }

  /// A row x has the point P(x) = F (x - origin), without the zero rows of F.
  ///
  /// Computing F (a - b) errs by at most g M(a - b), where g = (d + 2) roundoff and the magnitude
  /// M(v) sums |v_c| times the length of F's column c. With rows measured from the origin, the two
  /// points err by g (M(q) + M(x)) together, and the distance by no more. Every indexed row has
  /// M(x) <= R + K |P(x)|, for the fitted `magnitude` (R, K), and |P(x)| <= |P(q)| + S. So
  ///
  ///     |S - D|  <=  2 g (M(q) + R + K |P(q)|)  +  2 g K S,
  ///
  /// whatever the rank of F. Doubling covers the roundings in these terms themselves.
  void describe(detail::MetricTraits& traits) const {
    const double error = 4 * rounding() * magnitude_[1];
    traits.min_distance = 0;
    traits.extra_cost = 0.1 * static_cast<double>(bands_.size());
    traits.embedding = {detail::Norm::l2, bands_.size(), 1 - error, 1 + error};
  }

  Parameters parameters() const {
    return {{"factor", factor_.values}, {"origin", origin_}, {"magnitude", magnitude_}};
  }

  void embed(Row row, detail::Role /*role*/, double* point) const {
    Scratch scratch;
    const Row centred = difference(row, origin_, 1, *scratch);
    for (const Band& band : bands_) *point++ = product(band, centred);
  }

  detail::QueryBounds query_bounds(Row query, Row point) const {
    const double total = magnitude(query) + magnitude_[0] + magnitude_[1] * detail::length(point);
    return {.slack = 4 * rounding() * total + std::numeric_limits<double>::min()};
  }

  double operator()(Row a, Row b) const {
    Scratch scratch;
    // The gaps may overflow though the distance does not.
    for (const double unit : {1.0, 0x1p-64}) {
      const Row image = image_of(difference(a, b, unit, *scratch), *scratch);
      if (detail::all_finite(image.data(), image.size())) return detail::length(image) / unit;
    }
    return detail::infinity;
  }

 private:
  using Scratch = detail::ThreadScratch<std::vector<double>, Mahalanobis>;

  /// Columns that cover the nonzero values of one row of F.
  struct Band {
    std::size_t row;
    detail::Range columns;
  };

  /// A band starts at a multiple of 8 and has over 16 columns, or else is the whole row. Its sum is
  /// then added in the same order as the whole row's, and has the same bits.
  Band band_of(std::size_t row) const {
    std::size_t begin = factor_.size;
    std::size_t end = 17;
    for (std::size_t c = 0; c < factor_.size; ++c) {
      if (factor_(row, c) == 0) continue;
      begin = std::min(begin, c);
      end = std::max(end, c + 1);
    }
    end = detail::round_up(end, 8);
    const std::size_t last_start = std::max<std::size_t>(std::min(end, factor_.size), 17) - 17;
    return {row, {std::min(begin, last_start) / 8 * 8, std::min(end, factor_.size)}};
  }

  double product(const Band& band, Row v) const {
    const auto [begin, end] = band.columns;
    return detail::dot(factor_.row(band.row).subspan(begin, end - begin), v.subspan(begin));
  }

  /// (a - b) unit, in the first half of `scratch`.
  static Row difference(Row a, Row b, double unit, std::vector<double>& scratch) {
    scratch.resize(2 * a.size());
    simd::convert(a.data(), a.size(), scratch.data(), [&]<class V>(V value, std::size_t c) {
      return simd::unfused(value * unit) - simd::unfused(simd::load<V>(&b[c]) * unit);
    });
    return Row(scratch).first(a.size());
  }

  /// F v, in the second half of `scratch`.
  Row image_of(Row v, std::vector<double>& scratch) const {
    const std::span image = std::span(scratch).last(v.size());
    std::ranges::fill(image, 0.0);
    for (const Band& band : bands_) image[band.row] = product(band, v);
    return image;
  }

  /// M(row - origin) unit.
  double magnitude(Row row, double unit = 1) const {
    return detail::sum_columns(row.size(), [&](auto at) {
      return simd::abs(at(row) - at(origin_)) * unit * at(column_lengths_);
    });
  }

  /// R and K for describe(). R covers the ordinary rows. K covers outliers, so that a sentinel such
  /// as 1e300 does not give every query a huge slack, unless F nearly cancels it.
  std::vector<double> bound_magnitudes(const detail::FitData& data) const {
    const auto of_row = [&](Row row, std::size_t /*statistic*/) { return magnitude(row); };
    double ordinary = 64 * data.sample_medians(1, of_row)[0];
    double max_ratio = 0;
    std::vector<double> scratch;
    data.for_each_row([&](Row row) {
      const double own = magnitude(row);
      if (own <= ordinary) return;
      const double unit = own < 1e300 ? 1 : 0x1p-600;
      const Row image = image_of(difference(row, origin_, unit, scratch), scratch);
      const double ratio = magnitude(row, unit) / detail::length(image);
      if (ratio < 1e6) max_ratio = std::max(max_ratio, ratio);
      if (!(ratio < 1e6)) ordinary = simd::min(2 * own, detail::infinity);
    });
    return {ordinary, max_ratio};
  }

  double rounding() const { return static_cast<double>(factor_.size + 2) * detail::unit_roundoff; }

  static std::optional<detail::Square> whitening(const detail::Square& covariance,
                                                 const detail::FitData& data) {
    const auto lower = detail::cholesky(covariance, [&] { data.job.checkpoint(); });
    return lower ? detail::invert_lower(*lower, [&] { data.job.checkpoint(); }) : std::nullopt;
  }

  detail::Square given_factor(const detail::FitData& data) const {
    const std::size_t columns = data.columns();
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
    const auto factor = name == "V" ? whitening(matrix, data)
                                    : detail::cholesky(matrix, [&] { data.job.checkpoint(); });
    if (!factor) {
      detail::throw_invalid(name, " must be positive ", name == "V" ? "definite" : "semi-definite");
    }
    return name == "V" ? *factor : factor->transposed();
  }

  static detail::Square estimated_factor(const detail::FitData& data) {
    const detail::Moments moments(data, "VI");
    detail::Square covariance{data.columns()};
    std::vector<double> deviations(data.columns());
    data.for_each_row([&](Row row) {
      for (std::size_t r = 0; r < row.size(); ++r) {
        deviations[r] = moments.deviation(row, r);
        for (std::size_t c = 0; c <= r; ++c) {
          covariance(r, c) += simd::unfused(deviations[r] * deviations[c]);
        }
      }
    });
    for (double& value : covariance.values) value /= static_cast<double>(data.rows.rows - 1);
    auto factor = data.rows.rows > data.columns() ? whitening(covariance, data) : std::nullopt;
    if (!factor) {
      detail::throw_invalid("cannot estimate VI because the covariance of the data (",
                            data.rows.rows, " rows, ", data.columns(),
                            " columns) is singular; drop the dependent columns ", "or pass VI");
    }
    for (std::size_t i = 0; i < factor->values.size(); ++i) {
      factor->values[i] *= moments.units[i % data.columns()];
    }
    return *factor;
  }

  Parameters given_;
  detail::Square factor_{0};
  std::vector<double> column_lengths_;
  std::vector<Band> bands_;
  std::vector<double> origin_;
  std::vector<double> magnitude_;
};

}  // namespace nearmost
