// The index behind KD-trees and ball trees.
#pragma once

#include "nearmost/detail/core/lazy.hpp"
#include "nearmost/detail/methods/box_rule.hpp"
#include "nearmost/detail/methods/tree_searcher.hpp"
#include "nearmost/detail/tree/boxes.hpp"
#include "nearmost/detail/tree/builder.hpp"

namespace nearmost::detail {

class TreeIndex final : public StoredTree {
 public:
  TreeIndex(const TreeKind& kind, const MetricSpace& space, Tree tree, Rows originals)
      : StoredTree(kind, space, std::move(tree), std::move(originals)) {}

  static bool supports(const TreeKind& kind, const MetricSpace& space, const Rows& data) {
    return !data.is_sparse() && kind.suits(space.traits());
  }

  /// For rows that it supports(). With `copy`, it keeps no reference to `data`.
  static std::shared_ptr<const TreeIndex> build(const TreeKind& kind, const MetricSpace& space,
                                                const Rows& data, std::size_t leaf_size, bool copy,
                                                Job& job) {
    Tree tree = TreeBuilder::build(kind, space, data, {0, data.rows}, Role::data, leaf_size, job);
    if (!space.points_are_rows()) confirm_equal_rows(tree, data, job);
    Rows originals = space.is_plain() ? Rows{} : copy ? copy_rows(data, job) : data;
    return std::make_shared<TreeIndex>(kind, space, std::move(tree), std::move(originals));
  }

  std::size_t bytes() const override {
    const auto* for_boxes = box_tree_.peek();
    return StoredTree::bytes() + (for_boxes == nullptr ? 0 : (*for_boxes)->bytes());
  }

  void search(Batch& batch) const override {
    const SearchParams& params = batch.params;
    const bool is_lone = batch.count == 1 && batch.queries != nullptr;
    std::optional<EmptySubtrees> empty;
    if (params.allowed && !is_lone) empty.emplace(tree(), params.allowed);
    TraversalContext context{bounds(), empty ? &*empty : nullptr};
    if (const RowGroups* groups = params.groups.rows) {
      context.groups = &params.groups;
      context.node_groups =
          groups->of_node.get([&] { return groups_of_nodes(tree(), groups->of_row); }).data();
    }
    if (params.is_box) return search_boxes_in(context, batch);
    const bool is_knn = params.kind == SearchParams::Kind::knn;
    const bool is_small = is_knn && params.k <= cost::max_small_k_in_batch &&
                          params.traversal == Traversal::depth_first;
    TreePass pass{*this, batch, context, is_small && suits_small_knn()};
    const bool is_dual = is_knn && params.traversal == Traversal::dual_tree && tree().depth() >= 3;
    if (is_lone) return drive(pass, batch, {1, 1, 1});
    if (batch.queries == nullptr) {
      // The tree can serve as its own tree of queries only if a row has the same point as a query.
      // Each query of a leaf needs a result set, so the leaves must also be small.
      const bool is_query_tree =
          !space()->traits().embeds_asymmetrically && tree().leaf_size <= 256;
      return is_dual && is_query_tree ? run_dual(pass, batch, tree()) : run(pass, batch, size());
    }
    for (; pass.first < batch.count; pass.first += max_ordered_queries) {
      const Range range{pass.first, std::min(pass.first + max_ordered_queries, batch.count)};
      if (is_dual) {
        run_dual(pass, batch,
                 TreeBuilder::build(kind(), *space(), *batch.queries, range, Role::queries,
                                    cost::query_leaf_size, batch.job));
      } else {
        const Buffer<OrderedQuery> order =
            query_order(tree(), *space(), *batch.queries, range, batch.job);
        pass.order = order;
        run(pass, batch, range.size());
      }
    }
  }

  std::optional<std::size_t> search_one(const Rows& query, const SearchParams& params,
                                        Neighbor* neighbors, Stats& stats) const override {
    if (!suits_small_knn()) return {};
    double row[max_ordered_columns];
    space()->load(query, 0, 1, Role::queries, row);
    stats.record(plan());
    return SmallKnnRule::search(*this, {bounds()}, {row, params, 0, invalid_id, neighbors}, 0,
                                stats);
  }

