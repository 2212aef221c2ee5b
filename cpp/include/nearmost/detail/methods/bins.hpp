// The bins between ascending radii, and how a reduced distance decides among them.
#pragma once

#include "nearmost/detail/core/selection.hpp"
#include "nearmost/detail/metric/bound_converter.hpp"

namespace nearmost::detail {

/// Bin b takes the distances in (radii[b - 1], radii[b]], and a last bin takes all the rest.
///
/// A traversal carries a Range of undecided radii for a set of pairs: all the pairs are beyond the
/// radii before that range, and within those after it. Once it is empty, its position is their bin.
class Bins {
 public:
  /// `converter` must hold for every query.
  Bins(std::span<const double> radii, const BoundConverter& converter) : radii_(radii) {
    for (const double radius : radii) {
      bands_.push_back({std::nextafter(converter.to_reduced_inside(radius), infinity),
                        converter.to_reduced(radius)});
    }
  }

  /// The bin of the pairs beyond every radius.
  std::size_t last() const { return radii_.size(); }

  /// The reduced distances so near this radius that only the exact distance can decide. A smaller
  /// one is within the radius, and a larger one is beyond it.
  Interval rounding_band(std::size_t radius) const { return bands_[radius]; }

  /// The radii that stay undecided for pairs whose reduced distances lie in this interval.
  Range still_undecided(Range undecided, Interval reduced) const {
    const std::size_t first =
        bisect(undecided, [&](std::size_t r) { return bands_[r].high < reduced.low; });
    if (first == undecided.end || reduced.high < bands_[first].low) return {first, first};
    return {first, bisect({first, undecided.end},
                          [&](std::size_t r) { return !(reduced.high < bands_[r].low); })};
  }

  std::size_t bin_of(double distance, Range undecided) const {
    return bisect(undecided, [&](std::size_t r) { return !(distance <= radii_[r]); });
  }

 private:
  /// A binary search without branches for the first radius that is not `passed`. It tests that
  /// radius and the one before, so it does no harm if rounding upsets the order of two bands.
  template <class Passed>
  static std::size_t bisect(Range range, Passed passed) {
    std::size_t first = range.begin;
    for (std::size_t choices = range.size() + 1; choices > 1; choices -= choices / 2) {
      first += static_cast<std::size_t>(passed(first + choices / 2 - 1)) * (choices / 2);
    }
    return first;
  }

  std::span<const double> radii_;
  std::vector<Interval> bands_;
};

/// The reduced distances from some queries to some rows, a query at a time. A vector of infinities
/// follows them.
struct PairBlock {  // NOLINT(*-member-init)
  static constexpr std::size_t max_queries = 32;
  static constexpr std::size_t max_positions = 64;
  static constexpr std::size_t capacity = max_queries * max_positions + simd_padding;

  Range queries;      ///< positions in the tree of queries
  Range positions;    ///< positions in the tree of rows
  std::size_t pairs;  ///< how many are wanted; a self-join sets the others to infinity
  const double* reduced;

  std::size_t size() const { return queries.size() * positions.size(); }
};

}  // namespace nearmost::detail
