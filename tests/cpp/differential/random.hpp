// Random draws that are the same on every platform, unlike the standard distributions.
//
// Compilers evaluate operands in different orders, so no expression may hold two unordered draws.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <random>

namespace differential {

class Random {
 public:
  explicit Random(std::uint64_t seed) : bits_(seed) {}

  std::size_t below(std::size_t bound) { return bits_() % bound; }
  std::size_t between(std::size_t low, std::size_t high) { return low + below(high - low + 1); }
  bool one_in(std::size_t times) { return below(times) == 0; }

  /// From 1 to `limit`, with every bit length equally likely.
  std::size_t magnitude(std::size_t limit) {
    const std::size_t low = std::size_t{1}
                            << below(static_cast<std::size_t>(std::bit_width(limit)));
    return between(low, std::min(limit, 2 * low - 1));
  }

  double uniform() { return static_cast<double>(bits_() >> 11U) * 0x1p-53; }

  /// Roughly normal.
  double bell() {
    double sum = -2;
    for (int i = 0; i < 4; ++i) sum += uniform();
    return sum;
  }

  /// From 2^-range to 2^range.
  double power_of_two(std::size_t range) {
    return std::ldexp(1.0, static_cast<int>(below(2 * range + 1)) - static_cast<int>(range));
  }

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }

 private:
  std::mt19937_64 bits_;
};

}  // namespace differential
