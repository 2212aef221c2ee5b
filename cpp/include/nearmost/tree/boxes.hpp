// The KD-tree's bound.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "nearmost/tree/gauge.hpp"

namespace nearmost::detail {

/// A box's corners are coordinates of its points, so a gap to it is one rounded subtraction, like
/// the gaps in a point's own key, and Margin allows for the same errors in both.
template <class G>
class Boxes final : public Gauged<G> {
 public:
  using Gauged<G>::Gauged;

  [[gnu::flatten]] Interval around(const double* point, std::size_t node) const override {
    return to(node, [&](std::size_t c) { return Interval{point[c], point[c]}; });
  }

  [[gnu::flatten]] Interval between(const Tree& other, std::size_t their,
                                    std::size_t node) const override {
    return to(node, [&](std::size_t c) { return other.side(their, c); });
  }

  [[gnu::flatten]] void near_block(const double* point, std::size_t block, std::uint32_t /*wanted*/,
                                   BlockKeys& keys) const override {
    const double* boxes = tree_.boxes.data() + block * Tree::block * 2 * gauge_.columns();
    for (std::size_t v = 0; v < keys.size(); ++v) {
      keys[v] = gauge_.total([&](std::size_t c) {
        const double* low = boxes + 2 * Tree::block * c + v * simd::lanes;
        return gauge_.least_gap(simd::load(low), simd::load(low + Tree::block), point[c], point[c],
                                c);
      });
    }
  }

 private:
  using Gauged<G>::gauge_;
  using Geometry::tree_;

  /// The keys from a box with these sides to the node's.
  template <class Sides>
  Interval to(std::size_t node, const Sides& side) const {
    const simd::Pair both = gauge_.total([&](std::size_t c) {
      const Interval a = tree_.side(node, c);
      const Interval b = side(c);
      return simd::Pair{gauge_.least_gap(a.low, a.high, b.low, b.high, c),
                        gauge_.largest_gap(a, b, c)};
    });
    return {both[0], both[1]};
  }
};

inline constexpr Bound box_bound{
    .suits = [](const Traits& traits) { return traits.embedding.has_value(); },
    .fit = [](Tree& /*tree*/, const Space& /*space*/, Job& /*job*/) {},
    .geometry = gauged<Boxes>};

}  // namespace nearmost::detail
