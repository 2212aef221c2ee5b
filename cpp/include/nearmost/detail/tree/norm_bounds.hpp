// What boxes and balls share when a norm between points bounds the metric: split planes and leaves.
#pragma once

#include "nearmost/detail/tree/node_bounds.hpp"
#include "nearmost/detail/tree/norm_kernel.hpp"

namespace nearmost::detail {

template <class Kernel>
class NormBounds : public NodeBounds {
 public:
  NormBounds(const Tree& tree, const MetricSpace& space)
      : NodeBounds(tree), kernel_(tree.columns, space.periods()) {}

  [[gnu::flatten]] double point_to_siblings(const double* point, std::size_t node) const final {
    double nearest = infinity;
    simd::unrolled<3>([&](std::size_t up) {
      const std::size_t ancestor = std::max<std::size_t>((node + 1) >> (up + 1), 1) - 1;
      nearest = std::min(nearest, kernel_.to_split_plane(point, tree_.nodes[ancestor]));
    });
    return nearest;
  }

  [[gnu::flatten]] void distances(const double* point, Range positions, double* out) const final {
    constexpr std::size_t lanes = simd::lanes<double>;
    tree_.points.typed([&](const auto* points) {
      std::size_t at = positions.begin / lanes * lanes;
      const std::uint32_t live = (simd::all_lanes << (positions.begin - at)) & simd::all_lanes;
      simd::store(out, simd::pack(kernel_.to_positions(points, point, at), live));
      for (at += lanes; at < positions.end; at += lanes) {
        simd::store(out + (at - positions.begin), kernel_.to_positions(points, point, at));
      }
    });
  }

  [[gnu::flatten]] std::uint64_t scan(const double* __restrict point, double threshold,
                                      LeafRun& run) const final {
    constexpr std::size_t lanes = simd::lanes<double>;
    std::uint64_t passing = 0;
    tree_.points.typed([&, blocks = run.blocks()](const auto* points) {
      points += Tree::offset(run.first, kernel_.columns());
      for (std::size_t block = 0; block < blocks;
           ++block, points += Tree::block_size * kernel_.columns()) {
        std::uint64_t bits = 0;
        simd::unrolled<std::tuple_size_v<simd::Octet>>([&](std::size_t v) {
          const simd::Doubles some = kernel_.to_positions(points, point, v * lanes);
          run.distances[block][v] = some;
          bits |= simd::at_most(some, simd::splat(threshold)) << (v * lanes);
        });
        passing |= bits << (block * Tree::block_size);
      }
    });
    return passing & run.all_places();
  }

 protected:
  Kernel kernel_;
};

/// Makes Bounds<Kernel> with the kernel for the norm of a space's embedding.
template <template <class> class Bounds>
std::unique_ptr<const NodeBounds> make_norm_bounds(const Tree& tree, const MetricSpace& space) {
  const bool is_open = space.traits().periods.empty();
  const auto make = [&]<Norm Kind, bool Wraps, std::size_t Columns = 0> {
    return std::unique_ptr<const NodeBounds>(
        new Bounds<NormKernel<Kind, Wraps, Columns>>(tree, space));
  };
  const auto under = [&]<Norm Kind> {
    return is_open ? make.template operator()<Kind, false>()
                   : make.template operator()<Kind, true>();
  };
  const Norm norm = space.traits().embedding->norm;
  if (norm == Norm::l1) return under.template operator()<Norm::l1>();
  if (norm == Norm::max) return under.template operator()<Norm::max>();
  if (is_open && tree.columns == 2) return make.template operator()<Norm::l2, false, 2>();
  if (is_open && tree.columns == 3) return make.template operator()<Norm::l2, false, 3>();
  return under.template operator()<Norm::l2>();
}

}  // namespace nearmost::detail
