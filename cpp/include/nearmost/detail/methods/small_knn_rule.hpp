// The rule for a small k, in a tree whose leaves give exact distances for the price of a root.
#pragma once

#include "nearmost/detail/result/sorted_neighbors.hpp"
#include "nearmost/detail/tree/single_tree_traverser.hpp"
#include "nearmost/detail/tree/stored_tree.hpp"

namespace nearmost::detail {

/// One query of such a search, and its answer.
struct SmallKnnQuery {
  const double* row;
  const SearchParams& params;
  std::size_t number;
  Id excluded_id;       ///< a position
  Neighbor* neighbors;  ///< has space for k
};

/// For SingleTreeTraverser, on a tree that suits_small_knn(). A KnnResultSet puts off refining its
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
    SingleTreeTraverser(context, query.row, rule, stats, query.number).depth_first(leaf);
    return rule.list_.size();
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
        list_(query.neighbors, query.params.k, query.params.limit(query.number)),
        threshold_(index.plain_converter().to_reduced(list_.limit())) {}

  /// A key packs a row's rounded sum with its place, so the lowest key is that of a nearest row.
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
    if (!list_.admits(found)) return false;
    const bool is_wanted =
        position != query_.excluded_id && query_.params.accepts(query_.number, found.row);
    if (is_wanted && list_.insert(found))
      threshold_ = index_.plain_converter().to_reduced(list_.limit());
    return true;
  }

  /// The builder leaves equal rows in ascending order, so after one that is too far, all are.
  [[gnu::noinline]] void insert_equal_rows(std::size_t node) {
    stats_ += {.distances = 1, .measured = 1};
    const Range range = context_.positions_of(node, query_.number);
    // There is no sum yet. One that is out of range has the distance computed from the row.
    const double distance = index_.distance_from_sum(infinity, query_.row, range.begin);
    for (std::size_t at = range.begin; at < range.end && insert(at, distance);) ++at;
  }

  const StoredTree& index_;
  const Tree& tree_;
  const TraversalContext& context_;
  const SmallKnnQuery query_;
  Stats& stats_;
  SortedNeighbors list_;
  double threshold_;
};

}  // namespace nearmost::detail
