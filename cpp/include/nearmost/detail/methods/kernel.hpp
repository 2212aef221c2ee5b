// The smoothing kernels, a vector of distances at a time.
#pragma once

#include <numbers>

#include "nearmost/detail/simd/vectors.hpp"
#include "nearmost/options.hpp"

namespace nearmost::detail {

inline constexpr auto inverse_factorials = [] {
  std::array<double, 22> values{1};
  for (std::size_t n = 1; n < values.size(); ++n) {
    values[n] = values[n - 1] / static_cast<double>(n);
  }
  return values;
}();

/// The sum of x^i / (First + Step * i)! over i < Terms.
template <std::size_t First, std::size_t Step, std::size_t Terms>
inline simd::Doubles factorial_series(simd::Doubles x) {
  simd::Doubles sum{};
  simd::unrolled<Terms>(
      [&](std::size_t i) { sum = sum * x + inverse_factorials[First + Step * (Terms - 1 - i)]; });
  return sum;
}

/// e^x to a few roundings for x up to 700, and 0 below -700. With x = n log 2 + r, |r| < 0.35 and
/// the first term left out of e^r is below 2e-16.
inline simd::Doubles exp_lanes(simd::Doubles x) {
  using Bits = simd::Vector<std::uint64_t>;
  // The head of log 2 is short enough that its product with n is exact.
  constexpr double log2_head = 0x1.62e42fep-1;  // NOLINT(modernize-use-std-numbers)
  constexpr double log2_tail = 0x1.f473de6af278fp-30;
  // Adding this leaves n, with the exponent's bias, in the lowest bits.
  constexpr double rounder = 0x1.8p52 + 1023;
  const simd::Doubles biased = x * std::numbers::log2e + rounder;
  const simd::Doubles n = biased - rounder;
  const simd::Doubles power = factorial_series<0, 1, 13>(x - n * log2_head - n * log2_tail) *
                              std::bit_cast<simd::Doubles>(std::bit_cast<Bits>(biased) << 52U);
  return x > -700 ? power : simd::Doubles{};
}

/// A kernel as a function of distance: 1 at 0, and never rising.
class KernelShape {
 public:
  KernelShape(Kernel kernel, double bandwidth) : kernel_(kernel), bandwidth_(bandwidth) {}

  /// Heights that would exceed e^ceiling stop there.
  static constexpr double ceiling = 300;

  double bandwidth() const { return bandwidth_; }
  /// Whether it is 0 from the bandwidth on.
  bool is_compact() const { return kernel_ != Kernel::gaussian && kernel_ != Kernel::exponential; }

  /// No farther row adds anything.
  double support() const { return is_compact() ? bandwidth_ : infinity; }

  /// The logarithm of the height, or 0 for a compact kernel, whose heights cannot underflow.
  template <class V>
  V exponent(V distance) const {
    if (is_compact()) return V{};
    const V u = distance / bandwidth_;
    // Fused into the subtraction in heights(), a huge exponent would not cancel itself.
    return simd::unfused(kernel_ == Kernel::gaussian ? -0.5 * u * u : -u);
  }

  /// The heights in units of e^shift. The shift of a compact kernel is 0.
  [[gnu::always_inline]] simd::Doubles heights(simd::Doubles distances, double shift) const {
    if (!is_compact()) {
      return exp_lanes(simd::min(exponent(distances) - shift, simd::splat(ceiling)));
    }
    const simd::Doubles left = (bandwidth_ - distances) / bandwidth_;
    return left > 0 ? inside(left) : simd::Doubles{};
  }

  /// The logarithm of the kernel's integral over a Euclidean space.
  double log_volume(std::size_t columns) const {
    const auto d = static_cast<double>(columns);
    const double stretch = d * std::log(bandwidth_);
    if (kernel_ == Kernel::gaussian) return stretch + d / 2 * std::log(2 * std::numbers::pi);
    double ball = columns % 2 == 0 ? 0 : std::numbers::ln2;
    for (std::size_t n = 2 + columns % 2; n <= columns; n += 2) {
      ball += std::log(2 * std::numbers::pi / static_cast<double>(n));
    }
    return stretch + ball + log_volume_ratio(columns);
  }

 private:
  static constexpr double quarter_turn = std::numbers::pi / 2;

  /// A compact kernel's height, given 1 - distance / bandwidth.
  simd::Doubles inside(simd::Doubles left) const {
    if (kernel_ == Kernel::tophat) return simd::splat(1.0);
    if (kernel_ == Kernel::epanechnikov) return left * (2 - left);
    if (kernel_ == Kernel::linear) return left;
    const simd::Doubles angle = quarter_turn * left;
    return angle * factorial_series<1, 2, 11>(-angle * angle);
  }

  /// The logarithm of the kernel's integral, at bandwidth 1, over the volume of the unit ball. That
  /// ratio is the integral of d u^(d - 1) height(u) over u > 0.
  double log_volume_ratio(std::size_t columns) const {
    const auto d = static_cast<double>(columns);
    if (kernel_ == Kernel::tophat) return 0;
    if (kernel_ == Kernel::epanechnikov) return std::log(2 / (d + 2));
    if (kernel_ == Kernel::linear) return -std::log(d + 1);
    double sum = 0;
    if (kernel_ == Kernel::exponential) {
      for (std::size_t n = 2; n <= columns; ++n) sum += std::log(static_cast<double>(n));
      return sum;
    }
    // The sine's series in 1 - u, integrated term by term.
    double term = quarter_turn / (d + 1);
    for (int n = 2; n < 26; n += 2) {
      sum += term;
      term *= -quarter_turn * quarter_turn / ((d + n) * (d + n + 1));
    }
    return std::log(sum);
  }

  Kernel kernel_;
  double bandwidth_;
};

}  // namespace nearmost::detail
