// Pixels, counts and image descriptors often come as floats, though a byte holds each exactly.
// Storing them as bytes takes a quarter or an eighth of the memory.
#pragma once

#include "nearmost/detail/core/copy.hpp"

namespace nearmost::detail {

/// Writes the values as bytes, and returns whether that changed none.
template <class T>
bool convert_to_bytes(const T* __restrict values, std::size_t count,
                      std::uint8_t* __restrict bytes) {
  // Adding this leaves a small whole number in the low bits, and is defined for any value.
  constexpr T shift = sizeof(T) == 4 ? 0x1p23 : 0x1p52;
  using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  Bits changed = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const Bits low = std::bit_cast<Bits>(values[i] + shift) & 0xFFU;
    bytes[i] = static_cast<std::uint8_t>(low);
    changed |= std::bit_cast<Bits>(std::bit_cast<T>(low | std::bit_cast<Bits>(shift)) - shift) ^
               std::bit_cast<Bits>(values[i]);
  }
  return changed == 0;
}

/// A copy of contiguous rows as bytes, unless that would change a value.
inline std::optional<Rows> as_bytes(const Rows& from, Job& job) {
  if (!from.is_contiguous() || from.element_bytes() < sizeof(float)) return std::nullopt;
  const std::size_t columns = from.columns;
  const auto convert_rows = [&](Range rows, std::uint8_t* bytes) {
    const std::size_t first = rows.begin * columns;
    const std::size_t count = rows.size() * columns;
    return from.element == Element::float32
               ? convert_to_bytes(static_cast<const float*>(from.values) + first, count, bytes)
               : convert_to_bytes(static_cast<const double*>(from.values) + first, count, bytes);
  };
  std::vector<std::uint8_t> trial(columns);
  for (const std::size_t row : sample_rows(from.rows, 32)) {
    if (!convert_rows({row, row + 1}, trial.data())) return std::nullopt;
  }
  require_memory(static_cast<double>(from.rows * columns), "the index",
                 "index fewer rows at a time");
  Buffer<std::uint8_t> bytes(from.rows * columns);
  std::atomic<bool> exact{true};
  job.for_ranges(from.rows, cost::copy_row(columns), [&](Range part) {
    if (exact && !convert_rows(part, &bytes[part.begin * columns])) exact = false;
  });
  return exact ? std::optional(owned_rows(bytes, from.rows, columns)) : std::nullopt;
}

}  // namespace nearmost::detail
