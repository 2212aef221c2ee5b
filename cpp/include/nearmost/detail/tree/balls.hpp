// The ball tree's bound: the triangle inequality, widened for rounding.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "nearmost/detail/core/thread_scratch.hpp"
#include "nearmost/detail/tree/ball_fit.hpp"
#include "nearmost/detail/tree/norm_kernel.hpp"
#include "nearmost/detail/tree/tree_kind.hpp"

namespace nearmost::detail {

/// The least and the largest length between two balls whose centres are `apart`, and whose radii
/// add up to `radii`. A computed length is off by less than 1e-8 of itself (2^24 roundings) plus
/// `faint` for underflow, or else has overflowed from beyond `huge`. NaN bounds nothing.
template <class V>
std::pair<V, V> between_balls(V apart, V radii) {
  const V reach = radii * (1 + 1e-8) + 4 * BoundConverter::faint;
  const V least = simd::min(simd::splat<V>(BoundConverter::huge), apart) * (1 - 1e-8) - reach;
  return {simd::max(least, simd::splat<V>(-infinity)),
          simd::min(apart * (1 + 1e-8) + reach, simd::splat<V>(infinity))};
}

/// Balls under a norm between points.
template <class G>
class NormBalls final : public NormBounds<G> {
 public:
  using NormBounds<G>::NormBounds;

  Interval around(const double* point, std::size_t node) const override {
    return from_ball(point, 0, node);
  }

  Interval between(const Tree& other, std::size_t their, std::size_t node) const override {
    return from_ball(other.ball(their), other.ball(their)[other.columns], node);
  }

  [[gnu::flatten]] void near_block(const double* point, std::size_t block, std::uint32_t /*wanted*/,
                                   BlockKeys& keys) const override {
    // Balls overlap, so the cuts often tell more than they do.
    const std::array cuts = cuts_of(point, block);
    for (std::size_t v = 0; v < keys.size(); ++v) {
      const double* balls[simd::lanes<double>];
      simd::unrolled<simd::lanes<double>>([&](std::size_t lane) {
        const std::size_t entry = block * Tree::block_size + v * simd::lanes<double> + lane;
        balls[lane] = tree_.ball(std::clamp<std::size_t>(entry, 1, tree_.nodes.size()) - 1);
      });
      const auto column = [&](std::size_t c) {
        return simd::from_lanes([&](std::size_t lane) { return balls[lane][c]; });
      };
      const simd::Doubles apart = G::reduced_to_norm(
          kernel_.total([&](std::size_t c) { return kernel_.gap(column(c) - point[c], c); }));
      const simd::Doubles least = between_balls(apart, column(kernel_.columns())).first;
      keys[v] = simd::max(G::norm_to_reduced(simd::max(least, simd::Doubles{})),
                          simd::from_lanes([&](std::size_t lane) {
                            return cuts[Tree::block_size + v * simd::lanes<double> + lane];
                          }));
    }
  }

 private:
  using NormBounds<G>::kernel_;
  using NodeBounds::tree_;

  [[gnu::flatten]] Interval from_ball(const double* centre, double radius, std::size_t node) const {
    const double* ball = tree_.ball(node);
    const double apart = G::reduced_to_norm(
        kernel_.total([&](std::size_t c) { return kernel_.gap(centre[c] - ball[c], c); }));
    const auto [least, most] = between_balls(apart, radius + ball[kernel_.columns()]);
    return {G::norm_to_reduced(simd::max(least, 0.0)), G::norm_to_reduced(most)};
  }

  /// For each node, the farthest of the cuts above it that lie between it and the point: a heap of
  /// four levels, whose second half is the block.
  std::array<double, 2 * Tree::block_size> cuts_of(const double* point, std::size_t block) const {
    std::array<double, 2 * Tree::block_size> keys{};
    simd::unrolled<Tree::block_size - 1>([&](std::size_t i) {
      const std::size_t entry = block * std::bit_floor(i + 1) + (i + 1 - std::bit_floor(i + 1));
      const Node& node = tree_.nodes[std::max<std::size_t>(entry, 1) - 1];
      const double cut = entry == 0 ? 0 : kernel_.beyond_cut(point, node);
      // Copying the sign spares a branch that nothing could predict.
      const double signed_cut = std::copysign(cut, point[node.column] - node.split_value);
      keys[2 * i + 2] = simd::max(keys[i + 1], signed_cut);
      keys[2 * i + 3] = simd::max(keys[i + 1], -signed_cut);
    });
    return keys;
  }
};

/// Balls under a metric that has no embedding, where keys are distances.
class MetricBalls final : public NodeBounds {
 public:
  MetricBalls(const Tree& tree, MetricSpace space) : NodeBounds(tree), space_(std::move(space)) {}

  Interval around(const double* point, std::size_t node) const override {
    return from_ball(point, 0, node);
  }

  Interval between(const Tree& other, std::size_t their, std::size_t node) const override {
    return from_ball(other.ball(their), other.ball(their)[other.columns], node);
  }

  void near_block(const double* point, std::size_t block, std::uint32_t wanted,
                  BlockKeys& keys) const override {
    for (std::size_t i = 0; i < Tree::block_size; ++i) {
      keys[i / simd::lanes<double>][i % simd::lanes<double>] =
          ((wanted >> i) & 1U) != 0 ? around(point, block * Tree::block_size + i - 1).low
                                    : infinity;
    }
  }

  double beyond_cut(const double* /*point*/, std::size_t /*node*/) const override {
    return -infinity;
  }

  double beyond_cuts(const double* /*point*/, std::size_t /*entry*/) const override {
    return -infinity;
  }

  void keys(const double* point, Range positions, double* out) const override {
    ThreadScratch<std::vector<double>, MetricBalls> scratch;
    space_.distances(
        point, positions.size(),
        [&](std::size_t i, double* row) { tree_.read(positions.begin + i, row); }, out, *scratch);
    for (std::size_t i = 0; i < positions.size(); ++i) out[i] = simd::min(out[i], infinity);
  }

  std::size_t keep(const double* point, Range positions, double threshold,
                   ResultSet::Tail out) const override {
    keys(point, positions, out.keys);
    return ResultSet::keep(out.keys, positions, threshold, out);
  }

 private:
  Interval from_ball(const double* centre, double radius, std::size_t node) const {
    const double* ball = tree_.ball(node);
    double apart = 0;
    space_.metric().distances(centre, ball, nullptr, 1, &apart);
    const auto [least, most] = between_balls(apart, radius + ball[tree_.columns]);
    return {least, most};
  }

  MetricSpace space_;
};

inline std::unique_ptr<const NodeBounds> ball_geometry(const Tree& tree, const MetricSpace& space) {
  if (space.traits().embedding) return gauged<NormBalls>(tree, space);
  return std::make_unique<MetricBalls>(tree, space);
}

inline constexpr TreeKind ball_tree{
    .suits =
        [](const MetricTraits& traits) { return traits.embedding || traits.triangle_inequality; },
    .fit = [](Tree& tree, const MetricSpace& space,
              Job& job) { fit_balls(tree, *ball_geometry(tree, space), space.traits(), job); },
    .geometry = ball_geometry,
    .walkers = [](const NodeBounds& /*geometry*/) { return Walkers::with<NodeBounds>(); }};

}  // namespace nearmost::detail
