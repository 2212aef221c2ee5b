// A linear map onto about the top principal components of a sample.
#pragma once

#include "nearmost/detail/scan/gemm/gemm.hpp"
#include "nearmost/detail/scan/sample_stats.hpp"
#include "nearmost/detail/scan/stored_codes.hpp"

namespace nearmost::detail {

/// Invariant: the basis has a spectral norm of at most 1, so projecting lengthens no difference.
/// How much of each difference it preserves affects only the speed of a scan.
class Projection {
 public:
  Projection() = default;

  /// The projection behind these codes. Of its extent, it knows only the radius.
  explicit Projection(const StoredCodes& codes) : basis_(codes.columns(), codes.centre.size()) {
    std::ranges::copy(codes.basis, basis_.data());
    extent_.radius = codes.settings.radius;
  }

  void describe(StoredCodes& codes) const {
    codes.basis = Buffer<float>::copy_of(std::span(basis_.data(), basis_.data() + basis_.size()));
    codes.settings.radius = extent_.radius;
  }

  /// Null unless most of the sample's variance lies in few directions: at most 256, and at most a
  /// third of the columns.
  static std::shared_ptr<const Projection> fit(const SampleStats& stats, Job& job) {
    const std::size_t max_rank =
        std::bit_floor(std::min<std::size_t>({stats.columns() / 3, stats.size() / 3, 256}));
    if (max_rank < 16) return nullptr;
    const auto fitted = std::make_shared<Projection>();
    fitted->extent_.centre = stats.mean();
    const Floats sample = centred(stats, fitted->extent_.centre);
    fitted->basis_ = principal_components(sample, static_cast<Eigen::Index>(max_rank), job);
    const bool is_usable = fitted->truncate(sample, job) && fitted->mix_and_scale(job) &&
                           fitted->find_extent(sample, stats.extent().radius, job);
    return is_usable ? fitted : nullptr;
  }

  /// A quick test of whether a small sample varies in few directions. Their number is about one
  /// over the mean squared cosine between its points.
  static bool worth_fitting(const SampleStats& stats) {
    const Floats sample = centred(stats, stats.mean());
    double squares = 0;
    double lengths = 0;
    for (Eigen::Index a = 0, b = sample.rows() / 2; a < sample.rows() / 2; ++a, ++b) {
      squares += square(dot(sample, a, b));
      lengths += dot(sample, a, a) * dot(sample, b, b);
    }
    return lengths < squares * static_cast<double>(std::min<std::size_t>(stats.columns() / 8, 128));
  }

  std::size_t rank() const { return static_cast<std::size_t>(basis_.rows()); }
  /// The centre and the radius are those before the projection, and the other sizes those after it.
  const Extent& extent() const { return extent_; }

  /// How far apply() can put a point from its exact image, for each unit of the point's length.
  /// Each of `rank` sums errs by at most 1.01 * columns roundings of that length, since no row of
  /// the basis is longer than 1.
  double error() const {
    return 1.01 * static_cast<double>(basis_.cols()) * 0x1p-24 * std::sqrt(basis_.rows());
  }

  /// Eigen's product of whole matrices is faster than BLAS in the small calls that Gemm makes.
  void apply(const MatrixView<float>& points, const MatrixView<float>& images) const {
    eigen_gemm(points, view(basis_, 0, basis_.rows()), images);
  }

 private:
  using Floats = Matrix<float>;

  template <class T>
  static MatrixView<T> view(const Matrix<T>& matrix, Eigen::Index first, Eigen::Index rows) {
    return {const_cast<T*>(&matrix(first, 0)), rows, matrix.cols(), matrix.cols()};
  }

  template <class T>
  static Matrix<T> times_transposed(const Matrix<T>& a, const Matrix<T>& b, Job& job) {
    Matrix<T> product(a.rows(), b.rows());
    const Eigen::Index step = 1 + (1 << 30) / b.size();
    for (Eigen::Index first = 0; first < a.rows(); first += step) {
      job.checkpoint();
      const Eigen::Index rows = std::min(step, a.rows() - first);
      eigen_gemm(view(a, first, rows), view(b, 0, b.rows()), view(product, first, rows));
    }
    return product;
  }

  static double dot(const Floats& matrix, Eigen::Index a, Eigen::Index b) {
    return static_cast<double>(matrix.row(a).dot(matrix.row(b)));
  }

  static Floats centred(const SampleStats& stats, const std::vector<double>& mean) {
    const Frame frame{mean, 1 / stats.extent().radius};
    Floats sample(stats.size(), stats.columns());
    for (std::size_t i = 0; i < stats.size(); ++i)
      frame.place(stats.point(i).data(), 2, sample.data() + i * stats.columns());
    return sample;
  }

