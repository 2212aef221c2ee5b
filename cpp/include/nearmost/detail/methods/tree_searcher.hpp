// One thread's part in a k-NN or radius search of a tree.
#pragma once

#include "nearmost/detail/methods/radius_rule.hpp"
#include "nearmost/detail/query/driver.hpp"
#include "nearmost/detail/tree/query_order.hpp"

namespace nearmost::detail {

/// Takes one query through a tree, starting from the given leaf.
using Traverse = void (*)(const StoredTree&, const TraversalContext&, ResultSet&, std::size_t leaf);

template <template <class...> class Rule, class Bounds, Traversal Kind = Traversal::depth_first>
void traverse(const StoredTree& index, const TraversalContext& context, ResultSet& result,
              std::size_t leaf) {
  Rule<Bounds> rule(index, context, result);
  SingleTreeTraverser<Rule<Bounds>, Bounds> traverser(context, result.query().point, rule,
                                                      result.workspace().stats);
  Kind == Traversal::best_first ? traverser.best_first(leaf) : traverser.depth_first(leaf);
}

/// What the threads of one pass over a tree share.
struct TreePass {
  const StoredTree& index;
  const Batch& batch;
  const TraversalContext& context;
  Traverse traverse;
  std::size_t first = 0;                     ///< the number of the pass's first query
  std::span<const OrderedQuery> order = {};  ///< empty for a self-search, or for a lone query
  const Tree* query_tree = nullptr;          ///< for a dual-tree search
  std::size_t first_group = 0;               ///< the node of that tree that is group 0
};

/// A group is one query. Consecutive groups lie in nearby leaves, so they find their nodes in the
/// cache. In a dual-tree search, a group is a subtree of the queries instead.
class TreeSearcher final : public Searcher, TreePass {
 public:
  TreeSearcher(const TreePass& pass, Workspace& workspace)
      : TreePass(pass),
        workspace_(workspace),
        space_(*index.space()),
        tree_(index.tree()),
        stride_(space_.prepared_columns() + tree_.columns) {
    workspace.stats.record(index.plan());
    const std::size_t count =
        query_tree == nullptr ? 1 : 1 + query_tree->size() / (first_group + 1);
    queries_ = reserve_values(workspace.queries, count);
    values_ = reserve_values(workspace.query_values, count * stride_);
    // Under a plain norm every query has the same converter, so it is made once.
    shares_converter_ = index.is_plain_norm();
    const PreparedQuery blank{
        .converter = shares_converter_ ? BoundConverter(space_.metric(), {}, 1) : BoundConverter()};
    std::fill_n(queries_, count, blank);
  }

  std::span<PreparedQuery> prepare(std::size_t group) override {
    if (query_tree != nullptr) return prepare_subtree(first_group + group);
    if (batch.queries == nullptr) {
      batch.writer.prefetch(tree_.order[std::min(group + lookahead, tree_.size() - 1)]);
      load(0, group);
      // Some metrics embed a row as a query elsewhere than they embed it as data.
      leaf_ = space_.traits().embeds_asymmetrically ? find_leaf(tree_, queries_->point)
                                                    : tree_.leaf_of(group, leaf_);
    } else if (order.empty()) {
      load(0, 0, /*is_checked=*/false);
      leaf_ = find_leaf_prefetching(tree_, queries_->point);
    } else {
      const std::size_t soon = first + order[std::min(group + lookahead, order.size() - 1)].query;
      batch.queries->prefetch(soon);
      batch.writer.prefetch(soon);
      load(0, first + order[group].query);
      leaf_ = tree_.first_leaf() + order[group].leaf;
    }
    return {queries_, 1};
  }

  void search(std::span<ResultSet*> results, std::size_t /*part*/) override {
    if (query_tree != nullptr) {
      DualKnnRule::run(index, context, *query_tree, subtree_, results, workspace_.stats);
    } else if (results[0] != nullptr) {
      traverse(index, context, *results[0], leaf_);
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
  std::size_t leaf_ = 0;     // where the prepared query starts
  std::size_t subtree_ = 0;  // the node of the prepared queries
};

}  // namespace nearmost::detail
