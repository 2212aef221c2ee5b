// The KD-tree's bound.
#pragma once

#include <cstddef>
#include <utility>

#include "nearmost/tree/gauge.hpp"
#include "nearmost/tree/geometry.hpp"

namespace nearmost::detail {

/// A box's corners are coordinates of its points, so a gap to it is one rounded subtraction, like
/// the gaps in a point's own key, and Margin allows for the same errors in both.
template <class G>
class Boxes final : public Geometry {
 public:
  Boxes(const Tree& tree, G gauge) : Geometry(tree), gauge_(std::move(gauge)) {}

  const G& gauge() const { return gauge_; }

  [[gnu::flatten]] double near(const double* point, std::size_t node) const override {
    return near_from<double>(point, node);
  }

  [[gnu::flatten]] simd::Pair near_children(const double* point, std::size_t node) const override {
    return near_from<simd::Pair>(point, 2 * node + 1);
  }

  double beyond_cut(const double* point, std::size_t node) const override {
    return gauge_.beyond_cut(point, tree_.nodes[node]);
  }

  [[gnu::flatten]] double far(const double* point, std::size_t node) const override {
    return gauge_.total([&](std::size_t c) {
      return gauge_.largest_gap(tree_.side(node, c), {point[c], point[c]}, c);
    });
  }

  [[gnu::flatten]] Interval between(const Tree& other, std::size_t their,
                                    std::size_t node) const override {
    const simd::Pair both = gauge_.total([&](std::size_t c) {
      const Interval a = tree_.side(node, c);
      const Interval b = other.side(their, c);
      return simd::Pair{gauge_.least_gap(a.low, a.high, b.low, b.high, c),
                        gauge_.largest_gap(a, b, c)};
    });
    return {both[0], both[1]};
  }

  void keys(const double* point, Range positions, double* out) const override {
    gauge_.keys(tree_, point, positions, out);
  }

  /// near() for as many nodes as V has lanes, all within one block.
  template <class V>
  V near_from(const double* point, std::size_t node) const {
    const double* box = tree_.boxes.data() + Tree::offset(node + 1, 2 * gauge_.columns());
    return gauge_.total([&](std::size_t c) {
      const double* low = box + 2 * Tree::block * c;
      return gauge_.least_gap(simd::load<V>(low), simd::load<V>(low + Tree::block), point[c],
                              point[c], c);
    });
  }

 private:
  G gauge_;
};

}  // namespace nearmost::detail