  /// Modified Gram-Schmidt. A row that depends on those before it, to rounding, becomes zero.
  static void orthonormalize(Floats& basis, Job& job) {
    for (Eigen::Index r = 0; r < basis.rows(); ++r) {
      job.checkpoint();
      const double noise = 1e-9 * dot(basis, r, r) + 1e-30;
      for (Eigen::Index s = 0; s < r; ++s)
        basis.row(r) -= static_cast<float>(dot(basis, r, s)) * basis.row(s);
      const double squared = dot(basis, r, r);
      basis.row(r) *= squared > noise ? static_cast<float>(1 / std::sqrt(squared)) : 0;
    }
  }

  /// One step of subspace iteration from some of the points. A full eigensolver would cost more
  /// than it gains, at run time and at compile time.
  static Floats principal_components(const Floats& sample, Eigen::Index rank, Job& job) {
    Floats basis(rank, sample.cols());
    for (Eigen::Index r = 0; r < rank; ++r)
      std::copy_n(&sample(r * sample.rows() / rank, 0), sample.cols(), &basis(r, 0));
    orthonormalize(basis, job);
    basis = times_transposed<float>(times_transposed(basis, sample, job), sample.transpose(), job);
    orthonormalize(basis, job);
    orthonormalize(basis, job);
    return basis;
  }

  /// Keeps the fewest components that hold nearly all the variance, or else all if they hold most.
  bool truncate(const Floats& sample, Job& job) {
    const Floats images = times_transposed(basis_, sample, job);
    double total = 0;
    for (Eigen::Index i = 0; i < sample.rows(); ++i) total += dot(sample, i, i);
    double share = 0;
    Eigen::Index rank = 0;
    for (; rank < basis_.rows(); ++rank) {
      if (share >= cost::enough_variance && rank >= 16 && (rank & (rank - 1)) == 0) break;
      share += dot(images, rank, rank) / total;
    }
    Floats first_rows(rank, basis_.cols());
    std::copy_n(basis_.data(), first_rows.size(), first_rows.data());
    basis_.swap(first_rows);
    return share > cost::min_variance;
  }

  /// A Hadamard transform spreads the variance evenly, so that one step size suits every column.
  ///
  /// Scaling then establishes the invariant. The squared norm of the basis B is the largest
  /// eigenvalue of B B', which is at most the largest sum of magnitudes in a row of that. The
  /// product in float64 is good to 1e-9 of that sum, and rounding the scaled B adds at most
  /// sqrt(rank) 2^-23 to its norm.
  bool mix_and_scale(Job& job) {
    for (Eigen::Index bit = 1; bit < basis_.rows(); bit *= 2) {
      for (Eigen::Index r = bit; r < basis_.rows(); r = (r + 1) | bit) {
        for (Eigen::Index c = 0; c < basis_.cols(); ++c) {
          const float first = basis_(r - bit, c);
          basis_(r - bit, c) = first + basis_(r, c);
          basis_(r, c) = first - basis_(r, c);
        }
      }
    }
    const std::span values(basis_.data(), basis_.data() + basis_.size());
    Matrix<double> precise(basis_.rows(), basis_.cols());
    std::ranges::copy(values, precise.data());
    const Matrix<double> gram = times_transposed(precise, precise, job);
    double bound = 0;
    for (std::size_t r = 0; r < rank(); ++r)
      bound = std::max(bound, total_magnitude(Row(gram.data() + r * rank(), rank())));
    const auto factor = static_cast<float>((1 - 1e-5) / std::sqrt(bound));
    for (float& value : values) value *= factor;
    return all_finite(gram.data(), rank() * rank()) && factor < 1e30F;
  }

  /// Finds the extent of the projected sample, whose values were divided by `unit`. Returns false
  /// if it is too small to scale.
  bool find_extent(const Floats& sample, double unit, Job& job) {
    const Floats images = times_transposed(sample, basis_, job);
    for (Eigen::Index i = 0; i < sample.rows(); ++i) {
      const Eigen::Index other = (7 * i + sample.rows() / 2) % sample.rows();
      for (Eigen::Index r = 0; r < images.cols(); ++r) {
        extent_.half_side = std::max(extent_.half_side, unit * std::abs(images(i, r)));
      }
      extent_.half_diameter =
          std::max(extent_.half_diameter,
                   unit * distance_in_halves(&images(i, 0), &images(other, 0), rank()));
      extent_.radius = std::max(extent_.radius, unit * std::sqrt(dot(sample, i, i)));
    }
    return extent_.half_side >= 1e-130 && extent_.half_diameter >= 1e-130;
  }

  Floats basis_;
  Extent extent_;
};

}  // namespace nearmost::detail
