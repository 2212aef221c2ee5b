// A map to fewer columns that lengthens no gap and keeps most of each, where the data allows one.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <memory>
#include <numeric>
#include <vector>

#include "nearmost/detail/metric/cholesky.hpp"
#include "nearmost/detail/scan/gemm/gemm.hpp"
#include "nearmost/detail/scan/sample_stats.hpp"

namespace nearmost::detail {

class Projection {
 public:
  /// Onto about the sample's top principal components. Null unless a third of the columns or
  /// fewer hold most of its variance.
  static std::shared_ptr<const Projection> fit(const SampleStats& stats) {
    auto fitted = std::make_shared<Projection>(stats);
    return fitted->rank_ == 0 ? nullptr : fitted;
  }

  /// Projecting a row costs about as much as screening it for a few hundred queries.
  static bool may_pay(std::size_t rows, std::size_t columns, std::size_t queries) {
    return rows >= 8192 && columns >= 64 && queries >= 1000;
  }

  /// A quick test, for a small survey: whether it varies in few directions. Their number is about
  /// one over the mean squared cosine between points.
  static bool worth_fitting(const SampleStats& stats) {
    const Table sample = centred(stats, stats.mean());
    double squares = 0;
    double lengths = 0;
    for (std::size_t i = 0; i < sample.rows / 2; ++i) {
      const float* a = sample.row(i);
      const float* b = sample.row(i + sample.rows / 2);
      squares += square(dot(a, b, sample.columns));
      lengths += dot(a, a, sample.columns) * dot(b, b, sample.columns);
    }
    return lengths < squares * static_cast<double>(std::min<std::size_t>(sample.columns / 8, 128));
  }

  explicit Projection(const SampleStats& stats) : columns_(stats.columns()), mean_(stats.mean()) {
    const std::size_t count = stats.size();
    const Table sample = centred(stats, mean_);
    const std::size_t most = std::bit_floor(std::min<std::size_t>({columns_ / 3, count / 3, 256}));
    if (most < 16) return;
    const Gemm gemm(8 * static_cast<double>(count * columns_ * most));
    find_basis(sample, most, gemm);
    choose_rank(sample, gemm);
    if (rank_ == 0) return;
    mix();
    normalize(gemm);
    find_extent(sample, stats.radius(), gemm);
  }

  std::size_t rank() const { return rank_; }
  const std::vector<double>& centre() const { return mean_; }
  /// The sample's largest projected coordinate and gap, and its largest length before projection.
  double half_side() const { return half_side_; }
  double diameter() const { return diameter_; }
  double radius() const { return radius_; }
  std::size_t bytes() const { return basis_.values.size() * sizeof(float); }

  /// How far apply() can put a point from its exact image, for each unit of the point's length.
  /// Each of `rank` sums errs by at most 1.01 columns roundings of that length, since no row of the
  /// basis is longer than 1.
  double error() const {
    return 1.01 * static_cast<double>(columns_) * 0x1p-24 * std::sqrt(static_cast<double>(rank_));
  }

  void apply(const Gemm& gemm, Gemm::Matrix<float> points, float* out, std::size_t stride) const {
    gemm(points, basis_.view(), out, stride);
  }

 private:
  struct Table {
    Table(std::size_t row_count, std::size_t column_count)
        : rows(row_count), columns(column_count), values(rows * columns) {}

    float* row(std::size_t i) const { return const_cast<float*>(&values[i * columns]); }
    Gemm::Matrix<float> view() const { return {row(0), rows, columns}; }

    Table transposed() const {
      Table result(columns, rows);
      for (std::size_t first = 0; first < rows; first += 16) {
        for (std::size_t c = 0; c < columns; ++c) {
          for (std::size_t r = first; r < std::min(first + 16, rows); ++r)
            result.row(c)[r] = row(r)[c];
        }
      }
      return result;
    }

    Table times_transposed(const Table& other, const Gemm& gemm) const {
      Table result(rows, other.rows);
      gemm(view(), other.view(), result.row(0), other.rows);
      return result;
    }

    std::size_t rows;
    std::size_t columns;
    std::vector<float> values;
  };

  static double dot(const float* a, const float* b, std::size_t count) {
    return static_cast<double>(std::transform_reduce(a, a + count, b, 0.0F));
  }

  static Table centred(const SampleStats& stats, const std::vector<double>& mean) {
    const Frame frame{mean, 1 / stats.radius()};
    Table sample(stats.size(), stats.columns());
    for (std::size_t i = 0; i < sample.rows; ++i)
      frame.place(stats.point(i).data(), 2, sample.row(i));
    return sample;
  }

