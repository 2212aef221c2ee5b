// A view of a table of numbers, dense or sparse, that any part of a search can read as float64.
#pragma once

#include "nearmost/detail/core/basics.hpp"
#include "nearmost/detail/simd/vectors.hpp"

namespace nearmost {

/// The types that are stored as they come, because widening them changes no answer.
enum class Element : std::uint8_t { float64, float32, uint8 };

template <class T>
concept Storable =
    std::is_same_v<T, double> || std::is_same_v<T, float> || std::is_same_v<T, std::uint8_t>;

namespace detail {

/// A row number, or a row's position inside an index.
using Id = std::uint32_t;
inline constexpr std::size_t max_rows = 0xFFFF0000;
inline constexpr std::size_t max_dense_columns = std::size_t{1} << 24U;

}  // namespace detail

struct Rows {
  const void* values = nullptr;
  Element element = Element::float64;
  std::size_t rows = 0;
  std::size_t columns = 0;
  std::ptrdiff_t row_stride = 0;  ///< in elements
  std::ptrdiff_t column_stride = 1;
  /// Compressed sparse rows, if set: row r has the float64 values [offsets[r], offsets[r + 1]),
  /// whose columns, in `indices`, ascend.
  const std::int64_t* offsets = nullptr;
  const std::int64_t* indices = nullptr;
  /// Keeps the memory alive; empty if the caller does.
  std::shared_ptr<const void> owner = {};
  /// How much of the memory that `owner` keeps alive belongs to the caller, as a NumPy array does.
  std::size_t borrowed_bytes = 0;

  template <Storable T>
  static Rows dense(const T* values, std::size_t rows, std::size_t columns) {
    constexpr Element element = std::is_same_v<T, double>  ? Element::float64
                                : std::is_same_v<T, float> ? Element::float32
                                                           : Element::uint8;
    return {values, element, rows, columns, static_cast<std::ptrdiff_t>(columns)};
  }

  static Rows sparse(const double* values, const std::int64_t* offsets, const std::int64_t* indices,
                     std::size_t rows, std::size_t columns) {
    return {values, Element::float64, rows, columns, 0, 1, offsets, indices};
  }

  bool is_sparse() const { return offsets != nullptr; }
  bool is_contiguous() const {
    return !is_sparse() && column_stride == 1 && row_stride == static_cast<std::ptrdiff_t>(columns);
  }

  /// Calls use(values) with the pointer's true type.
  template <class Use>
  decltype(auto) typed(const Use& use) const {
    if (element == Element::float64) return use(static_cast<const double*>(values));
    if (element == Element::float32) return use(static_cast<const float*>(values));
    return use(static_cast<const std::uint8_t*>(values));
  }

  std::size_t element_bytes() const {
    return typed([](const auto* first) { return sizeof *first; });
  }

  std::size_t stored_values() const {
    return is_sparse() ? static_cast<std::size_t>(offsets[rows]) : rows * columns;
  }

  /// The memory that these rows own, which leaves out whatever belongs to the caller.
  std::size_t bytes() const {
    const std::size_t all =
        is_sparse() ? 16 * stored_values() + 8 * (rows + 1) : stored_values() * element_bytes();
    return owner ? all - std::min(all, borrowed_bytes) : 0;
  }

  /// Writes `count` rows from `first` on to `out`, `stride` values apart.
  template <class T>
  void read(std::size_t first, std::size_t count, T* out, std::size_t stride) const {
    if (is_sparse()) {
      for (std::size_t i = 0; i < count; ++i) densify(first + i, out + i * stride);
      return;
    }
    const bool one_run = stride == columns && is_contiguous();
    const std::size_t runs = one_run ? 1 : count;
    const auto length = static_cast<std::ptrdiff_t>(one_run ? count * columns : columns);
    typed([&](const auto* table) {
      for (std::size_t i = 0; i < runs; ++i) {
        const auto* from = table + static_cast<std::ptrdiff_t>(first + i) * row_stride;
        T* __restrict to = out + i * stride;
        if (column_stride == 1 && std::is_same_v<T, double>) {
          simd::convert(from, static_cast<std::size_t>(length), to,
                        [](auto value, std::size_t) { return value; });
        } else if (column_stride == 1) {
          for (std::ptrdiff_t c = 0; c < length; ++c) to[c] = static_cast<T>(from[c]);
        } else {
          for (std::ptrdiff_t c = 0; c < length; ++c)
            to[c] = static_cast<T>(from[c * column_stride]);
        }
      }
    });
  }

  /// Starts fetching dense rows, or the first few thousand bytes of them.
  void prefetch(std::size_t first, std::size_t count = 1) const {
    if (is_sparse() || first + count > rows) return;
    const std::size_t size = element_bytes();
    const char* from =
        static_cast<const char*>(values) + static_cast<std::ptrdiff_t>(first * size) * row_stride;
    const std::size_t run = is_contiguous() ? count * columns : column_stride == 1 ? columns : 1;
    const std::size_t length = std::min<std::size_t>(run * size, 4096);
    for (std::size_t at = 0; at < length; at += 64) simd::prefetch(from + at);
    simd::prefetch(from + length - 1);
  }

 private:
  template <class T>
  void densify(std::size_t row, T* out) const {
    std::fill_n(out, columns, T{});
    for (std::int64_t at = offsets[row]; at < offsets[row + 1]; ++at) {
      out[indices[at]] = static_cast<T>(static_cast<const double*>(values)[at]);
    }
  }
};

}  // namespace nearmost
