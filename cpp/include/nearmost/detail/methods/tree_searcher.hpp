// One thread's part in a k-NN or radius search of a tree.
#pragma once

#include "nearmost/detail/methods/radius_rule.hpp"
#include "nearmost/detail/methods/small_knn_rule.hpp"
#include "nearmost/detail/query/driver.hpp"
#include "nearmost/detail/tree/query_order.hpp"

namespace nearmost::detail {

/// What the threads of one pass over a tree share.
struct TreePass {
  const StoredTree& index;
  const Batch& batch;
  const TraversalContext& context;
  bool is_small_knn;                         ///< whether SmallKnnRule suits the search
  std::size_t first = 0;                     ///< the number of the pass's first query
  std::span<const OrderedQuery> order = {};  ///< empty for a self-search, or for a lone query
  const Tree* query_tree = nullptr;          ///< for a dual-tree search
  std::size_t first_block = 0;               ///< the node of that tree that is block 0
};

/// A block is one query. Consecutive blocks lie in nearby leaves, so they find their nodes in the
/// cache. In a dual-tree search, a block is a subtree of the queries instead.
class TreeSearcher final : public Searcher, TreePass {
 public:
  TreeSearcher(const TreePass& pass, Workspace& workspace)
      : TreePass(pass),
        workspace_(workspace),
        space_(*index.space()),
        tree_(index.tree()),
        stride_(space_.prepared_columns() + tree_.columns),
        shares_converter_(index.is_plain_norm()) {
    workspace.stats.record(index.plan());
    const std::size_t count =
        query_tree == nullptr ? 1 : 1 + query_tree->size() / (first_block + 1);
    queries_ = reserve_values(workspace.queries, count);
    values_ = reserve_values(workspace.query_values, count * stride_);
    std::fill_n(queries_, count, PreparedQuery{.converter = index.plain_converter()});
  }

  std::span<PreparedQuery> prepare(std::size_t block) override {
    if (query_tree != nullptr) return prepare_subtree(first_block + block);
    if (batch.queries == nullptr) {
      batch.writer.prefetch(tree_.order[std::min(block + lookahead, tree_.size() - 1)]);
      load(0, block);
      // Some metrics embed a row as a query elsewhere than they embed it as data.
      leaf_ = space_.traits().embeds_asymmetrically ? 0 : tree_.leaf_of(block, leaf_);
    } else if (order.empty()) {
      load(0, 0, /*is_checked=*/false);
      // Boxes lead from the root to the query's own leaf, but balls overlap and may lead elsewhere.
      Id leaf = 0;
      if (tree_.boxes.empty()) find_leaves(tree_, queries_->point, 1, &leaf);
      leaf_ = tree_.boxes.empty() ? tree_.first_leaf() + leaf : 0;
    } else {
      const std::size_t soon = first + order[std::min(block + lookahead, order.size() - 1)].query;
      batch.queries->prefetch(soon);
      batch.writer.prefetch(soon);
      load(0, first + order[block].query);
      leaf_ = tree_.first_leaf() + order[block].leaf;
    }
    return {queries_, 1};
  }

  std::optional<std::span<const Neighbor>> answer_directly() override {
    if (!is_small_knn) return {};
    const SmallKnnQuery query{queries_->row, batch.params, queries_->number, queries_->excluded_id,
                              answer_.data()};
    const std::size_t before = workspace_.stats.distances;
    const std::size_t count = SmallKnnRule::search(index, context, query, leaf_, workspace_.stats);
    workspace_.count_work(workspace_.stats.distances - before);
    return std::span(answer_).first(count);
  }

  void search(std::span<ResultSet*> results, std::size_t /*part*/) override {
    if (query_tree != nullptr) {
      DualKnnRule::run(index, context, *query_tree, subtree_, results, workspace_.stats);
    } else if (results[0] == nullptr) {
      return;
    } else if (batch.params.kind != SearchParams::Kind::knn) {
      RadiusRule rule(index, context, *results[0]);
      SingleTreeTraverser(context, queries_->point, rule, workspace_.stats, queries_->number)
          .depth_first(leaf_);
    } else {
      KnnRule<> rule(index, context, *results[0]);
      SingleTreeTraverser traverser(context, queries_->point, rule, workspace_.stats,
                                    queries_->number);
      batch.params.traversal == Traversal::best_first ? traverser.best_first(leaf_)
                                                      : traverser.depth_first(leaf_);
    }
  }

 private:
  /// How many queries ahead the scattered reads and writes are prefetched.
  static constexpr std::size_t lookahead = 6;

  std::span<PreparedQuery> prepare_subtree(std::size_t node) {
    subtree_ = node;
    const Range range = query_tree->nodes[node].range();
    for (std::size_t at = range.begin; at < range.end; ++at) {
      load(at - range.begin, batch.queries == nullptr ? at : first + query_tree->order[at]);
      batch.writer.prefetch(queries_[at - range.begin].number);
    }
    return {queries_, range.size()};
  }

  /// Fills a slot with the query of this number, and checks it unless that was done before. In a
  /// self-search, the number is a position.
  void load(std::size_t slot, std::size_t number, bool is_checked = true) {
    PreparedQuery& query = queries_[slot];
    double* row = values_ + slot * stride_;
    if (batch.queries == nullptr) {
      index.read(static_cast<Id>(number), row);
      query.number = tree_.order[number];
      query.excluded_id = static_cast<Id>(number);
    } else {
      is_checked ? space_.reload(*batch.queries, number, 1, row)
                 : space_.load(*batch.queries, number, 1, Role::queries, row);
      query.number = number;
      query.excluded_id = batch.excluded_id(number);
    }
    query.row = row;
    query.point = space_.embed(row, 1, Role::queries, row + space_.prepared_columns());
    query.underestimate = 0;
    if (!shares_converter_)
      query.converter = space_.converter(row, query.point, !tree_.boxes.empty());
  }

  Workspace& workspace_;
  const MetricSpace& space_;
  const Tree& tree_;
  std::size_t stride_;  // of a prepared row followed by its point
  PreparedQuery* queries_;
  double* values_;
  bool shares_converter_;
  std::array<Neighbor, cost::max_small_k> answer_{};
  std::size_t leaf_ = 0;     // where the prepared query starts, or 0 for the root
  std::size_t subtree_ = 0;  // the node of the prepared queries
};

}  // namespace nearmost::detail
