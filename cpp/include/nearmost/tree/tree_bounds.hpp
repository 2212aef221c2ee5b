// The geometry that suits a tree and its space, and the fastest depth-first walk for the two.
#pragma once

#include <cstddef>
#include <memory>
#include <tuple>
#include <utility>

#include "nearmost/tree/balls.hpp"
#include "nearmost/tree/boxes.hpp"
#include "nearmost/tree/builder.hpp"
#include "nearmost/tree/traversals.hpp"

namespace nearmost::detail {

/// Whether this kind of tree can rule rows out under the metric.
inline bool can_bound(Algorithm kind, const Traits& traits) {
  return traits.embedding || (kind == Algorithm::ball_tree && traits.triangle_inequality);
}

/// Calls use(gauge) with the gauge of a space that has an embedding.
template <class Use>
void with_gauge(const Space& space, const Use& use) {
  const auto with_norm = [&]<Norm Kind> {
    if (space.traits().periods.empty()) return use(Gauge<Kind, false>(space.point_columns(), {}));
    use(Gauge<Kind, true>(space.point_columns(), space.periods()));
  };
  const Norm norm = space.traits().embedding->norm;
  if (norm == Norm::l1) with_norm.template operator()<Norm::l1>();
  if (norm == Norm::l2) with_norm.template operator()<Norm::l2>();
  if (norm == Norm::max) with_norm.template operator()<Norm::max>();
}

template <class Use>
void with_ruler(const Space& space, const Use& use) {
  if (!space.traits().embedding) return use(MetricRuler{space});
  with_gauge(space, [&]<class G>(G gauge) { use(NormRuler<G>{std::move(gauge)}); });
}

/// `leaf_size` may be 0 for the default. The tree numbers the chosen `rows` from 0.
inline Tree build_tree(Algorithm kind, const Space& space, const Rows& data, Range rows, Role role,
                       std::size_t leaf_size, Job& job) {
  const std::size_t columns = space.point_columns();
  if (leaf_size == 0) leaf_size = columns == 1 ? 16 : columns <= 3 ? 24 : columns <= 8 ? 40 : 64;
  Tree tree = TreeBuilder::build(space, data, rows, role, leaf_size, job);
  if (kind == Algorithm::ball_tree) {
    with_ruler(space, [&](const auto& ruler) { fit_balls(tree, ruler, job); });
  }
  return tree;
}

class TreeBounds {
 public:
  /// The tree must outlive this.
  TreeBounds(const Tree& tree, const Space& space) : tree_(tree) {
    if (tree_.boxes.empty()) {
      with_ruler(space, [&]<class Ruler>(Ruler ruler) {
        geometry_ = std::make_unique<Balls<Ruler>>(tree_, std::move(ruler));
      });
    } else {
      with_gauge(space, [&](auto gauge) { use_boxes(std::move(gauge)); });
    }
  }

  const Geometry& geometry() const { return *geometry_; }

  /// `home` is a leaf that the collector's query falls in.
  template <class C>
  void depth_first(C& collector, std::size_t home, const Trail& trail) const {
    std::get<Walker<C>>(walkers_)(*geometry_, collector, home, trail);
  }

 private:
  template <class C>
  using Walker = void (*)(const Geometry&, C&, std::size_t, const Trail&);

  template <class Bounds, class C>
  static void walk(const Geometry& geometry, C& collector, std::size_t home, const Trail& trail) {
    Walk<Bounds, C>(static_cast<const Bounds&>(geometry), collector, trail).climb(home);
  }

  template <Norm Kind, bool Wraps, std::size_t Fixed>
  void use_boxes(Gauge<Kind, Wraps, Fixed> gauge) {
    if constexpr (Kind == Norm::l2 && !Wraps && Fixed == 0) {
      if (tree_.columns == 2) return use_boxes(Gauge<Kind, false, 2>(2, {}));
      if (tree_.columns == 3) return use_boxes(Gauge<Kind, false, 3>(3, {}));
      if (tree_.columns == 4) return use_boxes(Gauge<Kind, false, 4>(4, {}));
    }
    using Bounds = Boxes<Gauge<Kind, Wraps, Fixed>>;
    geometry_ = std::make_unique<Bounds>(tree_, std::move(gauge));
    if constexpr (!Wraps || Kind == Norm::l2)
      walkers_ = {walk<Bounds, Nearest>, walk<Bounds, Within>};
  }

  const Tree& tree_;
  std::unique_ptr<const Geometry> geometry_;
  std::tuple<Walker<Nearest>, Walker<Within>> walkers_{walk<Geometry, Nearest>,
                                                       walk<Geometry, Within>};
};

}  // namespace nearmost::detail
