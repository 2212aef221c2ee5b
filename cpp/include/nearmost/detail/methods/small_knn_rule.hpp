// The rule for a small k, in a tree whose leaves give exact distances for the price of a root.
#pragma once

#include "nearmost/detail/tree/single_tree_traverser.hpp"
#include "nearmost/detail/tree/stored_tree.hpp"

namespace nearmost::detail {

/// One query of such a search, and its answer.
struct SmallKnnQuery {
  const double* row;
  std::size_t k;
  double limit;
  const std::uint8_t* allowed;
  Id excluded_id;       ///< a position
  Neighbor* neighbors;  ///< has space for k
};

/// For SingleTreeTraverser, on a tree that has_exact_sums(). A KnnResultSet puts off refining its
/// candidates, which here would cost more than it saves. So this takes each leaf's rows nearest
/// first, and inserts them straight into a sorted list.
///
/// Invariant: the list holds the k nearest of the rows that have been seen, or all of them.

class SmallKnnRule {
 public:
  static constexpr bool nearest_first = true;

  /// Returns the number of neighbours. `leaf` is the query's own, or 0 to start from the root.
  [[gnu::flatten]] static std::size_t search(const StoredTree& index,
                                             const TraversalContext& context,
                                             const SmallKnnQuery& query, std::size_t leaf,
                                             Stats& stats) {
    SmallKnnRule rule(index, context, query, stats);
    SingleTreeTraverser(context, query.row, rule, stats).depth_first(leaf);
    return rule.count_;
  }

  double threshold() const { return threshold_; }

  bool accept(std::size_t node) {
    if (tree_.nodes[node].all_equal == 0) [[likely]]
      return false;
    insert_equal_rows(node);
    return true;
  }

  void base_case(Range positions) {
    stats_.distances += positions.size();
    tree_.prefetch_rows(positions);
    do {
      LeafRun run(positions);
      const std::uint64_t passing = context_.bounds.scan(query_.row, threshold_, run);
      if (passing != 0) insert_nearest_first(run, passing);
    } while (positions.size() > 0);
  }

 private:
  SmallKnnRule(const StoredTree& index, const TraversalContext& context, const SmallKnnQuery& query,
               Stats& stats)
      : index_(index),
        tree_(index.tree()),
        context_(context),

        query_(query),
        stats_(stats),
        farthest_{query.limit, invalid_id},
        threshold_(index.plain_converter().to_reduced(query.limit)) {}

  /// A plain norm is never NaN.
  static bool is_before(Neighbor a, Neighbor b) {
    return (a.distance < b.distance) | ((a.distance == b.distance) & (a.row < b.row));
  }

  void insert_nearest_first(const LeafRun& run, std::uint64_t passing) {
    simd::Keys keys[LeafRun::max_blocks];
    const std::span used(keys, run.blocks());
    for (std::size_t b = 0; b < used.size(); ++b, passing >>= Tree::block_size) {
      keys[b] = {run.distances[b], b * Tree::block_size, static_cast<std::uint32_t>(passing)};
    }
    std::int32_t key = simd::Keys::lowest_from(0, used);
    do {
      const std::size_t place = simd::place_of(key);
      const std::size_t position = run.first + place;
      ++stats_.measured;
      insert(position, index_.distance_from_sum(run.distance_at(place), query_.row, position));
      key = simd::Keys::lowest_from(key + 1, used);
    } while (key <= simd::key_limit(threshold_));
  }

  /// Returns false if the row is too far, whether or not it is wanted.
  bool insert(std::size_t position, double distance) {
    const Neighbor found{distance, tree_.order[position]};
    if (!is_before(found, farthest_)) return false;
    if (position == query_.excluded_id ||
        (query_.allowed != nullptr && query_.allowed[found.row] == 0))
      return true;
    Neighbor* list = query_.neighbors;
    std::size_t at = std::min(count_, query_.k - 1);
    count_ = at + 1;
    for (; at > 0 && is_before(found, list[at - 1]); --at) list[at] = list[at - 1];
    list[at] = found;
    if (count_ == query_.k) {
      farthest_ = {list[count_ - 1].distance, list[count_ - 1].row};
      threshold_ = index_.plain_converter().to_reduced(farthest_.distance);
    }
    return true;
  }

  /// The builder leaves equal rows in ascending order, so after one that is too far, all are.
  [[gnu::noinline]] void insert_equal_rows(std::size_t node) {
    stats_ += {.distances = 1, .measured = 1};
    const Range range = context_.positions_of(node);
    const double distance = index_.distance_from_sum(infinity, query_.row, range.begin);
    for (std::size_t at = range.begin; at < range.end && insert(at, distance);) ++at;
  }

  const StoredTree& index_;
  const Tree& tree_;
  const TraversalContext& context_;

  const SmallKnnQuery query_;
  Stats& stats_;
  std::size_t count_ = 0;
  Neighbor farthest_;  // a row must come before this to enter the list
  double threshold_;
};

}  // namespace nearmost::detail
