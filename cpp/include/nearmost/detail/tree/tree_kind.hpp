// What tells one kind of tree from another. A program compiles only the kinds that it names.
#pragma once

#include <cstddef>
#include <memory>

#include "nearmost/detail/tree/single_tree_traverser.hpp"

namespace nearmost::detail {

/// A tree's depth-first walks.
struct Walkers {
  void (*nearest)(const Trail&, KnnResultSet&, std::size_t home);
  void (*within)(const Trail&, RadiusResultSet&, std::size_t home);

  template <class Bounds>
  static Walkers with() {
    return {walk<Bounds, KnnResultSet>, walk<Bounds, RadiusResultSet>};
  }

 private:
  template <class Bounds, class C>
  static void walk(const Trail& trail, C& result, std::size_t home) {
    Walk<C, Bounds>(trail, result).depth_first(home);
  }
};

struct TreeKind {
  /// Whether it can rule rows out under the metric.
  bool (*suits)(const MetricTraits&);
  /// Gives its bounds to a tree that has just been built, with boxes.
  void (*fit)(Tree&, const MetricSpace&, Job&);
  /// The tree must outlive the result.
  std::unique_ptr<const NodeBounds> (*geometry)(const Tree&, const MetricSpace&);
  Walkers (*walkers)(const NodeBounds&);
};

}  // namespace nearmost::detail
