// Adds up the pairs in each bin, and their weights.
#pragma once

#include "nearmost/detail/methods/bins.hpp"
#include "nearmost/detail/methods/weighted_tree.hpp"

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

/// An output of PairRule. A query or a row is named by its position, and a group of them by a node.
class PairCounter {
 public:
  PairCounter(const WeightedTree& queries, const WeightedTree& rows, std::size_t radii)
      : queries_(queries), rows_(rows), sums_(radii) {}

  std::vector<PairSum>& result() { return sums_; }

  void add_pair(std::size_t bin, std::size_t query, std::size_t position) {
    sums_[bin] += {1, queries_.of_point(query) * rows_.of_point(position)};
  }

  void add_node(std::size_t bin, std::size_t query, std::size_t node) {
    sums_[bin] += {rows_.size_of(node), queries_.of_point(query) * rows_.of_node(node)};
  }

  void add_nodes(std::size_t bin, std::size_t group, std::size_t node) {
    sums_[bin] += {queries_.size_of(group) * rows_.size_of(node),
                   queries_.of_node(group) * rows_.of_node(node)};
  }

  /// Counts the block's pairs with one vector pass for each undecided radius. It adds nothing, and
  /// returns false, if a pair needs refining or there are so many radii that bisection is faster.
  bool add_block(const Bins& bins, Range undecided, const PairBlock& block) {
    constexpr std::size_t max_passes = 4 * simd::lanes<double>;
    if (undecided.size() > max_passes) return false;
    std::array<std::size_t, max_passes + 2> before;  // NOLINT(*-member-init): pairs in lower bins
    before[0] = 0;
    for (std::size_t i = 0; i < undecided.size(); ++i) {
      const IntervalCounts found =
          count_in_interval(block.reduced, block.size(), bins.rounding_band(undecided.begin + i));
      if (found.inside > 0) return false;
      before[i + 1] = found.below;
    }
    before[undecided.size() + 1] = block.pairs;
    bool weighed = false;
    for (std::size_t bin = undecided.begin; bin < std::min(undecided.end + 1, bins.last()); ++bin) {
      const std::size_t added = before[bin - undecided.begin + 1] - before[bin - undecided.begin];
      sums_[bin].count += static_cast<std::int64_t>(added);
      if (rows_.from(0) == nullptr || added == 0) continue;
      if (!std::exchange(weighed, true)) weigh(block);
      sums_[bin].weight +=
          weight_of(block, {bin == undecided.begin ? -infinity : bins.rounding_band(bin - 1).low,
                            bin == undecided.end ? infinity : bins.rounding_band(bin).low});
    }
    return true;
  }

 private:
  /// Stores the weight of each pair of the block.
  void weigh(const PairBlock& block) {
    products_.resize(PairBlock::capacity);
    double* out = products_.data();
    const double* weights = rows_.from(block.positions.begin);
    for (std::size_t query = block.queries.begin; query < block.queries.end; ++query) {
      const double weight = queries_.of_point(query);
      for (std::size_t at = 0; at < block.positions.size(); at += simd::lanes<double>) {
        simd::store(out + at, simd::load(weights + at) * weight);
      }
      out += block.positions.size();
    }
  }

  /// The weight of the pairs whose reduced distances are in [low, high). Call weigh() first.
  double weight_of(const PairBlock& block, Interval kept) const {
    simd::Doubles total{};
    for (std::size_t at = 0; at < block.size(); at += simd::lanes<double>) {
      const simd::Doubles reduced = simd::load(block.reduced + at);
      const simd::Doubles below = reduced < kept.high ? simd::load(&products_[at]) : 0;
      total += reduced >= kept.low ? below : 0;
    }
    return simd::sum(total);
  }

  const WeightedTree& queries_;
  const WeightedTree& rows_;
  std::vector<PairSum> sums_;
  std::vector<double> products_;
};

}  // namespace nearmost::detail
