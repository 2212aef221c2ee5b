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
                                       BlockValues& bounds) const override {
    const double* boxes = tree_.boxes.data() + block * Tree::block_size * 2 * kernel_.columns();
    for (std::size_t v = 0; v < bounds.size(); ++v) {
      bounds[v] = kernel_.total([&](std::size_t c) {
        const double* low = boxes + 2 * Tree::block_size * c + v * simd::lanes<double>;
        const double* high = low + Tree::block_size;
        return kernel_.min_gap(simd::load(low), simd::load(high), point[c], point[c], c);
      });
    }
  }

 private:
  using NormBounds<Kernel>::kernel_;
  using NodeBounds::tree_;

  [[gnu::flatten, gnu::noinline]] Interval region_to_node(const NodeBounds::Region& box,
                                                          std::size_t node) const override {
    const simd::Pair both = kernel_.total([&](std::size_t c) {
      const Interval a = tree_.side(node, c);
      const Interval b{box.low[c * box.stride], box.high[c * box.stride]};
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
