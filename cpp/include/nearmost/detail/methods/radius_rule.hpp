// The rule that feeds a tree's rows to a radius result set.
#pragma once

#include "nearmost/detail/methods/knn_rule.hpp"
#include "nearmost/detail/result/radius_result_set.hpp"

namespace nearmost::detail {

/// For SingleTreeTraverser. Leaves are scanned as in a k-NN search, but the threshold never falls,
/// and a subtree that lies wholly within the radius is taken without a look at its points.
class RadiusRule : public KnnRule<RadiusResultSet> {
 public:
  static constexpr bool nearest_first = false;

  using KnnRule::KnnRule;

  /// Whether to scan adjacent leaves as one range, without accept(). Scanning a leaf that lies
  /// within the radius is as quick as accepting it, unless its rows are only counted.
  bool joins_leaves() const { return !(result_.is_counting() && may_hold_nodes()); }

  bool accept(std::size_t node) {  // NOLINT(*-method-shadowing-base-method)
    const Tree& tree = index_.tree();
    RadiusResultSet& result = result_;
    if (tree.nodes[node].all_equal != 0) [[unlikely]] {
      const double distance = distance_to_equal_rows(node);
      if (!result.is_counting()) push_equal_rows(node, distance);
      if (!result.is_counting() || !result.is_within_limit(distance)) return true;
    } else {
      const bool may_pay = tree.is_leaf(node) ? !joins_leaves() : may_hold_nodes();
      const NodeBounds& bounds = context_.bounds;
      if (!may_pay || !(bounds.point_to_node(result.query().point, node).high <= result.inside())) {
        return false;
      }
    }
    result.push_inside(tree.nodes[node].range());
    return true;
  }

 private:
  /// Under a group filter, descending lets the traverser skip the subtrees of unwanted groups.
  bool may_hold_nodes() const {
    return passed_ >= cost::min_rows_for_whole_nodes && context_.groups == nullptr;
  }
};

}  // namespace nearmost::detail
