// The standard headers, constants and ranges that every layer above this one uses.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <limits>
#include <memory>
#include <numeric>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "nearmost/detail/platform/config.hpp"

namespace nearmost::detail {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
/// The largest relative error of one rounding.
inline constexpr double unit_roundoff = 0x1p-53;

/// The spare values past the end of an array that is read or written a whole vector at a time.
inline constexpr std::size_t simd_padding = 8;

constexpr std::size_t divide_up(std::size_t value, std::size_t by) { return (value + by - 1) / by; }
constexpr std::size_t round_up(std::size_t value, std::size_t to) {
  return divide_up(value, to) * to;
}

/// The base of a class with virtual functions, which is held by pointer and never copied.
class Interface {
 public:
  Interface() = default;
  Interface(const Interface&) = delete;
  Interface& operator=(const Interface&) = delete;
  virtual ~Interface() = default;
};

/// The half-open range [begin, end).
struct Range {
  std::size_t begin = 0;
  std::size_t end = 0;

  std::size_t size() const { return end - begin; }

  /// Part `index` of `parts` nearly equal parts.
  Range part(std::size_t index, std::size_t parts) const {
    const auto edge = [&](std::size_t i) {
      return begin + size() / parts * i + size() % parts * i / parts;
    };
    return {edge(index), edge(index + 1)};
  }
};

/// The closed interval [low, high].
struct Interval {
  double low = infinity;
  double high = -infinity;

  void cover(Interval other) { *this = {std::min(low, other.low), std::max(high, other.high)}; }
};

}  // namespace nearmost::detail
