// Sums a kernel over a tree, nearer child first, taking whole nodes where the tolerance allows.
#pragma once

#include <array>
#include <cstddef>
#include <numeric>
#include <span>
#include <vector>

#include "nearmost/detail/methods/kernel_sum.hpp"
#include "nearmost/detail/tree/stored_tree.hpp"
#include "nearmost/detail/tree/weighted_tree.hpp"

namespace nearmost::detail {

struct DensityProblem {
  KernelShape shape;
  Tolerance tolerance;
  double scale;  ///< turns a weight into its share of the total
};

/// One thread's.
class DensityWalk {
 public:
  DensityWalk(const StoredTree& index, const WeightedTree& weights, const DensityProblem& problem,
              Job& job)
      : index_(index),
        space_(*index.space()),
        weights_(weights),
        problem_(problem),
        job_(job),
        row_(space_.prepared_columns()),
        point_(space_.point_columns()),
        keys_serve_(keys_serve(space_, problem.shape.bandwidth())) {}

  /// The logarithm of the kernel's mean over the rows.
  double run(const Rows& queries, std::size_t query) {
    space_.load(queries, query, 1, Role::queries, row_.data());
    query_.row = row_.data();
    query_.point = space_.embed(row_.data(), 1, Role::queries, point_.data());
    query_.converter = space_.converter(query_.row, query_.point);
    KernelSum sum(problem_.shape, problem_.tolerance);
    visit(0, keys_of(0), 0, sum);
    return sum.log_mean();
  }

  const Stats& stats() const { return stats_; }

 private:
  /// Bounding a node costs about as much as summing this many keys.
  static constexpr std::size_t block = 128;
  /// Far above the rounding of a key, relative to a distance.
  static constexpr double doubt = 1e-9;

  /// Whether a key's norm is the distance to rounding, unless it is too small to matter or huge.
  static bool keys_serve(const MetricSpace& space, double bandwidth) {
    const auto& embedding = space.traits().embedding;
    if (!embedding) return true;
    const bool is_the_norm = space.metric().to_norm(2, 1) == 2;  // which sqeuclidean is not
    return space.is_plain() && embedding->low == 1 && embedding->high == 1 && is_the_norm &&
           bandwidth > 1e-100;
  }

  Interval keys_of(std::size_t node) const { return index_.geometry().around(query_.point, node); }

  double share_of(std::size_t node) const {
    const auto rows = static_cast<double>(index_.tree().nodes[node].range().size());
    return problem_.scale * (weights_.from(0) == nullptr ? rows : weights_.of_node(node));
  }

  /// BoundConverter converts only from distances to keys, so this guesses each end and has
  /// BoundConverter prove it.
  Interval distances_between(double near, double far) const {
    const BoundConverter& converter = query_.converter;
    if (converter.reduced_is_distance()) return {std::max(near, 0.0), far};
    const Embedding& embedding = *space_.traits().embedding;
    const double low =
        converter.reduced_to_norm(near) / (embedding.high * space_.scale()) * (1 - doubt);
    const double high =
        converter.reduced_to_norm(far) / (embedding.low * space_.scale()) * (1 + doubt);
    return {converter.to_reduced(low) < near ? low : 0,
            converter.to_reduced_inside(high) >= far ? high : infinity};
  }

  void visit(std::size_t node, Interval keys, double pending, KernelSum& sum) {
    const Tree& tree = index_.tree();
    const Interval distances = distances_between(keys.low, keys.high);
    const Range range = tree.nodes[node].range();
    const double share = share_of(node);
    if (share == 0 || sum.estimate(distances, share, pending)) {
      ++stats_.pruned;
    } else if (tree.nodes[node].all_equal != 0) {
      ++stats_.leaves;
      sum.add(measure({range.begin, range.begin + 1}, false), nullptr, 1, share);
    } else if (tree.is_leaf(node) || (keys_serve_ && range.size() <= block)) {
      ++stats_.leaves;
      scan(range, keys_serve_ && distances.high < infinity, sum);
    } else {
      ++stats_.splits;
      const Interval children[] = {keys_of(2 * node + 1), keys_of(2 * node + 2)};
      const std::size_t first = children[1].low < children[0].low ? 1 : 0;
      const std::size_t later = 2 * node + 2 - first;
      visit(2 * node + 1 + first, children[first], pending + share_of(later), sum);
      visit(later, children[1 - first], pending, sum);
    }
  }

  void scan(Range range, bool by_keys, KernelSum& sum) {
    for (std::size_t first = range.begin; first < range.end; first += block) {
      const Range part{first, std::min(first + block, range.end)};
      sum.add(measure(part, by_keys), weights_.from(first), part.size(), problem_.scale);
      if (++blocks_ % 256 == 0) job_.checkpoint();
    }
  }

  /// The distances to at most `block` positions.
  double* measure(Range part, bool by_keys) {
    double* distances = distances_.data();
    const std::size_t count = part.size();
    stats_.distances += count;
    if (by_keys) {
      index_.geometry().keys(query_.point, part, distances);
      const BoundConverter converter = query_.converter;
      const std::size_t padded = round_up(count, simd::lanes<double>);
      for (std::size_t i = 0; i < padded; ++i)
        distances[i] = converter.reduced_to_norm(distances[i]);
      // Which side of a compact kernel's edge a row lies on is for its true distance to say.
      const double edge = problem_.shape.bandwidth();
      if (!problem_.shape.is_compact() ||
          count_in_interval(distances, count, {edge * (1 - doubt), edge * (1 + doubt)}).inside ==
              0) {
        return distances;
      }
    }
    stats_.measured += count;
    const std::span positions(positions_.data(), count);
    std::iota(positions.begin(), positions.end(), static_cast<Id>(part.begin));
    index_.measure(query_, positions, distances, scratch_);
    return distances;
  }

  const StoredTree& index_;
  const MetricSpace& space_;
  const WeightedTree& weights_;
  const DensityProblem& problem_;
  Job& job_;
  std::vector<double> row_;
  std::vector<double> point_;
  std::vector<double> scratch_;
  bool keys_serve_;
  PreparedQuery query_;
  Stats stats_;
  std::size_t blocks_ = 0;
  std::array<double, block + simd_padding> distances_{};
  std::array<Id, block> positions_{};
};

}  // namespace nearmost::detail
