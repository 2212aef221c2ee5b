// What the public functions take as a set of points.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>

#include <Eigen/Core>

#include "nearmost/detail/core/rows.hpp"

namespace nearmost {

/// One row a point. A view wherever the memory can be read in place, so it must not outlive it.
class Points : public Rows {
 public:
  Points(Rows table) : Rows(std::move(table)) {}

  /// Row-major values. `stride` is the distance between rows, in elements, as in an array of
  /// structs; 0 means `column_count`.
  template <Storable T>
  Points(const T* first, std::size_t row_count, std::size_t column_count, std::size_t stride = 0)
      : Rows(dense(first, row_count, column_count)) {
    if (stride != 0) row_stride = static_cast<std::ptrdiff_t>(stride);
  }

  /// Any dense Eigen expression. A fixed-size column vector, such as Vector3d, is one point.
  template <class Derived>
  Points(const Eigen::DenseBase<Derived>& points) {
    constexpr bool fixed_rows = Derived::RowsAtCompileTime > 1;
    static_assert(!fixed_rows || Derived::ColsAtCompileTime != Eigen::Dynamic,
                  "nearmost takes one point a row, and this matrix looks like one point a column: "
                  "pass points.transpose()");
    if constexpr (Storable<typename Derived::Scalar> &&
                  (Derived::Flags & Eigen::DirectAccessBit) != 0) {
      view(points.derived());
    } else {
      using Table = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
      const auto table = std::make_shared<Table>(points.derived().template cast<double>());
      view(*table);
      owner = table;
    }
    if constexpr (fixed_rows && Derived::ColsAtCompileTime == 1) {
      std::swap(rows, columns);
      std::swap(row_stride, column_stride);
    }
  }

 private:
  template <class Matrix>
  void view(const Matrix& matrix) {
    Rows::operator=(dense(matrix.data(), static_cast<std::size_t>(matrix.rows()),
                          static_cast<std::size_t>(matrix.cols())));
    row_stride = matrix.rowStride();
    column_stride = matrix.colStride();
  }
};

}  // namespace nearmost
