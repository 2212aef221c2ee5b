// Order statistics of doubles, without the branches that make std::nth_element slow on its own.
//
// Every array here is read or written a whole vector at a time, so it needs `overhang` values of
// room past its end. No value is NaN.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "nearmost/detail/core/basics.hpp"
#include "nearmost/detail/simd/masks.hpp"

namespace nearmost::detail {

/// Calls step(offset, live lanes) for each vector of `count` values.
template <class Step>
[[gnu::always_inline]] inline void for_vectors(std::size_t count, Step step) {
  std::size_t at = 0;
  for (; at + simd::lanes<double> < count; at += simd::lanes<double>) step(at, simd::all_lanes);
  step(at, simd::first_lanes(count - at));
}

/// Reads nothing past the end.
inline Interval min_max(const double* values, std::size_t count) {
  Interval extent;
  if (count < simd::lanes<double>) {
    for (std::size_t i = 0; i < count; ++i) extent.cover({values[i], values[i]});
    return extent;
  }
  simd::Doubles low = simd::load(values + count - simd::lanes<double>);
  simd::Doubles high = low;
  for (std::size_t at = 0; at + simd::lanes<double> < count; at += simd::lanes<double>) {
    low = simd::min(low, simd::load(values + at));
    high = simd::max(high, simd::load(values + at));
  }
  return {simd::lowest(low), simd::highest(high)};
}

struct IntervalCounts {
  std::size_t below = 0;
  std::size_t inside = 0;
};

/// Counts the values below and inside an interval and, if `Keep`, copies the latter to `out`,
/// writing nothing from `limit` on.
template <bool Keep = false>
inline IntervalCounts count_in_interval(const double* values, std::size_t count, Interval interval,
                                        double* out = nullptr, const double* limit = nullptr) {
  IntervalCounts found;
  const simd::Doubles low = simd::splat(interval.low);
  const simd::Doubles high = simd::splat(interval.high);
  for_vectors(count, [&](std::size_t at, std::uint32_t live) {
    const simd::Doubles some = simd::load(values + at);
    const std::uint32_t under = simd::below(some, low) & live;
    const std::uint32_t inside = simd::at_most(some, high) & live & ~under;
    if constexpr (Keep) simd::append(out + found.inside, limit, some, inside);
    found.below += simd::count(under);
    found.inside += simd::count(inside);
  });
  return found;
}

inline double select(const double* values, std::size_t count, std::size_t rank, Interval extent,
                     double* scratch);

/// A narrow interval that probably holds the value of this rank: from an evenly spaced sample of
/// many values, or by taking few to be evenly spread over their `extent`.
inline Interval bracket(const double* values, std::size_t count, std::size_t rank,
                        Interval extent) {
  constexpr std::size_t most_samples = 1024;
  const std::size_t samples = std::min(count / 32, most_samples);
  const double share = (static_cast<double>(rank) + 0.5) / static_cast<double>(count);
  if (samples < 64) {
    const double spread = 0.7 / std::sqrt(static_cast<double>(count));
    const auto at = [&](double t) {
      t = std::clamp(t, 0.0, 1.0);
      return std::max(extent.low, std::min(extent.high, extent.low * (1 - t) + extent.high * t));
    };
    return {at(share - spread), at(share + spread)};
  }
  std::array<double, most_samples + simd_padding> sample;         // NOLINT(*-member-init)
  std::array<double, 2 * (most_samples + simd_padding)> scratch;  // NOLINT(*-member-init)
  for (std::size_t i = 0; i < samples; ++i) sample[i] = values[i * count / samples];
  const auto size = static_cast<double>(samples);
  const auto at = [&](double deviations) {
    const double place = std::clamp(share * size + deviations * std::sqrt(size) / 2, 0.0, size - 1);
    return select(sample.data(), samples, static_cast<std::size_t>(place), extent, scratch.data());
  };
  return {at(-2.5), at(2.5)};
}

/// The value that a sort would put at `rank`. `extent` covers the values, and `scratch` has room
/// for 2 * (count + overhang).
inline double select(const double* values, std::size_t count, std::size_t rank, Interval extent,
                     double* scratch) {
  double* spare = scratch + count + simd_padding;
  for (int setbacks = 0; count > 3 && setbacks < 4 && extent.low < extent.high;) {
    const Interval tried = bracket(values, count, rank, extent);
    const auto keep = [&](Interval kept) {
      return count_in_interval<true>(values, count, kept, scratch, scratch + count + simd_padding);
    };
    IntervalCounts found = keep(tried);
    if (rank < found.below) {
      found = keep({-infinity, std::nextafter(tried.low, -infinity)});
    } else if (rank >= found.below + found.inside) {
      found = keep({std::nextafter(tried.high, infinity), infinity});
    }
    if (8 * found.inside > 7 * count) ++setbacks;
    rank -= found.below;
    count = found.inside;
    values = scratch;
    std::swap(scratch, spare);
    extent = min_max(values, count);
  }
  if (extent.low == extent.high) return extent.low;
  std::copy_n(values, count, scratch);
  std::nth_element(scratch, scratch + rank, scratch + count);
  return scratch[rank];
}

}  // namespace nearmost::detail