  bool subset_pays(double allowed, std::size_t queries, std::size_t k) const override {
    return cost::tree_subset_pays(size(), allowed, queries, k);
  }

  std::shared_ptr<const IndexImpl> rebuilt(const Rows& data, Workload /*expect*/,
                                           Job& job) const override {
    return build(kind(), *space(), data, tree().leaf_size, false, job);
  }

 private:
  /// Queries are sorted by leaf this many at a time, which bounds the memory that sorting takes.
  static constexpr std::size_t max_ordered_queries = 1U << 22U;

  void search_boxes_in(const TraversalContext& context, Batch& batch) const {
    if (!space()->is_plain() || tree().boxes.empty()) return search_boxes_elsewhere(batch);
    batch.stats.record(plan());
    // The rule needs no distances, so any point will do.
    const std::vector<double> origin(columns());
    search_boxes(*this, batch, cost::tree_query_guess(size(), columns(), 0),
                 [&](Box box, ResultSet& result) {
                   BoxRule rule(tree(), box, result);
                   SingleTreeTraverser(context, origin.data(), rule, result.workspace().stats,
                                       result.query().number)
                       .depth_first();
                 });
  }

  /// A tree that has no boxes around its rows as they were given builds one that has, once.
  void search_boxes_elsewhere(Batch& batch) const {
    const auto& plain = box_tree_.get([&] {
      const Rows given = rows(batch.job);
      return build(kd_tree, MetricSpace(Euclidean{}, {given, batch.job}, 1), given, 0, false,
                   batch.job);
    });
    plain->search_boxes_in({plain->bounds()}, batch);
  }

  void run_dual(TreePass pass, Batch& batch, const Tree& queries) const {
    const std::size_t level =
        std::min(queries.depth(), Tree::depth_for(queries.size(), cost::query_group_size));
    pass.query_tree = &queries;
    pass.first_block = (std::size_t{1} << level) - 1;
    run(pass, batch, queries.size());
  }

  void run(const TreePass& pass, Batch& batch, std::size_t queries) const {
    const std::size_t blocks = pass.query_tree == nullptr ? queries : pass.first_block + 1;
    const double work = static_cast<double>(queries) *
                        cost::tree_query_guess(size(), tree().columns, batch.params.k);
    const std::size_t team = batch.job.threads_for(work);
    const std::size_t runs =
        std::min(blocks, cost::tasks_per_thread * team + cost::tasks_for(work));
    const bool caches = batch.params.k > 0 && queries >= cost::min_queries_for_cache &&
                        blocks == queries && is_plain_norm() && batch.params.limits.size() == 1 &&
                        batch.params.groups.rows == nullptr;
    drive(pass, batch, {blocks, runs, team, 1, caches});
  }

  void drive(const TreePass& pass, Batch& batch, Schedule schedule) const {
    QueryDriver(*this, batch, schedule).run([&](Workspace& workspace) {
      return TreeSearcher(pass, workspace);
    });
  }

  /// The builder marks the nodes whose points are all equal. Different rows can have one point, so
  /// this clears the mark wherever the rows themselves differ.
  static void confirm_equal_rows(Tree& tree, const Rows& data, Job& job) {
    std::vector<double> first(data.columns);
    std::vector<double> other(data.columns);
    for (std::size_t node = tree.nodes.size(); node-- > 0;) {
      Node& record = tree.nodes[node];
      if (record.all_equal == 0) continue;
      job.checkpoint();
      data.read(tree.order[record.begin], 1, first.data(), data.columns);
      Range rest = record.range();
      if (!tree.is_leaf(node)) {
        const Node& right = tree.nodes[2 * node + 2];
        record.all_equal = tree.nodes[2 * node + 1].all_equal & right.all_equal;
        rest = {right.begin, right.begin + std::size_t{1}};
      }
      for (std::size_t at = rest.begin; at < rest.end && record.all_equal != 0; ++at) {
        data.read(tree.order[at], 1, other.data(), data.columns);
        record.all_equal = first == other ? 1 : 0;
      }
    }
  }

  Lazy<std::shared_ptr<const TreeIndex>> box_tree_;
};

}  // namespace nearmost::detail
