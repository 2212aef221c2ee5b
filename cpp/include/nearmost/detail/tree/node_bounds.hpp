// What a traversal asks of a tree's boxes or balls. Every answer is a reduced distance.
#pragma once

#include "nearmost/detail/metric/metric_space.hpp"
#include "nearmost/detail/result/result_set.hpp"
#include "nearmost/detail/tree/tree.hpp"

namespace nearmost::detail {

/// A value for each of the eight nodes of a block (see Tree).
using BlockValues = std::array<simd::Doubles, Tree::block_size / simd::lanes<double>>;

/// Each call does the work of a whole block or leaf, so the virtual calls cost little, and one
/// traversal serves every kind of bound and every norm.
class NodeBounds : public Interface {
 public:
  explicit NodeBounds(const Tree& tree) : tree_(tree) {}

  const Tree& tree() const { return tree_; }

  /// The smallest and the largest possible distance from the point to a row of the node.
  Interval point_to_node(const double* point, std::size_t node) const {
    return region_to_node({point, point, 1, 0}, node);
  }

  /// The same from any point of a node in another tree with the same kind of bounds.
  Interval node_to_node(const Tree& other, std::size_t from, std::size_t node) const {
    if (other.boxes.empty()) {
      return region_to_node({other.ball(from), nullptr, 1, other.ball(from)[other.columns]}, node);
    }
    const double* lows = &other.boxes[other.box_offset(from)];
    return region_to_node({lows, lows + Tree::block_size, 2 * Tree::block_size, 0}, node);
  }

  /// Writes a lower bound on the distance to each node of the block whose bit is set in `wanted`.
  virtual void point_to_block(const double* point, std::size_t block, std::uint32_t wanted,
                              BlockValues& bounds) const = 0;

  /// A lower bound on the distance to the node's siblings in its block. The point must lie on the
  /// node's side of the three split planes above it, and the bound is the distance to the nearest.
  virtual double point_to_siblings(const double* point, std::size_t node) const = 0;

  /// Writes the distance to each position. `out` needs SIMD padding.
  virtual void distances(const double* point, Range positions, double* out) const = 0;

  /// Adds the positions that are within the threshold to an empty block.
  virtual void scan(const double* point, Range positions, double threshold,
                    CandidateBlock& candidates) const = 0;

 protected:
  /// A box whose columns lie `stride` apart, or a ball whose centre is `low`. A point is both.
  struct Region {
    const double* low;
    const double* high;
    std::size_t stride;
    double radius;
  };

  virtual Interval region_to_node(const Region& region, std::size_t node) const = 0;

  const Tree& tree_;
};

/// What sets a KD-tree apart from a ball tree. A program compiles only the kinds that it names.
struct TreeKind {
  /// Whether such a tree can rule rows out under the metric.
  bool (*suits)(const MetricTraits&);
  /// Computes the bounds of a tree that has just been built, with boxes.
  void (*fit)(Tree&, const MetricSpace&, Job&);
  /// The tree must outlive the result.
  std::unique_ptr<const NodeBounds> (*bounds)(const Tree&, const MetricSpace&);
};

}  // namespace nearmost::detail
