// The rules that feed a tree's rows to k-NN result sets.
#pragma once

#include "nearmost/detail/result/knn_result_set.hpp"
#include "nearmost/detail/tree/dual_tree_traverser.hpp"
#include "nearmost/detail/tree/single_tree_traverser.hpp"
#include "nearmost/detail/tree/stored_tree.hpp"

namespace nearmost::detail {

/// For SingleTreeTraverser. It pushes each leaf's rows that pass the threshold to a result set.
template <class Result = KnnResultSet>
class KnnRule {
 public:
  static constexpr bool nearest_first = true;

  KnnRule(const StoredTree& index, const TraversalContext& context, ResultSet& result)
      : index_(index), context_(context), result_(static_cast<Result&>(result)) {}

  double threshold() const { return result_.threshold(); }

  /// The rows of a subtree that are all equal share one distance, which is computed once.
  bool accept(std::size_t node) {
    if (index_.tree().nodes[node].all_equal == 0) [[likely]]
      return false;
    push_equal_rows(node, distance_to_equal_rows(node));
    return true;
  }

  void base_case(Range positions) {
    Workspace& workspace = result_.workspace();
    workspace.stats.distances += positions.size();
    index_.tree().prefetch_rows(positions);
    // Long rows are scanned a few at a time, so that the search stays quick to cancel.
    const std::size_t max_blocks = index_.row_size() > 4096 ? 1 : LeafRun::max_blocks;
    do {
      LeafRun run(positions, max_blocks);
      workspace.count_work(run.places.size() * index_.row_size());
      const std::uint64_t passing = context_.bounds.scan(result_.query().point, threshold(), run);
      if (passing == 0) continue;
      result_.template push<Result>([&](CandidateBlock& block) {
        add_passing(run, passing, block);
        passed_ += block.size;
      });
    } while (positions.size() > 0);
  }

 protected:
  static void add_passing(const LeafRun& run, std::uint64_t passing, CandidateBlock& block) {
    constexpr std::size_t lanes = simd::lanes<double>;
    for (std::size_t b = 0, blocks = run.blocks(); b < blocks; ++b) {
      simd::unrolled<std::tuple_size_v<simd::Octet>>([&](std::size_t v) {
        block.add(run.distances[b][v], run.first + b * Tree::block_size + v * lanes,
                  passing & simd::all_lanes);
        passing >>= lanes;
      });
    }
  }

  [[gnu::noinline]] double distance_to_equal_rows(std::size_t node) const {
    Workspace& workspace = result_.workspace();
    workspace.stats += {.distances = 1, .measured = 1};
    return index_.distance(result_.query().row, index_.tree().nodes[node].begin, workspace.scratch);
  }

  /// The builder leaves equal rows in ascending order, which push_ties() needs.
  [[gnu::noinline]] void push_equal_rows(std::size_t node, double distance) const {
    push_ties(result_, distance, context_.positions_of(node, result_.query().number),
              [&](std::size_t at) { return index_.tree().order[at]; });
  }

  const StoredTree& index_;
  const TraversalContext& context_;
  Result& result_;
  std::size_t passed_ = 0;  // rows that have passed the threshold
};

/// For DualTreeTraverser. It stops three levels above the leaves, where each query tests the eight
/// leaves of a wide node by itself. So the tree of rows must be at least that deep.
class DualKnnRule {
 public:
  struct State {};

  /// Answers the queries under `root`, whose result sets are in the order of their positions.
  static void run(const StoredTree& index, const TraversalContext& context, const Tree& queries,
                  std::size_t root, std::span<ResultSet* const> results, Stats& stats) {
    DualKnnRule rule(index, context, queries, queries.nodes[root].begin, results);
    DualTreeTraverser(queries, index.tree(), rule, stats).visit(root, 0, {});
  }

  bool score(std::size_t group, std::size_t node, State& /*state*/) const {
    const double bound = context_.bounds.node_to_node(queries_, group, node).low;
    const Range members = slots_of(group);
    return std::ranges::any_of(results_.subspan(members.begin, members.size()), [&](auto* result) {
      return result != nullptr && bound <= result->threshold();
    });
  }

  bool is_base(std::size_t /*group*/, std::size_t node) const {
    const Tree& rows = index_.tree();
    return Tree::block_size * (node + 1) > rows.first_leaf() || rows.nodes[node].all_equal != 0;
  }

  void base_case(std::size_t group, std::size_t node, State /*state*/) const {
    const Range members = slots_of(group);
    for (std::size_t i = members.begin; i < members.end; ++i) {
      if (results_[i] == nullptr || own_nodes_[i] == node) continue;
      const double bound = context_.bounds.point_to_node(results_[i]->query().point, node).low;
      if (bound <= results_[i]->threshold()) search(*results_[i], node);
    }
  }

 private:
  /// Each query first searches the node that it falls in, so that its threshold can prune.
  DualKnnRule(const StoredTree& index, const TraversalContext& context, const Tree& queries,
              std::size_t first, std::span<ResultSet* const> results)
      : index_(index),
        context_(context),
        queries_(queries),
        first_(first),
        results_(results),
        own_nodes_(results.size()) {
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (results[i] == nullptr) continue;
      std::size_t& node = own_nodes_[i];
      while (!is_base(0, node)) node = index.tree().child_for(node, results[i]->query().point);
      search(*results[i], node);
    }
  }

  Range slots_of(std::size_t group) const {
    return {queries_.nodes[group].begin - first_, queries_.nodes[group].end - first_};
  }

  void search(ResultSet& result, std::size_t node) const {
    KnnRule<> rule(index_, context_, result);
    SingleTreeTraverser(context_, result.query().point, rule, result.workspace().stats,
                        result.query().number)
        .search_subtree(node);
  }

  const StoredTree& index_;
  const TraversalContext& context_;
  const Tree& queries_;
  std::size_t first_;  // the position of the first result set's query
  std::span<ResultSet* const> results_;
  std::vector<std::size_t> own_nodes_;  // the node that each query searched first
};

}  // namespace nearmost::detail
