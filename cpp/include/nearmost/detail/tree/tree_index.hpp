// The engine behind KD-trees and ball trees.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "nearmost/detail/tree/builder.hpp"
#include "nearmost/detail/tree/stored_tree.hpp"
#include "nearmost/detail/tree/tree_search.hpp"

namespace nearmost::detail {

class TreeIndex final : public StoredTree {
 public:
  TreeIndex(const TreeKind& kind, const MetricSpace& space, Tree tree, Rows originals)
      : StoredTree(kind, space, std::move(tree), std::move(originals)),
        walkers_(kind.walkers(geometry())) {}

  static bool serves(const TreeKind& kind, const MetricSpace& space, const Rows& data) {
    return !data.is_sparse() && kind.suits(space.traits());
  }

  /// For rows that it serves(). With `copy`, keeps nothing of `data`.
  static std::shared_ptr<const TreeIndex> build(const TreeKind& kind, const MetricSpace& space,
                                                const Rows& data, std::size_t leaf_size, bool copy,
                                                Job& job) {
    Tree tree = TreeBuilder::build(kind, space, data, {0, data.rows}, Role::data, leaf_size, job);
    if (!space.points_are_rows()) confirm_uniform(tree, data, job);
    Rows originals = space.is_plain() ? Rows{} : copy ? copy_rows(data, job) : data;
    return std::make_shared<TreeIndex>(kind, space, std::move(tree), std::move(originals));
  }

  void search(Batch& batch) const override { TreeSearch(*this, walkers_, batch).run(); }

  /// A query passes over size / kept rows for each that it wants, if the allowed rows are evenly
  /// spread, and over many more if they are not.
  bool subset_pays(std::size_t kept, const Batch& batch) const override {
    const auto rows = static_cast<double>(size());
    const double passed =
        static_cast<double>(batch.params.k + 8) * 4 * (rows / static_cast<double>(kept + 1) - 1);
    return static_cast<double>(batch.count) * 4 * std::min(passed, rows) >
           2 * rows + 25 * static_cast<double>(kept);
  }

  std::shared_ptr<const IndexImpl> rebuilt(const Rows& data, Workload /*expect*/,
                                           Job& job) const override {
    return build(kind(), *space(), data, tree().leaf_size, false, job);
  }

 private:
  /// Different rows can share a point, so this clears the mark of each node that has such rows.
  static void confirm_uniform(Tree& tree, const Rows& data, Job& job) {
    std::vector<double> rows(2 * data.columns);
    double* first = rows.data();
    double* other = first + data.columns;
    for (std::size_t node = tree.nodes.size(); node-- > 0;) {
      Node& record = tree.nodes[node];
      if (record.all_equal == 0) continue;
      if (node % 16 == 0) job.checkpoint();
      data.read(tree.order[record.begin], 1, first, data.columns);
      Range rest = record.range();
      if (!tree.is_leaf(node)) {
        const Node& right = tree.nodes[2 * node + 2];
        record.all_equal = tree.nodes[2 * node + 1].all_equal & right.all_equal;
        rest = {right.begin, right.begin + std::size_t{1}};
      }
      for (std::size_t at = rest.begin; at < rest.end && record.all_equal != 0; ++at) {
        data.read(tree.order[at], 1, other, data.columns);
        record.all_equal = std::equal(first, other, other) ? 1 : 0;
      }
    }
  }

  Walkers walkers_;
};

}  // namespace nearmost::detail
