// The ball tree's bounds: the triangle inequality, widened for rounding.
#pragma once

#include "nearmost/detail/tree/ball_fit.hpp"
#include "nearmost/detail/tree/norm_bounds.hpp"

namespace nearmost::detail {

/// Bounds the distance between points of two balls, given the distance between their centres and
/// the sum of their radii. A computed distance is off by less than 1e-8 of itself (2^24 roundings)
/// plus an allowance for underflow, or else it has overflowed. NaN bounds nothing.
template <class V>
std::pair<V, V> between_balls(V centres, V radii) {
  radii = radii * (1 + 1e-8) + 4 * BoundConverter::min_safe_norm;
  const V lower =
      simd::min(simd::splat<V>(BoundConverter::max_safe_norm), centres) * (1 - 1e-8) - radii;
  return {simd::max(lower, simd::splat<V>(-infinity)),
          simd::min(centres * (1 + 1e-8) + radii, simd::splat<V>(infinity))};
}

/// Balls under the norm of the metric's embedding.
template <class Kernel>
class NormBallBounds final : public NormBounds<Kernel> {
 public:
  using NormBounds<Kernel>::NormBounds;

  /// Balls overlap, so this takes the larger of each ball's bound and its split planes' bound.
  [[gnu::flatten]] void point_to_block(const double* point, std::size_t block,
                                       std::uint32_t /*wanted*/,
                                       simd::Octet& bounds) const override {
    constexpr std::size_t lanes = simd::lanes<double>;
    const std::array planes = plane_bounds(point, block);
    for (std::size_t v = 0; v < bounds.size(); ++v) {
      const double* balls[lanes];
      simd::unrolled<lanes>([&](std::size_t lane) {
        const std::size_t entry = block * Tree::block_size + v * lanes + lane;
        balls[lane] = tree_.ball(std::clamp<std::size_t>(entry, 1, tree_.nodes.size()) - 1);
      });
      const auto column = [&](std::size_t c) {
        return simd::from_lanes([&](std::size_t lane) { return balls[lane][c]; });
      };
      const simd::Doubles centres = Kernel::reduced_to_norm(
          kernel_.total([&](std::size_t c) { return kernel_.gap(column(c) - point[c], c); }));
      const simd::Doubles lower = between_balls(centres, column(kernel_.columns())).first;
      bounds[v] = simd::max(Kernel::norm_to_reduced(simd::max(lower, simd::Doubles{})),
                            simd::from_lanes([&](std::size_t lane) {
                              return planes[Tree::block_size + v * lanes + lane];
                            }));
    }
  }

 private:
  using NormBounds<Kernel>::kernel_;
  using NodeBounds::tree_;

  [[gnu::flatten]] Interval region_to_node(const NodeBounds::Region& from,
                                           std::size_t node) const override {
    const double* ball = tree_.ball(node);
    const double centres = Kernel::reduced_to_norm(
        kernel_.total([&](std::size_t c) { return kernel_.gap(from.centre[c] - ball[c], c); }));
    const auto [lower, upper] = between_balls(centres, from.radius + ball[kernel_.columns()]);
    return {Kernel::norm_to_reduced(simd::max(lower, 0.0)), Kernel::norm_to_reduced(upper)};
  }

  /// Bounds each node of the block by the three split planes above it: the reduced distance to the
  /// farthest of those that separate it from the point. The result is laid out as a binary heap,
  /// whose last eight entries are the block's nodes.
  std::array<double, 2 * Tree::block_size> plane_bounds(const double* point,
                                                        std::size_t block) const {
    std::array<double, 2 * Tree::block_size> bounds{};
    simd::unrolled<Tree::block_size - 1>([&](std::size_t i) {
      const std::size_t entry = block * std::bit_floor(i + 1) + (i + 1 - std::bit_floor(i + 1));
      const Node& node = tree_.nodes[std::max<std::size_t>(entry, 1) - 1];
      const double to_plane = entry == 0 ? 0 : kernel_.to_split_plane(point, node);
      // Copying the sign spares a branch that nothing could predict.
      const double to_left = std::copysign(to_plane, point[node.column] - node.split_value);
      bounds[2 * i + 2] = simd::max(bounds[i + 1], to_left);
      bounds[2 * i + 3] = simd::max(bounds[i + 1], -to_left);
    });
    return bounds;
  }
};

/// Balls under a metric that has no embedding. A point is then a prepared row, a reduced distance
/// is the distance itself, and split planes bound nothing.
class MetricBallBounds final : public NodeBounds {
 public:
  MetricBallBounds(const Tree& tree, MetricSpace space)
      : NodeBounds(tree), space_(std::move(space)) {}

  void point_to_block(const double* point, std::size_t block, std::uint32_t wanted,
                      simd::Octet& bounds) const override {
    for (std::size_t i = 0; i < Tree::block_size; ++i) {
      const std::size_t node = block * Tree::block_size + i - 1;
      const double lower = ((wanted >> i) & 1U) != 0 ? point_to_node(point, node).low : infinity;
      // Keys reverse the order of negative values, and so does the reciprocal.
      bounds[i / simd::lanes<double>][i % simd::lanes<double>] = lower < 0 ? 1 / lower : lower;
    }
  }

  double point_to_siblings(const double* /*point*/, std::size_t /*node*/) const override {
    return -infinity;
  }

  void distances(const double* point, Range positions, double* out) const override {
    ThreadScratch<std::vector<double>, MetricBallBounds> scratch;
    const auto read = [&](std::size_t i, double* row) { tree_.read(positions.begin + i, row); };
    space_.distances(point, positions.size(), read, out, *scratch);
    for (std::size_t i = 0; i < positions.size(); ++i) out[i] = simd::min(out[i], infinity);
  }

  std::uint64_t scan(const double* point, double threshold, LeafRun& run) const override {
    double values[simd::key_places + simd_padding] = {};
    const auto [begin, end] = run.places;
    distances(point, {run.first + begin, run.first + end}, values + begin);
    std::memcpy(run.distances, values, sizeof run.distances);
    std::uint64_t passing = 0;
    for (std::size_t place = begin; place < end; ++place)
      passing |= std::uint64_t{values[place] <= threshold} << place;
    return passing;
  }

 private:
  Interval region_to_node(const Region& from, std::size_t node) const override {
    const double* ball = tree_.ball(node);
    double centres = 0;
    space_.metric().distances(from.centre, ball, nullptr, 1, &centres);
    const auto [lower, upper] = between_balls(centres, from.radius + ball[tree_.columns]);
    return {lower, upper};
  }

  MetricSpace space_;
};

inline std::unique_ptr<const NodeBounds> make_ball_bounds(const Tree& tree,
                                                          const MetricSpace& space) {
  if (space.traits().embedding) return make_norm_bounds<NormBallBounds>(tree, space);
  return std::make_unique<MetricBallBounds>(tree, space);
}

inline constexpr TreeKind ball_tree{
    .suits =
        [](const MetricTraits& traits) { return traits.embedding || traits.triangle_inequality; },
    .fit = [](Tree& tree, const MetricSpace& space,
              Job& job) { fit_balls(tree, *make_ball_bounds(tree, space), space.traits(), job); },
    .bounds = make_ball_bounds};

}  // namespace nearmost::detail
