// Order statistics of doubles, by Floyd and Rivest's method: branch-free vector passes keep only
// the values near the wanted rank, and std::nth_element selects among those that remain.
//
// Nothing past the end of an array is read, unless the array is empty. No value is NaN.
#pragma once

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

/// The smallest and the largest value. It needs no padding.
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

/// Writes to `order` the indices of the keys, stably sorted by key. Those of key c end up at
/// [starts[c], starts[c + 1]), so every key must be below starts.size() - 1.
template <class Starts, class Order>
void counting_sort(std::span<const std::uint32_t> keys, Starts& starts, Order&& order) {
  std::fill(starts.begin(), starts.end(), 0);
  for (const std::uint32_t key : keys) ++starts[key];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  for (std::size_t i = keys.size(); i-- > 0;) {
    order[--starts[keys[i]]] = static_cast<std::remove_reference_t<decltype(order[0])>>(i);
  }
}

struct IntervalCounts {
  std::size_t below = 0;
  std::size_t inside = 0;
};

/// Counts the values below and inside an interval and, if `Copies`, copies the latter to `out`,
/// writing nothing from `limit` on.
template <bool Copies = false>
inline IntervalCounts count_in_interval(const double* values, std::size_t count, Interval interval,
                                        double* out = nullptr, const double* limit = nullptr) {
  IntervalCounts found;
  const simd::Doubles low = simd::splat(interval.low);
  const simd::Doubles high = simd::splat(interval.high);
  for_vectors(count, [&](std::size_t at, std::uint32_t live) {
    const simd::Doubles some = simd::load_live(values + at, live);
    const std::uint32_t under = simd::below(some, low) & live;
    const std::uint32_t inside = simd::at_most(some, high) & live & ~under;
    if constexpr (Copies) simd::append(out + found.inside, limit, some, inside);
    found.below += simd::count(under);
    found.inside += simd::count(inside);
  });
  return found;
}

inline double select(const double* values, std::size_t count, std::size_t rank, Interval extent,
                     double* scratch);

/// A narrow interval that probably holds the value of this rank. For many values it comes from an
/// evenly spaced sample. Fewer are assumed to be spread evenly over their `extent`.
inline Interval bracket(const double* values, std::size_t count, std::size_t rank,
                        Interval extent) {
  constexpr std::size_t max_samples = 1024;
  const std::size_t samples = std::min(count / 32, max_samples);
  const double share = (static_cast<double>(rank) + 0.5) / static_cast<double>(count);
  if (samples < 64) {
    const double spread = 0.7 / std::sqrt(static_cast<double>(count));
    const auto at = [&](double t) {
      t = std::clamp(t, 0.0, 1.0);
      return std::max(extent.low, std::min(extent.high, extent.low * (1 - t) + extent.high * t));
    };
    return {at(share - spread), at(share + spread)};
  }
  std::array<double, max_samples + simd_padding> sample;         // NOLINT(*-member-init)
  std::array<double, 2 * (max_samples + simd_padding)> scratch;  // NOLINT(*-member-init)
  for (std::size_t i = 0; i < samples; ++i) sample[i] = values[i * count / samples];
  const auto size = static_cast<double>(samples);
  const auto at = [&](double deviations) {
    const double place = std::clamp(share * size + deviations * std::sqrt(size) / 2, 0.0, size - 1);
    return select(sample.data(), samples, static_cast<std::size_t>(place), extent, scratch.data());
  };
  return {at(-2.5), at(2.5)};
}

/// The value that a sort would put at `rank`. `extent` covers the values, and `scratch` holds
/// 2 * (count + simd_padding) values.
inline double select(const double* values, std::size_t count, std::size_t rank, Interval extent,
                     double* scratch) {
  double* spare = scratch + count + simd_padding;
  for (int poor_passes = 0; count > 3 && poor_passes < 4 && extent.low < extent.high;) {
    const Interval tried = bracket(values, count, rank, extent);
    const auto copy_inside = [&](Interval wanted) {
      return count_in_interval<true>(values, count, wanted, scratch,
                                     scratch + count + simd_padding);
    };
    IntervalCounts found = copy_inside(tried);
    if (rank < found.below) {
      found = copy_inside({-infinity, std::nextafter(tried.low, -infinity)});
    } else if (rank >= found.below + found.inside) {
      found = copy_inside({std::nextafter(tried.high, infinity), infinity});
    }
    if (8 * found.inside > 7 * count) ++poor_passes;
    rank -= found.below;
    count = found.inside;
    values = scratch;
    std::swap(scratch, spare);
    extent = min_max(values, count);
  }
  if (extent.low == extent.high) return extent.low;
  // At most three values are left, or else the passes keep failing to discard many.
  std::copy_n(values, count, scratch);
  std::nth_element(scratch, scratch + rank, scratch + count);
  return scratch[rank];
}

}  // namespace nearmost::detail
