// The KD-tree's bound.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "nearmost/detail/tree/norm_kernel.hpp"
#include "nearmost/detail/tree/tree_kind.hpp"

namespace nearmost::detail {

/// A box's corners are coordinates of its points, so a gap to it is one rounded subtraction, like
/// the gaps in a point's own key, and BoundConverter allows for the same errors in both.
template <class G>
class Boxes final : public NormBounds<G> {
 public:
  using NormBounds<G>::NormBounds;

  Interval around(const double* point, std::size_t node) const override {
    return from_box(point, point, 1, node);
  }

  Interval between(const Tree& other, std::size_t their, std::size_t node) const override {
    const double* lows = &other.boxes[other.box_offset(their)];
    return from_box(lows, lows + Tree::block_size, 2 * Tree::block_size, node);
  }

  [[gnu::flatten]] void near_block(const double* point, std::size_t block, std::uint32_t /*wanted*/,
                                   BlockKeys& keys) const override {
    const double* boxes = tree_.boxes.data() + block * Tree::block_size * 2 * kernel_.columns();
    for (std::size_t v = 0; v < keys.size(); ++v) {
      keys[v] = kernel_.total([&](std::size_t c) {
        const double* low = boxes + 2 * Tree::block_size * c + v * simd::lanes<double>;
        return kernel_.least_gap(simd::load(low), simd::load(low + Tree::block_size), point[c],
                                 point[c], c);
      });
    }
  }

 private:
  using NormBounds<G>::kernel_;
  using NodeBounds::tree_;

  /// The keys to the node from a box whose columns lie `stride` apart.
  [[gnu::flatten, gnu::noinline]] Interval from_box(const double* lows, const double* highs,
                                                    std::size_t stride, std::size_t node) const {
    const simd::Pair both = kernel_.total([&](std::size_t c) {
      const Interval a = tree_.side(node, c);
      const Interval b{lows[c * stride], highs[c * stride]};
      return simd::Pair{kernel_.least_gap(a.low, a.high, b.low, b.high, c),
                        kernel_.largest_gap(a, b, c)};
    });
    return {both[0], both[1]};
  }
};

template <std::size_t Columns>
using PlainBoxes = Boxes<NormKernel<Norm::l2, false, Columns>>;

/// A leaf of a few columns is scanned so soon that calling the geometry costs up to a tenth of a
/// search, so those get walks of their own. Each takes a third of a second to compile.
template <std::size_t... Columns>
Walkers box_walkers(const NodeBounds& geometry) {
  Walkers walkers = Walkers::with<NodeBounds>();
  const auto inline_for = [&]<class Bounds>(const Bounds* boxes) {
    if (boxes != nullptr) walkers = Walkers::with<Bounds>();
  };
  (inline_for(dynamic_cast<const PlainBoxes<Columns>*>(&geometry)), ...);
  return walkers;
}

/// `Columns`, each 2, 3 or 4, get walks of their own.
template <std::size_t... Columns>
inline constexpr TreeKind box_tree{
    .suits = [](const MetricTraits& traits) { return traits.embedding.has_value(); },
    .fit = [](Tree& /*tree*/, const MetricSpace& /*space*/, Job& /*job*/) {},
    .geometry = gauged<Boxes>,
    .walkers = box_walkers<Columns...>};

}  // namespace nearmost::detail
