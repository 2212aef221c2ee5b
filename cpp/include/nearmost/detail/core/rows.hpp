// A view of a table of numbers, dense or sparse, that any part of a search can read as float64.
#pragma once

#include "nearmost/detail/core/basics.hpp"
#include "nearmost/detail/simd/halves.hpp"

namespace nearmost {

/// The types that are stored as they come, because widening them changes no answer.
/// `bit` is eight values to a byte, the first in its highest bit, as numpy.packbits has them.
enum class Element : std::uint8_t { float64, float32, uint8, float16, bfloat16, int8, bit };

template <class T>
concept HalfPrecision = std::is_same_v<T, Eigen::half> || std::is_same_v<T, Eigen::bfloat16>;

template <class T>
concept Storable = std::is_same_v<T, double> || std::is_same_v<T, float> || HalfPrecision<T> ||
                   std::is_same_v<T, std::uint8_t> || std::is_same_v<T, std::int8_t>;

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
  std::ptrdiff_t row_stride = 0;  ///< in elements, or for bits in bytes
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
    constexpr Element element = std::is_same_v<T, double>        ? Element::float64
                                : std::is_same_v<T, float>       ? Element::float32
                                : std::is_same_v<T, Eigen::half> ? Element::float16
                                : HalfPrecision<T>               ? Element::bfloat16
                                : std::is_signed_v<T>            ? Element::int8
                                                                 : Element::uint8;
    return {values, element, rows, columns, static_cast<std::ptrdiff_t>(columns)};
  }

  /// These two turn a table of bytes into one of their first `count` bits a row, and back.
  Rows as_bits(std::size_t count) const { return reshaped(Element::bit, count); }
  Rows bytes_of_bits() const { return reshaped(Element::uint8, detail::divide_up(columns, 8)); }

  /// A view of some consecutive dense rows.
  Rows slice(detail::Range range) const {
    Rows some = *this;
    some.values = address_of(range.begin);
    some.rows = range.size();
    return some;
  }

  static Rows sparse(const double* values, const std::int64_t* offsets, const std::int64_t* indices,
                     std::size_t rows, std::size_t columns) {
    return {values, Element::float64, rows, columns, 0, 1, offsets, indices};
  }

  bool is_sparse() const { return offsets != nullptr; }
  bool is_packed() const { return element == Element::bit; }
  bool is_contiguous() const {
    return !is_sparse() && !is_packed() && column_stride == 1 &&
           row_stride == static_cast<std::ptrdiff_t>(columns);
  }

  /// Calls use(values) with the pointer's true type. For bits, that is bytes.
  template <class Use>
  decltype(auto) typed(const Use& use) const {
    if (element == Element::float64) return use(static_cast<const double*>(values));
    if (element == Element::float32) return use(static_cast<const float*>(values));
    if (element == Element::float16) return use(static_cast<const Eigen::half*>(values));
    if (element == Element::bfloat16) return use(static_cast<const Eigen::bfloat16*>(values));
    if (element == Element::int8) return use(static_cast<const std::int8_t*>(values));
    return use(static_cast<const std::uint8_t*>(values));
  }

  std::size_t element_bytes() const {
    static constexpr std::uint8_t sizes[] = {8, 4, 1, 2, 2, 1, 1};
    return sizes[static_cast<std::size_t>(element)];
  }

  std::size_t stored_values() const {
    return is_sparse() ? static_cast<std::size_t>(offsets[rows]) : rows * columns;
  }

  /// The memory that these rows own, which leaves out whatever belongs to the caller.
  std::size_t bytes() const {
    if (is_packed()) return bytes_of_bits().bytes();
    const std::size_t all =
        is_sparse() ? 16 * stored_values() + 8 * (rows + 1) : stored_values() * element_bytes();
    return owner ? all - std::min(all, borrowed_bytes) : 0;
  }

  /// Writes `count` rows from `first` on to `out`, `stride` values apart. T is float, double or the
  /// rows' own type.
  template <class T>
  void read(std::size_t first, std::size_t count, T* out, std::size_t stride) const {
    if (is_sparse()) {
      for (std::size_t i = 0; i < count; ++i) densify(first + i, out + i * stride);
      return;
    }
    if (is_packed()) return unpack(first, count, out, stride);
    const bool one_run = stride == columns && is_contiguous();
    const std::size_t runs = one_run ? 1 : count;
    const auto length = static_cast<std::ptrdiff_t>(one_run ? count * columns : columns);
    typed([&]<class From>(const From* table) {
      if constexpr (std::is_floating_point_v<T> || std::is_same_v<T, From>) {
        for (std::size_t i = 0; i < runs; ++i) {
          const From* from = table + static_cast<std::ptrdiff_t>(first + i) * row_stride;
          T* to = out + i * stride;
          if (column_stride == 1) {
            convert(from, static_cast<std::size_t>(length), to);
          } else {
            for (std::ptrdiff_t c = 0; c < length; ++c)
              to[c] = static_cast<T>(from[c * column_stride]);
          }
        }
      }
    });
  }

  /// Starts fetching dense rows, or the first few thousand bytes of them.
  void prefetch(std::size_t first, std::size_t count = 1) const {
    if (is_sparse() || first + count > rows) return;
    const std::size_t size = element_bytes();
    const char* from = address_of(first);
    const std::size_t run = is_contiguous()                      ? count * columns
                            : column_stride == 1 && !is_packed() ? columns
                                                                 : 1;
    const std::size_t length = std::min<std::size_t>(run * size, 4096);
    for (std::size_t at = 0; at < length; at += 64) simd::prefetch(from + at);
    simd::prefetch(from + length - 1);
  }

 private:
  const char* address_of(std::size_t row) const {
    return static_cast<const char*>(values) +
           static_cast<std::ptrdiff_t>(row * element_bytes()) * row_stride;
  }

  Rows reshaped(Element type, std::size_t count) const {
    Rows other = *this;
    other.element = type;
    other.columns = count;
    return other;
  }

  template <class From, class T>
  static void convert(const From* from, std::size_t count, T* __restrict to) {
    if constexpr (HalfPrecision<From> && std::is_same_v<T, float>) {
      simd::to_floats(from, count, to);
    } else if constexpr (HalfPrecision<From> && std::is_same_v<T, double>) {
      std::array<float, 128> floats;  // NOLINT(*-member-init)
      for (std::size_t at = 0; at < count; at += floats.size()) {
        const std::size_t some = std::min(floats.size(), count - at);
        convert(from + at, some, floats.data());
        convert(floats.data(), some, to + at);
      }
    } else if constexpr (std::is_same_v<T, double>) {
      simd::convert(from, count, to, [](auto value, std::size_t) { return value; });
    } else {
      for (std::size_t i = 0; i < count; ++i) to[i] = static_cast<T>(from[i]);
    }
  }

  template <class T>
  [[gnu::noinline]] void unpack(std::size_t first, std::size_t count, T* out,
                                std::size_t stride) const {
    for (std::size_t i = 0; i < count; ++i) {
      const auto* bytes = reinterpret_cast<const std::uint8_t*>(address_of(first + i));
      for (std::size_t c = 0; c < columns; ++c) {
        out[i * stride + c] = static_cast<T>(
            bytes[static_cast<std::ptrdiff_t>(c / 8) * column_stride] >> (7 - c % 8) & 1);
      }
    }
  }
  template <class T>
  [[gnu::noinline]] void densify(std::size_t row, T* out) const {
    std::fill_n(out, columns, T{});
    for (std::int64_t at = offsets[row]; at < offsets[row + 1]; ++at) {
      out[indices[at]] = static_cast<T>(static_cast<const double*>(values)[at]);
    }
  }
};

}  // namespace nearmost
