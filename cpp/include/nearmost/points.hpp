// What the public functions take as data and as queries.
#pragma once

#include "nearmost/detail/platform/push_macros.hpp"

#include "nearmost/detail/core/checks.hpp"

#include <Eigen/Core>

namespace nearmost {
namespace detail {

template <class T>
concept Number =
    std::is_arithmetic_v<std::remove_cvref_t<T>> || HalfPrecision<std::remove_cvref_t<T>>;

template <class T>
concept EigenDense = requires(const T& dense) {
  []<class Derived>(const Eigen::DenseBase<Derived>&) {}(dense);
} && Number<typename T::Scalar>;

template <class T>
concept EigenPlain = EigenDense<T> && std::derived_from<T, Eigen::PlainObjectBase<T>>;

/// Whether data() and the strides describe an Eigen expression. Eigen's own DirectAccessBit is also
/// set on strided slices, for which they are missing or wrong.
template <class T>
inline constexpr bool is_strided =
    EigenPlain<T> || std::derived_from<T, Eigen::MapBase<T, Eigen::ReadOnlyAccessors>>;
template <class T>
inline constexpr bool is_strided<Eigen::Transpose<T>> = is_strided<std::remove_const_t<T>>;
template <class T>
inline constexpr bool is_strided<Eigen::ArrayWrapper<T>> = is_strided<std::remove_const_t<T>>;
template <class T>
inline constexpr bool is_strided<Eigen::MatrixWrapper<T>> = is_strided<std::remove_const_t<T>>;

template <class T>
concept XyzStruct = requires(const T& point) {
  requires Number<decltype(point.x)> && Number<decltype(point.y)> && Number<decltype(point.z)>;
};

/// The number of coordinates of a type that is one point, and 0 for any other type.
template <class T>
inline constexpr std::size_t point_size = XyzStruct<T> ? 3 : 0;
template <Number T, std::size_t N>
inline constexpr std::size_t point_size<T[N]> = N;
template <Number T, std::size_t N>
inline constexpr std::size_t point_size<std::array<T, N>> = N;
template <EigenPlain T>
  requires(T::IsVectorAtCompileTime != 0 && T::SizeAtCompileTime > 0)
inline constexpr std::size_t point_size<T> = T::SizeAtCompileTime;

template <class T>
concept PointRange = requires(const T& range) {
  std::size(range);
  requires point_size<std::remove_cvref_t<decltype(*std::data(range))>> > 0;
};

}  // namespace detail

/// A table with one row a point. It reads double, float, Eigen::half, Eigen::bfloat16, uint8 and
/// int8 values in place wherever it can, and then must not outlive them. Other values are copied as
/// double.
class Points : public Rows {
 public:
  Points(Rows table) : Rows(std::move(table)) {}

  /// Row-major values. `stride` is the distance between rows, in elements; 0 means `column_count`.
  template <class T>
  Points(const T* first, std::size_t row_count, std::size_t column_count, std::size_t stride = 0) {
    if constexpr (detail::Number<T>) {
      set(first, row_count, column_count,
          static_cast<std::ptrdiff_t>(stride == 0 ? column_count : stride), 1);
    } else {
      assign(first);
    }
  }

  /// Takes any of these, and keeps a temporary matrix or container alive:
  /// - a dense Eigen expression, where a fixed-size column such as Vector3d is one point;
  /// - one point: a std::array, a C array, or a struct with the members x, y and z;
  /// - a contiguous range, such as a std::vector or std::span, of such points or Eigen vectors.
  template <class Source, class T = std::remove_cvref_t<Source>>
    requires(!std::derived_from<T, Rows>)
  Points(Source&& source) {
    constexpr bool holds_values =
        detail::EigenDense<T> ? detail::EigenPlain<T> : !std::ranges::enable_borrowed_range<T>;
    if constexpr (holds_values && std::is_class_v<Source> && std::constructible_from<T, Source>) {
      const auto held = std::make_shared<const T>(std::forward<Source>(source));
      assign(*held);
      if (!owner) owner = held;
    } else {
      assign(source);
    }
  }

 private:
  template <class T>
  void assign(const T& source) {
    if constexpr (detail::EigenDense<T>) {
      assign_eigen(source.derived());
    } else if constexpr (detail::point_size<T> > 0) {
      assign_points(&source, 1);
    } else if constexpr (detail::PointRange<T>) {
      assign_points(std::data(source), static_cast<std::size_t>(std::size(source)));
    } else {
      static_assert(detail::PointRange<T>,
                    "nearmost takes points as a dense Eigen matrix of real numbers, as a vector or "
                    "span of std::array, of fixed-size Eigen vectors or of structs with x, y and "
                    "z, as one such point, or as Points(pointer, rows, columns)");
    }
  }

