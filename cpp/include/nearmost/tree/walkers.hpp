// The quickest depth-first walks of a tree.
#pragma once

#include <cstddef>

#include "nearmost/tree/boxes.hpp"
#include "nearmost/tree/walk.hpp"

namespace nearmost::detail {

/// A leaf of a few columns is scanned so soon that calling the geometry costs a tenth of the
/// search, so the commonest boxes get walks of their own.
struct Walkers {
  void (*nearest)(const Trail&, Nearest&, std::size_t home);
  void (*within)(const Trail&, Within&, std::size_t home);

  static Walkers of(const Geometry& geometry) {
    if (dynamic_cast<const Few<2>*>(&geometry) != nullptr) return with<Few<2>>();
    if (dynamic_cast<const Few<3>*>(&geometry) != nullptr) return with<Few<3>>();
    if (dynamic_cast<const Few<4>*>(&geometry) != nullptr) return with<Few<4>, Geometry>();
    return with<Geometry>();
  }

 private:
  template <std::size_t Columns>
  using Few = Boxes<Gauge<Norm::l2, false, Columns>>;

  template <class Bounds, class C>
  static void walk(const Trail& trail, C& collector, std::size_t home) {
    Walk<C, Bounds>(trail, collector).depth_first(home);
  }

  template <class ForNearest, class ForWithin = ForNearest>
  static Walkers with() {
    return {walk<ForNearest, Nearest>, walk<ForWithin, Within>};
  }
};

}  // namespace nearmost::detail
