// Places pairs in the bins between ascending radii, by their keys wherever those leave no doubt.
#pragma once

#include <cmath>
#include <cstddef>
#include <span>
#include <vector>

#include "nearmost/detail/core/parallel.hpp"
#include "nearmost/detail/core/selection.hpp"
#include "nearmost/detail/metric/bound_converter.hpp"

namespace nearmost::detail {

/// Bin b takes the distances in (radii[b - 1], radii[b]], and a last bin takes all the rest.
/// A Range of `open` radii says that pairs are beyond those before it and within those after it;
/// once it is empty, its position is their bin.
class Bins {
 public:
  /// `margin` must hold for every query.
  Bins(std::span<const double> radii, const BoundConverter& converter) : radii_(radii) {
    for (const double radius : radii) {
      doubts_.push_back({std::nextafter(converter.to_reduced_inside(radius), infinity),
                         converter.to_reduced(radius)});
    }
  }

  /// The bin of pairs beyond every radius.
  std::size_t last() const { return radii_.size(); }
  /// A smaller key is within the radius, and a larger one beyond it.
  Interval doubt(std::size_t radius) const { return doubts_[radius]; }

  /// The radii that stay open for pairs whose keys lie in this interval.
  Range narrow(Range open, Interval keys) const {
    open.begin = bisect(open, [&](std::size_t r) { return doubts_[r].high < keys.low; });
    if (open.size() == 0 || keys.high < doubts_[open.begin].low) return {open.begin, open.begin};
    return {open.begin, bisect(open, [&](std::size_t r) { return !(keys.high < doubts_[r].low); })};
  }

  std::size_t bin_of(double distance, Range open) const {
    return bisect(open, [&](std::size_t r) { return !(distance <= radii_[r]); });
  }

 private:
  /// The first radius that is not `passed`, without branches to mispredict. It has tested that
  /// radius and the one before, so rounding that upsets the order of two doubts does no harm.
  template <class Passed>
  static std::size_t bisect(Range open, Passed passed) {
    std::size_t first = open.begin;
    for (std::size_t choices = open.size() + 1; choices > 1; choices -= choices / 2) {
      first += static_cast<std::size_t>(passed(first + choices / 2 - 1)) * (choices / 2);
    }
    return first;
  }

  std::span<const double> radii_;
  std::vector<Interval> doubts_;
};

/// The keys from some queries to some rows, a query at a time, and then a vector of infinities.
struct KeyBlock {  // NOLINT(*-member-init)
  static constexpr std::size_t most_members = 32;
  static constexpr std::size_t most_positions = 64;
  static constexpr std::size_t room = most_members * most_positions + simd_padding;

  Range members;      ///< positions in the tree of queries
  Range positions;    ///< in the tree of rows
  std::size_t pairs;  ///< the other keys are of pairs that do not count, and infinite
  const double* keys;

  std::size_t size() const { return members.size() * positions.size(); }
};

}  // namespace nearmost::detail
