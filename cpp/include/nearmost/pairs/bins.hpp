// Sorts pairs into the bins between ascending radii, by their keys wherever those leave no doubt.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "nearmost/data/selection.hpp"
#include "nearmost/search/margin.hpp"

namespace nearmost::detail {

/// Some pairs: how many, and the sum of their weights.
struct PairSum {
  std::int64_t count = 0;
  double weight = 0;

  PairSum& operator+=(const PairSum& other) {
    count += other.count;
    weight += other.weight;
    return *this;
  }
};

/// Bin b takes the distances in (radii[b - 1], radii[b]], and one more bin takes all the rest.
/// A Range of `open` radii says that pairs are beyond those before it and within those after it.
class Bins {
 public:
  /// `margin` must hold for every query, and `sums` have room for every bin.
  Bins(std::span<const double> radii, const Margin& margin, PairSum* sums)
      : radii_(radii), sums_(sums) {
    for (const double radius : radii) {
      doubts_.push_back({std::nextafter(margin.inside(radius), infinity), margin.reach(radius)});
    }
  }

  Range all() const { return {0, radii_.size()}; }
  void add(std::size_t bin, PairSum pairs) { sums_[bin] += pairs; }

  /// The radii that stay open for pairs whose keys lie in this interval.
  Range narrow(Range open, Interval keys) const {
    open.begin = bisect(open, [&](std::size_t r) { return doubts_[r].high < keys.low; });
    if (open.size() == 0 || keys.high < doubts_[open.begin].low) return {open.begin, open.begin};
    return {open.begin, bisect(open, [&](std::size_t r) { return !(keys.high < doubts_[r].low); })};
  }

  std::size_t bin_of(double distance, Range open) const {
    return bisect(open, [&](std::size_t r) { return !(distance <= radii_[r]); });
  }

  /// Adds one query's pairs with a pass over the keys for each open radius. Adds none, and returns
  /// false, if a key is in doubt or bisection is faster. `weights` is null, or one for each key;
  /// both need an overhang.
  bool sweep(Range open, double* keys, std::size_t count, const double* weights, double factor) {
    if (open.size() > most_passes) return false;
    std::array<std::size_t, most_passes + 1> within;  // NOLINT(*-member-init)
    for (std::size_t i = 0; i < open.size(); ++i) {
      const Tally found = tally(keys, count, doubts_[open.begin + i]);
      if (found.inside > 0) return false;
      within[i] = found.below;
    }
    within[open.size()] = count;
    if (weights != nullptr) simd::store(keys + count, simd::splat(undefined));
    const std::size_t end = std::min(open.end + 1, radii_.size());
    for (std::size_t bin = open.begin, before = 0; bin < end; ++bin) {
      const std::size_t added = within[bin - open.begin] - before;
      before += added;
      sums_[bin].count += static_cast<std::int64_t>(added);
      if (weights == nullptr || added == 0) continue;
      const Interval kept{bin == open.begin ? -infinity : doubts_[bin - 1].low,
                          bin == open.end ? infinity : doubts_[bin].low};
      sums_[bin].weight += factor * weight_of(kept, keys, count, weights);
    }
    return true;
  }

 private:
  static constexpr std::size_t most_passes = 6 * simd::lanes;

  /// The first radius that is not `passed`, without branches to mispredict. It has tested that
  /// radius and the one before, so rounding that upsets the order of two doubts does no harm.
  template <class Passed>
  static std::size_t bisect(Range open, Passed passed) {
    std::size_t first = open.begin;
    for (std::size_t choices = open.size() + 1; choices > 1; choices -= choices / 2) {
      first += passed(first + choices / 2 - 1) ? choices / 2 : 0;
    }
    return first;
  }

  /// Of the keys in [low, high), which are followed by NaN.
  static double weight_of(Interval kept, const double* keys, std::size_t count,
                          const double* weights) {
    simd::Doubles total{};
    for (std::size_t at = 0; at < count; at += simd::lanes) {
      const simd::Doubles some = simd::load(keys + at);
      total += (some >= kept.low) & (some < kept.high) ? simd::load(weights + at) : 0;
    }
    return simd::sum(total);
  }

  std::span<const double> radii_;
  std::vector<Interval> doubts_;  // a smaller key is within the radius, and a larger one beyond it
  PairSum* sums_;
};

}  // namespace nearmost::detail
