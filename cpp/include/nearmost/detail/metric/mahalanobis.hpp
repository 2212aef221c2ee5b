// sqrt((a - b)' VI (a - b)), measured as the length of F (a - b) for F' F = VI.
#pragma once

#include <Eigen/Core>

#include "nearmost/detail/core/buffer.hpp"
#include "nearmost/detail/core/cost_model.hpp"
#include "nearmost/detail/core/thread_scratch.hpp"
#include "nearmost/detail/metric/metric.hpp"
#include "nearmost/detail/metric/moments.hpp"

namespace nearmost {
namespace detail {

/// Eigen only stores these matrices. The factorizations below are plain loops, because they decide
/// returned distances, and Eigen's bits change with the SIMD level.
using SquareMatrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

/// The first `count` values of a row.
inline Row row_of(const SquareMatrix& matrix, Eigen::Index row, Eigen::Index count) {
  return {matrix.data() + row * matrix.cols(), static_cast<std::size_t>(count)};
}

[[gnu::noinline]] inline double dot(Row a, Row b) {
  return sum_columns(a.size(), [a, b](auto at) { return at(a) * at(b); });
}

/// A lower triangle L with L L' = `matrix`, or nothing if the matrix is not positive semi-definite.
/// A column that depends on the earlier ones, to rounding, is left zero.
inline std::optional<SquareMatrix> cholesky(const SquareMatrix& matrix, Job& job) {
  SquareMatrix lower = SquareMatrix::Zero(matrix.rows(), matrix.rows());
  const double noise = 64 * static_cast<double>(matrix.rows()) * unit_roundoff;
  for (Eigen::Index r = 0; r < matrix.rows(); ++r) {
    job.checkpoint();
    for (Eigen::Index c = 0; c <= r; ++c) {
      const double rest = matrix(r, c) - dot(row_of(lower, r, c), row_of(lower, c, c));
      const double scale = std::sqrt(matrix(r, r)) * std::sqrt(matrix(c, c));
      if (c < r && lower(c, c) > 0) {
        lower(r, c) = rest / lower(c, c);
      } else if (c == r && rest > noise * scale) {
        lower(r, r) = std::sqrt(rest);
      } else if (!(std::abs(rest) <= 1e-6 * scale)) {
        return std::nullopt;
      }
    }
  }
  return lower;
}

/// The inverse of the Cholesky factor, or nothing if the covariance is not positive definite.
inline std::optional<SquareMatrix> whitening(const SquareMatrix& covariance, Job& job) {
  const std::optional<SquareMatrix> lower = cholesky(covariance, job);
  SquareMatrix columns = SquareMatrix::Zero(covariance.rows(), covariance.rows());
  for (Eigen::Index r = 0; r < covariance.rows(); ++r) {
    job.checkpoint();
    if (!lower || (*lower)(r, r) == 0) return std::nullopt;
    for (Eigen::Index c = 0; c <= r; ++c) {
      const double known = dot(row_of(*lower, r, r), row_of(columns, c, r));
      columns(c, r) = ((r == c ? 1.0 : 0.0) - known) / (*lower)(r, r);
    }
  }
  return SquareMatrix(columns.transpose());
}

}  // namespace detail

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
    const detail::SquareMatrix columns = factor_.transpose();
    for (Eigen::Index i = 0; i < columns.rows(); ++i) {
      column_lengths_.push_back(detail::length(detail::row_of(columns, i, columns.cols())));
      const Row row = detail::row_of(factor_, i, factor_.cols());
      if (i == 0 || detail::largest_magnitude(row) > 0) bands_.push_back(band_of(row, i));
    }
    origin_ = detail::origin_of(data);
    magnitude_ = detail::saved_or(data, "magnitude", 2, [&] { return bound_magnitudes(data); });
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
    traits.extra_cost = detail::cost::column_products(bands_.size());
    traits.embedding = {detail::Norm::l2, bands_.size(), 1 - error, 1 + error};
  }

  Parameters parameters() const {
    return {{"factor", {factor_.data(), factor_.data() + factor_.size()}},
            {"origin", origin_},
            {"magnitude", magnitude_}};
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
  static Band band_of(Row values, Eigen::Index row) {
    std::size_t begin = values.size();
    std::size_t end = 17;
    for (std::size_t c = 0; c < values.size(); ++c) {
      if (values[c] == 0) continue;
      begin = std::min(begin, c);
      end = std::max(end, c + 1);
    }
    end = std::min(detail::round_up(end, 8), values.size());
    begin = std::min(begin, std::max<std::size_t>(end, 17) - 17) / 8 * 8;
    return {static_cast<std::size_t>(row), {begin, end}};
  }

  double product(const Band& band, Row v) const {
    const Row row(factor_.data() + band.row * v.size(), band.columns.end);
    return detail::dot(row.subspan(band.columns.begin), v.subspan(band.columns.begin));
  }

  /// (a - b) unit, in `scratch`.
  [[gnu::noinline]] static Row difference(Row a, Row b, double unit, std::vector<double>& scratch) {
    double* gaps = detail::reserve_aligned(scratch, 2 * a.size());
    simd::convert(a.data(), a.size(), gaps, [&]<class V>(V value, std::size_t c) {
      return simd::unfused(value * unit) - simd::unfused(simd::load<V>(&b[c]) * unit);
    });
    return {gaps, a.size()};
  }

  /// F v, at the end of `scratch`, after the difference v.
  Row image_of(Row v, std::vector<double>& scratch) const {
    const std::span image = std::span(scratch).last(v.size());
    std::ranges::fill(image, 0.0);
    for (const Band& band : bands_) image[band.row] = product(band, v);
    return image;
  }

  /// M(row - origin) unit.
  [[gnu::noinline]] double magnitude(Row row, double unit = 1) const {
    return detail::sum_columns(row.size(), [&](auto at) {
      return simd::abs(at(row) - at(origin_)) * unit * at(column_lengths_);
    });
  }

  /// R and K for describe(). R covers the ordinary rows. K covers outliers, so that a sentinel such
  /// as 1e300 does not give every query a huge slack, unless F nearly cancels it.
  std::vector<double> bound_magnitudes(const detail::FitData& data) const {
    const auto of_row = [&](Row row, std::size_t /*statistic*/) { return magnitude(row); };
    double ordinary = 64 * detail::sample_medians(data, 1, of_row)[0];
    double max_ratio = 0;
    std::vector<double> scratch;
    detail::for_each_row(data, [&](Row row) {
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

  double rounding() const {
    return static_cast<double>(factor_.rows() + 2) * detail::unit_roundoff;
  }

  detail::SquareMatrix given_factor(const detail::FitData& data) const {
    const std::size_t columns = data.columns();
    const auto& [name, values] = *given_.begin();
    if (values.size() != columns * columns || !detail::all_finite(values.data(), values.size())) {
      detail::throw_invalid(name, " must be a finite ", columns, " x ", columns,
                            " matrix, but has ", values.size(),
                            " values or one that is not finite");
    }
    const auto size = static_cast<Eigen::Index>(columns);
    detail::SquareMatrix matrix(size, size);
    std::ranges::copy(values, matrix.data());
    if (name == "factor") return matrix;
    // Only the symmetric part counts in a quadratic form.
    for (Eigen::Index r = 0; r < size; ++r) {
      for (Eigen::Index c = 0; c < r; ++c) matrix(r, c) = (matrix(r, c) + matrix(c, r)) / 2;
    }
    const auto factor = (name == "V" ? detail::whitening : detail::cholesky)(matrix, data.job);
    if (!factor) {
      detail::throw_invalid(name, " must be positive ", name == "V" ? "definite" : "semi-definite",
                            ". If rounding is the cause, compute it in float64");
    }
    return name == "V" ? *factor : detail::SquareMatrix(factor->transpose());
  }

  static detail::SquareMatrix estimated_factor(const detail::FitData& data) {
    const detail::Moments moments(data, "VI");
    const auto size = static_cast<Eigen::Index>(data.columns());
    detail::SquareMatrix covariance = detail::SquareMatrix::Zero(size, size);
    std::vector<double> deviations(data.columns());
    detail::for_each_row(data, [&](Row row) {
      for (std::size_t r = 0; r < row.size(); ++r) {
        deviations[r] = moments.deviation(r, row[r]);
        for (std::size_t c = 0; c <= r; ++c) {
          covariance.data()[r * row.size() + c] += simd::unfused(deviations[r] * deviations[c]);
        }
      }
    });
    covariance /= static_cast<double>(data.rows.rows - 1);
    auto factor =
        data.rows.rows > data.columns() ? detail::whitening(covariance, data.job) : std::nullopt;
    if (!factor) {
      detail::throw_invalid("cannot estimate VI because the covariance of the data (",
                            data.rows.rows, " rows, ", data.columns(),
                            " columns) is singular; drop the dependent columns ", "or pass VI");
    }
    for (std::size_t i = 0; i < detail::square(data.columns()); ++i) {
      factor->data()[i] *= moments.units[i % data.columns()];
    }
    return *factor;
  }

  Parameters given_;
  detail::SquareMatrix factor_;
  std::vector<double> column_lengths_;
  std::vector<Band> bands_;
  std::vector<double> origin_;
  std::vector<double> magnitude_;
};

}  // namespace nearmost
