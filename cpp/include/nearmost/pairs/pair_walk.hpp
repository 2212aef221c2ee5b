// Walks a subtree of queries and a tree of rows together, and bins two nodes' pairs all at once
// when no radius falls between their bounds.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "nearmost/pairs/bins.hpp"
#include "nearmost/pairs/weighted_tree.hpp"
#include "nearmost/tree/stored_tree.hpp"

namespace nearmost::detail {

/// What all the walks of one count share.
struct PairProblem {
  const StoredTree& index;
  const Rows* given;  ///< the queries; null pairs each position with the later ones
  const WeightedTree& rows;
  const WeightedTree& queries;
  std::span<const double> radii;
  Job& job;
};

class PairWalk : PairProblem {
 public:
  /// Adds the pairs of the queries under `root` to `sums`, one for each bin.
  static Stats run(const PairProblem& problem, std::size_t root, PairSum* sums) {
    PairWalk walk(problem, root, sums);
    walk.visit(root, 0, walk.bins_.all());
    return walk.stats_;
  }

 private:
  PairWalk(const PairProblem& problem, std::size_t root, PairSum* sums)
      : PairProblem(problem),
        bounds_(index.geometry()),
        row_(index.space()->width()),
        point_(index.tree().columns),
        bins_(radii, widest_margin(queries.tree().nodes[root].range()), sums) {}

  /// Margins differ only in their slack, so this one holds for all of these queries.
  Margin widest_margin(Range positions) {
    Margin widest;
    for (query_ = positions.begin; query_ < positions.end; ++query_) {
      queries.tree().read(query_, point_.data());
      const Margin margin = index.space()->margin(query_row(), point_.data());
      if (margin.slack() >= widest.slack()) widest = margin;
    }
    return widest;
  }

  const double* query_row() {
    if (index.space()->points_are_rows()) return point_.data();
    const Rows& source = given == nullptr ? index.originals() : *given;
    index.space()->reload(source, queries.tree().order[query_], 1, row_.data());
    return row_.data();
  }

  /// `group` is a node of the queries. The two trees are opened a level at a time.
  void visit(std::size_t group, std::size_t node, Range open) {
    const Tree& tree = rows.tree();
    const Range members = queries.tree().nodes[group].range();
    const Range positions = tree.nodes[node].range();
    if (given == nullptr && positions.end <= members.begin) return;
    const bool all_pair = given != nullptr || positions.begin >= members.end;
    open = bins_.narrow(open, bounds_.between(queries.tree(), group, node));
    if (open.size() == 0 && all_pair) {
      return settle(open.begin, members.size(), queries.of_node(group), node);
    }
    const bool opens = all_pair ? !tree.is_terminal(node) : !tree.is_leaf(node);
    if (opens && std::bit_width(node + 1) <= std::bit_width(group + 1)) {
      ++stats_.splits;
      for (const std::size_t child : {2 * node + 1, 2 * node + 2}) visit(group, child, open);
    } else if (!queries.tree().is_leaf(group)) {
      for (const std::size_t child : {2 * group + 1, 2 * group + 2}) visit(child, node, open);
    } else {
      for (query_ = members.begin; query_ < members.end; ++query_) {
        queries.tree().read(query_, point_.data());
        descend(node, open);
      }
    }
  }

  /// Goes on with the current query alone.
  void descend(std::size_t node, Range open) {
    const Node& record = rows.tree().nodes[node];
    if (rows.tree().is_leaf(node)) return scan(record.range(), open);
    if (record.uniform != 0) {
      return settle(measured_bin(record.begin, open), 1, queries.of_point(query_), node);
    }
    ++stats_.splits;
    for (const std::size_t child : {2 * node + 1, 2 * node + 2}) {
      const Range left = bins_.narrow(
          open, {bounds_.near(point_.data(), child), bounds_.far(point_.data(), child)});
      if (left.size() > 0) {
        descend(child, left);
      } else {
        settle(left.begin, 1, queries.of_point(query_), child);
      }
    }
  }

  /// Puts all pairs of a node's rows and `members` queries, which weigh `weight`, in one bin.
  void settle(std::size_t bin, std::size_t members, double weight, std::size_t node) {
    ++stats_.pruned;
    const std::size_t pairs = members * rows.tree().nodes[node].range().size();
    bins_.add(bin, {static_cast<std::int64_t>(pairs), weight * rows.of_node(node)});
  }

  void scan(Range positions, Range open) {
    constexpr std::size_t most = 256;
    double keys[most + overhang];
    const double weight = queries.of_point(query_);
    if (given == nullptr) positions.begin = std::max(positions.begin, query_ + 1);
    for (std::size_t first = positions.begin; first < positions.end; first += most) {
      if (++stats_.leaves % 256 == 0) job.checkpoint();
      const std::size_t count = std::min(most, positions.end - first);
      stats_.distances += count;
      bounds_.keys(point_.data(), {first, first + count}, keys);
      if (bins_.sweep(open, keys, count, rows.from(first), weight)) continue;
      for (std::size_t i = 0; i < count; ++i) {
        const Range left = bins_.narrow(open, {keys[i], keys[i]});
        const std::size_t bin = left.size() == 0 ? left.begin : measured_bin(first + i, left);
        bins_.add(bin, {1, weight * rows.of_point(first + i)});
      }
    }
  }

  std::size_t measured_bin(std::size_t position, Range open) {
    ++stats_.measured;
    const auto id = static_cast<Id>(position);
    double distance = 0;
    index.measure({.row = query_row()}, {&id, 1}, &distance, scratch_);
    return bins_.bin_of(distance, open);
  }

  const Geometry& bounds_;
  std::size_t query_ = 0;  // a position, whose point is point_
  std::vector<double> row_;
  std::vector<double> point_;
  std::vector<double> scratch_;
  Bins bins_;
  Stats stats_;
};

}  // namespace nearmost::detail
