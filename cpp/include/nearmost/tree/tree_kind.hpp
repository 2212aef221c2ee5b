// What tells one kind of tree from another. A program compiles only the kinds that it names.
#pragma once

#include <cstddef>
#include <memory>

#include "nearmost/tree/walk.hpp"

namespace nearmost::detail {

/// A tree's depth-first walks.
struct Walkers {
  void (*nearest)(const Trail&, Nearest&, std::size_t home);
  void (*within)(const Trail&, Within&, std::size_t home);

  template <class Bounds>
  static Walkers with() {
    return {walk<Bounds, Nearest>, walk<Bounds, Within>};
  }

 private:
  template <class Bounds, class C>
  static void walk(const Trail& trail, C& collector, std::size_t home) {
    Walk<C, Bounds>(trail, collector).depth_first(home);
  }
};

struct TreeKind {
  /// Whether it can rule rows out under the metric.
  bool (*suits)(const Traits&);
  /// Gives its bounds to a tree that has just been built, with boxes.
  void (*fit)(Tree&, const Space&, Job&);
  /// The tree must outlive the result.
  std::unique_ptr<const Geometry> (*geometry)(const Tree&, const Space&);
  Walkers (*walkers)(const Geometry&);
};

}  // namespace nearmost::detail
