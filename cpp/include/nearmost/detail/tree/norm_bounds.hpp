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
    for_vectors_in(point, positions, [&](simd::Doubles some, std::size_t at, std::uint32_t live) {
      if (at < positions.begin) return simd::store(out, simd::pack(some, live));
      simd::store(out + (at - positions.begin), some);
    });
  }

  [[gnu::flatten]] void scan(const double* __restrict point, Range positions, double threshold,
                             CandidateBlock& candidates) const final {
    CandidateBlock block = candidates;  // a local copy stays in registers
    for_vectors_in(point, positions, [&](simd::Doubles some, std::size_t at, std::uint32_t live) {
      block.add(some, at, simd::at_most(some, simd::splat(threshold)) & live);
    });
    candidates.size = block.size;
  }

 protected:
  Kernel kernel_;

 private:
  /// Calls use(distances, first position, lanes in range) for each aligned vector of positions.
  template <class Use>
  void for_vectors_in(const double* point, Range positions, const Use& use) const {
    constexpr std::size_t lanes = simd::lanes<double>;
    const double* points = tree_.points.data();
    std::uint32_t live = simd::all_lanes << (positions.begin % lanes);
    for (std::size_t at = positions.begin / lanes * lanes; at < positions.end; at += lanes) {
      use(kernel_.to_positions(points, point, at), at,
          live & simd::first_lanes(positions.end - at));
      live = simd::all_lanes;
    }
  }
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