  /// Makes each row orthogonal to those before it. Rows that nearly depend on them come out short.
  static void orthonormalize(Table& basis, const Gemm& gemm) {
    const Table products = basis.times_transposed(basis, gemm);
    Square gram{basis.rows, {products.values.begin(), products.values.end()}};
    for (std::size_t r = 0; r < gram.size; ++r) gram(r, r) += 1e-4 * gram(r, r) + 1e-30;
    const auto lower = cholesky(gram);
    const auto inverse = lower ? invert_lower(*lower) : std::nullopt;
    if (!inverse) return;
    Table steps(basis.rows, basis.rows);
    std::ranges::transform(inverse->values, steps.values.begin(),
                           [](double value) { return static_cast<float>(value); });
    basis = steps.times_transposed(basis.transposed(), gemm);
  }

  /// One step of subspace iteration from some of the points. A full eigensolver would cost more
  /// than it gains, at run time and at compile time.
  void find_basis(const Table& sample, std::size_t rank, const Gemm& gemm) {
    basis_ = Table(rank, columns_);
    for (std::size_t r = 0; r < rank; ++r) {
      std::copy_n(sample.row(r * sample.rows / rank), columns_, basis_.row(r));
    }
    orthonormalize(basis_, gemm);
    basis_ = basis_.times_transposed(sample, gemm).times_transposed(sample.transposed(), gemm);
    orthonormalize(basis_, gemm);
    orthonormalize(basis_, gemm);
  }

  /// The fewest components that hold nearly all the variance, or else all if they hold most.
  void choose_rank(const Table& sample, const Gemm& gemm) {
    const Table images = basis_.times_transposed(sample, gemm);
    const double total = dot(sample.row(0), sample.row(0), sample.values.size());
    const auto share = [&](std::size_t rank) {
      return dot(images.row(0), images.row(0), rank * images.columns) / total;
    };
    if (!(share(basis_.rows) > 0.85)) return;
    for (rank_ = 16; rank_ < basis_.rows && share(rank_) < 0.998;) rank_ *= 2;
    basis_.rows = rank_;
    basis_.values.resize(rank_ * columns_);
  }

  /// A Hadamard transform, which spreads the variance evenly, so that one grid suits every column.
  void mix() {
    for (std::size_t bit = 1; bit < rank_; bit *= 2) {
      for (std::size_t r = 0; r < rank_; ++r) {
        if ((r & bit) != 0) continue;
        float* a = basis_.row(r);
        float* b = basis_.row(r + bit);
        for (std::size_t c = 0; c < columns_; ++c) b[c] = std::exchange(a[c], a[c] + b[c]) - b[c];
      }
    }
  }

  /// Scales the basis B so that it lengthens nothing. Its squared norm is the largest eigenvalue of
  /// B B', at most the largest sum of magnitudes in a row of that. The product in float64 is good
  /// to 1e-9 of that sum, and rounding the scaled B adds at most sqrt(rank) 2^-23 to its norm.
  void normalize(const Gemm& gemm) {
    std::vector<double> wide(basis_.values.begin(), basis_.values.end());
    Square gram{rank_};
    const Gemm::Matrix<double> view{wide.data(), rank_, columns_};
    gemm(view, view, gram.values.data(), rank_);
    double bound = 0;
    for (std::size_t r = 0; r < rank_; ++r) bound = std::max(bound, total_magnitude(gram.row(r)));
    const auto factor = static_cast<float>((1 - 1e-5) / std::sqrt(bound));
    for (float& value : basis_.values) value *= factor;
    if (!all_finite(gram.values.data(), gram.values.size()) || !(factor < 1e30F)) rank_ = 0;
  }

  void find_extent(const Table& sample, double unit, const Gemm& gemm) {
    const Table images = sample.times_transposed(basis_, gemm);
    for (std::size_t i = 0; i < sample.rows; ++i) {
      const float* other = images.row((7 * i + sample.rows / 2) % sample.rows);
      double gap = 0;
      for (std::size_t r = 0; r < images.columns; ++r) {
        half_side_ = std::max(half_side_, unit * std::abs(images.row(i)[r]));
        gap += square(images.row(i)[r] - other[r]);
      }
      diameter_ = std::max(diameter_, unit * std::sqrt(gap));
      radius_ = std::max(radius_, unit * std::sqrt(dot(sample.row(i), sample.row(i), columns_)));
    }
    if (half_side_ < 1e-130 || diameter_ < 1e-130) rank_ = 0;
  }

  std::size_t columns_;
  std::size_t rank_ = 0;
  std::vector<double> mean_;
  Table basis_{0, 0};
  double half_side_ = 0;
  double diameter_ = 0;
  double radius_ = 0;
};

}  // namespace nearmost::detail