  template <class T>
  void assign_eigen(const T& matrix) {
    constexpr bool fixed_rows = T::RowsAtCompileTime > 1;
    static_assert(!fixed_rows || T::ColsAtCompileTime != Eigen::Dynamic,
                  "nearmost takes one point a row, and this matrix looks like one point a column: "
                  "pass points.transpose()");
    if constexpr (!detail::is_strided<T>) {
      using Table =
          Eigen::Matrix<typename T::Scalar, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
      constexpr bool is_point = fixed_rows && T::ColsAtCompileTime == 1;
      Table table = matrix;
      if (is_point) table.resize(1, table.size());
      *this = std::move(table);
    } else if constexpr (fixed_rows && T::ColsAtCompileTime == 1) {
      set(matrix.data(), 1, T::RowsAtCompileTime, 0, matrix.rowStride());
    } else {
      set(matrix.data(), static_cast<std::size_t>(matrix.rows()),
          static_cast<std::size_t>(matrix.cols()), matrix.rowStride(), matrix.colStride());
    }
  }

  template <class P>
  void assign_points(const P* points, std::size_t count) {
    constexpr auto size = static_cast<std::ptrdiff_t>(sizeof(P));
    if (count == 0) return set<double>(nullptr, 0, detail::point_size<P>, 0, 1);
    if constexpr (!detail::XyzStruct<P>) {
      const auto* first = std::data(*points);
      set(first, count, detail::point_size<P>, size / std::ptrdiff_t{sizeof *first}, 1);
    } else {
      // Members of one type that are aligned and evenly spaced can be read in place.
      using T = decltype(points->x);
      if constexpr (requires { std::array<T P::*, 3>{&P::x, &P::y, &P::z}; } &&
                    alignof(P) >= sizeof(T)) {
        const auto address = [](const void* at) { return reinterpret_cast<std::intptr_t>(at); };
        constexpr std::ptrdiff_t unit = sizeof(T);
        const void* first = &points->x;
        const std::ptrdiff_t step = address(&points->y) - address(first);
        if (address(&points->z) - address(&points->y) == step &&
            (address(first) | step) % unit == 0) {
          return set(static_cast<const T*>(first), count, 3, size / unit, step / unit);
        }
      }
      convert(count, 3, [&](std::size_t row, std::size_t c) {
        const P& p = points[row];
        return c == 0 ? exact(p.x, row, c) : c == 1 ? exact(p.y, row, c) : exact(p.z, row, c);
      });
    }
  }

  template <class T>
  void set(const T* first, std::size_t row_count, std::size_t column_count, std::ptrdiff_t row_step,
           std::ptrdiff_t column_step) {
    if constexpr (Storable<T>) {
      Rows::operator=(dense(first, row_count, column_count));
      if (row_count > 1) row_stride = row_step;
      if (column_count > 1) column_stride = column_step;
    } else {
      convert(row_count, column_count, [&](std::size_t row, std::size_t c) {
        return exact(first[static_cast<std::ptrdiff_t>(row) * row_step +
                           static_cast<std::ptrdiff_t>(c) * column_step],
                     row, c);
      });
    }
  }

  template <class Value>
  void convert(std::size_t row_count, std::size_t column_count, const Value& value_at) {
    const auto table = std::make_shared<std::vector<double>>(row_count * column_count);
    for (std::size_t row = 0; row < row_count; ++row) {
      for (std::size_t c = 0; c < column_count; ++c)
        (*table)[row * column_count + c] = value_at(row, c);
    }
    Rows::operator=(dense(table->data(), row_count, column_count));
    owner = table;
  }

  /// Refuses an integer that a double would round, since different points could become equal.
  template <class T>
  static double exact(T value, std::size_t row, std::size_t column) {
    const auto rounded = static_cast<double>(value);
    if constexpr (std::is_integral_v<T> && sizeof(T) >= sizeof(double)) {
      if (rounded >= static_cast<double>(std::numeric_limits<T>::max()) ||
          static_cast<T>(rounded) != value) {
        detail::throw_invalid("found the integer ", value, " at row ", row, ", column ", column,
                              ", which float64 cannot hold exactly; subtract an origin first, or ",
                              "convert the points to double if rounding is acceptable");
      }
    }
    return rounded;
  }
};

/// Rows of `columns` bits, each padded to whole bytes, with the first bit of a byte the highest.
inline Points packed_bits(const std::uint8_t* bytes, std::size_t rows, std::size_t columns) {
  return Rows::dense(bytes, rows, detail::divide_up(columns, 8)).as_bits(columns);
}

/// The queries of a search: any Points, or `self` for each indexed row without itself.
class Queries {
 public:
  struct Self {};

  Queries(Self /*self*/) : self_(true) {}
  template <class Source>
  Queries(const Source& points) : rows_(Points(points)) {}

  /// Null for `self`.
  const Rows* rows() const { return self_ ? nullptr : &rows_; }

 private:
  Rows rows_;
  bool self_ = false;
};

inline constexpr Queries::Self self;

}  // namespace nearmost

#include "nearmost/detail/platform/pop_macros.hpp"
