// The KD-tree's bounds: the tightest axis-aligned box around each node's points.
#pragma once

#include "nearmost/detail/tree/norm_bounds.hpp"

namespace nearmost::detail {

/// A box's corners are coordinates of its points. So the gap to a box is one rounded subtraction,
/// like the gap to a point, and BoundConverter allows for the same rounding errors in both.
template <class Kernel>
class BoxBounds final : public NormBounds<Kernel> {
 public:
  using NormBounds<Kernel>::NormBounds;

  [[gnu::flatten]] void point_to_block(const double* point, std::size_t block,
                                       std::uint32_t /*wanted*/,
                                       simd::Octet& bounds) const override {
    tree_.boxes.typed([&](const auto* all) {
      const auto* boxes = all + block * Tree::block_size * 2 * kernel_.columns();
      simd::unrolled<std::tuple_size_v<simd::Octet>>([&](std::size_t v) {
        bounds[v] = kernel_.total([&](std::size_t c) {
          const auto* low = boxes + 2 * Tree::block_size * c + v * simd::lanes<double>;
          return kernel_.min_gap(simd::widen(low), simd::widen(low + Tree::block_size), point[c],
                                 point[c], c);
        });
      });
    });
  }

 private:
  using NormBounds<Kernel>::kernel_;
  using NodeBounds::tree_;

  [[gnu::flatten, gnu::noinline]] Interval region_to_node(const NodeBounds::Region& box,
                                                          std::size_t node) const override {
    const simd::Pair both = kernel_.total([&](std::size_t c) {
      const Interval a = tree_.side(node, c);
      const Interval b = box.tree == nullptr ? Interval{box.centre[c], box.centre[c]}
                                             : box.tree->side(box.node, c);
      return simd::Pair{kernel_.min_gap(a.low, a.high, b.low, b.high, c), kernel_.max_gap(a, b, c)};
    });
    return {both[0], both[1]};
  }
};

inline constexpr TreeKind kd_tree{
    .suits = [](const MetricTraits& traits) { return traits.embedding.has_value(); },
    .fit = [](Tree& /*tree*/, const MetricSpace& /*space*/, Job& /*job*/) {},
    .bounds = make_norm_bounds<BoxBounds>};

}  // namespace nearmost::detail
