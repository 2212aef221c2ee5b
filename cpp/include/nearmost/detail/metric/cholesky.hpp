// Square-matrix factors for the Mahalanobis distance.
//
// These are plain loops, not Eigen's, because the factor decides returned distances, and Eigen's
// bits change with the SIMD level.
#pragma once

#include <cmath>
#include <cstddef>
#include <functional>
#include <optional>
#include <vector>

#include "nearmost/detail/metric/embedding.hpp"
#include "nearmost/detail/metric/sums.hpp"

namespace nearmost::detail {

inline double dot(Row a, Row b) {
  return sum_columns(a.size(), [a, b](auto at) { return at(a) * at(b); });
}

/// A row-major square matrix.
struct Square {
  std::size_t size;
  std::vector<double> values = std::vector<double>(size * size);

  double& operator()(std::size_t r, std::size_t c) { return values[r * size + c]; }
  double operator()(std::size_t r, std::size_t c) const { return values[r * size + c]; }
  Row row(std::size_t r) const { return {&values[r * size], size}; }

  Square transposed() const {
    Square result{size};
    for (std::size_t r = 0; r < size; ++r) {
      for (std::size_t c = 0; c < size; ++c) result(c, r) = (*this)(r, c);
    }
    return result;
  }
};

/// Called before each row of a factor, and may throw to cancel it.
using Checkpoint = std::function<void()>;

/// A lower triangle L with L L' = `matrix`, or nothing if the matrix is not positive
/// semi-definite. A column that depends on the earlier ones, to rounding, is left zero.
inline std::optional<Square> cholesky(const Square& matrix, const Checkpoint& checkpoint = [] {}) {
  Square lower{matrix.size};
  const double noise = 64 * static_cast<double>(matrix.size) * unit_roundoff;
  for (std::size_t r = 0; r < matrix.size; ++r) {
    checkpoint();
    for (std::size_t c = 0; c <= r; ++c) {
      const double rest = matrix(r, c) - dot(lower.row(r).first(c), lower.row(c).first(c));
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

/// The inverse of a lower triangle, or nothing if it has none.
inline std::optional<Square> invert_lower(
    const Square& lower, const Checkpoint& checkpoint = [] {}) {
  Square columns{lower.size};
  for (std::size_t r = 0; r < lower.size; ++r) {
    checkpoint();
    if (lower(r, r) == 0) return std::nullopt;
    for (std::size_t c = 0; c <= r; ++c) {
      const double known = dot(lower.row(r).first(r), columns.row(c).first(r));
      columns(c, r) = ((r == c ? 1.0 : 0.0) - known) / lower(r, r);
    }
  }
  return columns.transposed();
}

}  // namespace nearmost::detail
