// The ball tree's bound: the triangle inequality, widened for rounding.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <utility>
#include <vector>

#include "nearmost/search/space.hpp"
#include "nearmost/tree/gauge.hpp"
#include "nearmost/tree/geometry.hpp"

namespace nearmost::detail {

/// Measures lengths with a norm between points.
template <class G>
struct NormRuler {
  static constexpr bool centres_are_rows = false;
  G gauge;

  static double key_of(double length) { return G::key_of(std::max(length, 0.0)); }
  static double length_of(double key) { return G::norm_of(key); }

  double beyond_cut(const double* point, const Node& node) const {
    return gauge.beyond_cut(point, node);
  }

  double length(const double* a, const double* b) const {
    return length_of(gauge.total([&](std::size_t c) { return gauge.gap(a[c] - b[c], c); }));
  }

  void keys(const Tree& tree, const double* point, Range positions, double* out) const {
    gauge.keys(tree, point, positions, out);
  }
};

/// Measures lengths with a metric that has no embedding. It may be undefined between rows, so each
/// centre is a row.
struct MetricRuler {
  static constexpr bool centres_are_rows = true;
  Space space;

  static double key_of(double length) { return length; }
  static double length_of(double key) { return key; }

  static double beyond_cut(const double* /*point*/, const Node& /*node*/) { return -infinity; }

  [[gnu::noinline]] double length(const double* a, const double* b) const {
    double distance = 0;
    space.measure().distances(a, b, 1, &distance);
    return distance;
  }

  void keys(const Tree& tree, const double* point, Range positions, double* out) const {
    thread_local std::vector<double> scratch;
    space.measure(
        point, positions.size(),
        [&](std::size_t i, double* row) { tree.read(positions.begin + i, row); }, out, scratch);
    for (std::size_t i = 0; i < positions.size(); ++i) out[i] = simd::min(out[i], infinity);
  }
};

template <class Ruler>
class Balls final : public Geometry {
 public:
  Balls(const Tree& tree, Ruler ruler) : Geometry(tree), ruler_(std::move(ruler)) {}

  [[gnu::flatten]] double near(const double* point, std::size_t node) const override {
    return around(point, 0, node).low;
  }

  /// Balls overlap, so the cut often tells more than they do.
  [[gnu::flatten]] simd::Pair near_children(const double* point, std::size_t node) const override {
    const double cut = beyond_cut(point, node);
    const bool is_left = tree_.child_for(node, point) == 2 * node + 1;
    return simd::max(simd::Pair{near(point, 2 * node + 1), near(point, 2 * node + 2)},
                     simd::Pair{is_left ? -infinity : cut, is_left ? cut : -infinity});
  }

  double beyond_cut(const double* point, std::size_t node) const override {
    return ruler_.beyond_cut(point, tree_.nodes[node]);
  }

  double far(const double* point, std::size_t node) const override {
    return around(point, 0, node).high;
  }

  Interval between(const Tree& other, std::size_t their, std::size_t node) const override {
    const double* ball = &other.balls[their * (other.columns + 1)];
    return around(ball, ball[other.columns], node);
  }

  void keys(const double* point, Range positions, double* out) const override {
    ruler_.keys(tree_, point, positions, out);
  }

 private:
  /// The keys between a ball and a node's. A computed length is off by less than 1e-8 of itself
  /// (2^24 roundings) plus `faint` for underflow, or else has overflowed from beyond `huge`.
  Interval around(const double* centre, double radius, std::size_t node) const {
    const double* ball = &tree_.balls[node * (tree_.columns + 1)];
    const double apart = ruler_.length(centre, ball);
    const double reach = (radius + ball[tree_.columns]) * (1 + 1e-8) + 4 * Margin::faint;
    if (std::isnan(apart)) return {-infinity, infinity};
    return {Ruler::key_of(std::min(apart, Margin::huge) * (1 - 1e-8) - reach),
            Ruler::key_of(apart * (1 + 1e-8) + reach)};
  }

  Ruler ruler_;
};

/// Replaces a tree's boxes with balls about each node's mean, or about the row nearest to it.
template <class Ruler>
void fit_balls(Tree& tree, const Ruler& ruler, Job& job) {
  const std::size_t columns = tree.columns;
  tree.boxes = {};
  tree.balls = Buffer<double>(tree.nodes.size() * (columns + 1));
  const auto ball = [&](std::size_t node) { return &tree.balls[node * (columns + 1)]; };
  const auto each_key = [&](const auto& with, std::size_t node, const auto& use) {
    constexpr std::size_t most = 256;
    double keys[most + overhang];
    const Range range = tree.nodes[node].range();
    for (std::size_t first = range.begin; first < range.end; first += most) {
      if (first > range.begin) job.checkpoint();
      const std::size_t count = std::min(most, range.end - first);
      with.keys(tree, ball(node), {first, first + count}, keys);
      use(keys, count, first);
    }
  };
  const std::size_t leaves = tree.first_leaf() + 1;
  const auto values = static_cast<double>(tree.size() * columns);
  job.for_ranges(leaves, values / static_cast<double>(leaves), [&](Range part) {
    for (std::size_t node = leaves - 1 + part.begin; node < leaves - 1 + part.end; ++node) {
      const Range range = tree.nodes[node].range();
      const double share = 1 / static_cast<double>(range.size());
      std::fill_n(ball(node), columns, 0.0);
      for (std::size_t at = range.begin; at < range.end; ++at) {
        const double* point = &tree.points[Tree::offset(at, columns)];
        for (std::size_t c = 0; c < columns; ++c) {
          ball(node)[c] += simd::unfused(point[c * Tree::block] * share);
        }
      }
    }
  });
  for (std::size_t node = leaves - 1; node-- > 0;) {
    for (std::size_t c = 0; c < columns; ++c) {
      ball(node)[c] = ball(2 * node + 1)[c] / 2 + ball(2 * node + 2)[c] / 2;
    }
  }
  const double work = values * static_cast<double>(tree.depth() + 1);
  job.for_each(tree.nodes.size(), job.threads_for(work / 4), [&](std::size_t node) {
    if constexpr (Ruler::centres_are_rows) {
      std::pair<double, std::size_t> best{infinity, tree.nodes[node].begin};
      each_key(Gauge<Norm::l2, false>(columns, {}), node,
               [&](const double* keys, std::size_t count, std::size_t first) {
                 for (std::size_t i = 0; i < count; ++i)
                   best = std::min(best, {keys[i], first + i});
               });
      tree.read(best.second, ball(node));
    }
    Interval extent;
    each_key(ruler, node, [&](const double* keys, std::size_t count, std::size_t /*first*/) {
      extent.cover(extent_of(keys, count));
    });
    ball(node)[columns] = Ruler::length_of(extent.high);
  });
}

}  // namespace nearmost::detail
