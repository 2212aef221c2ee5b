// What a traversal asks of a tree's boxes or balls. Every answer is a reduced distance.
#pragma once

#include "nearmost/detail/metric/metric_space.hpp"
#include "nearmost/detail/result/result_set.hpp"
#include "nearmost/detail/simd/keys.hpp"
#include "nearmost/detail/tree/tree.hpp"

namespace nearmost::detail {

/// Consecutive positions that lie within eight blocks, and their distances from a point. A
/// position's *place* counts from the start of the first block.
struct LeafRun {  // NOLINT(*-member-init)
  static constexpr std::size_t max_blocks = simd::key_places / Tree::block_size;

  /// Removes the first run, of at most `blocks` blocks, from some positions.
  explicit LeafRun(Range& positions, std::size_t blocks = max_blocks)  // NOLINT(*-member-init)
      : first(positions.begin / Tree::block_size * Tree::block_size),
        places{positions.begin - first,
               std::min(positions.end - first, blocks * Tree::block_size)} {
    positions.begin = first + places.end;
  }

  std::size_t blocks() const { return divide_up(places.end, Tree::block_size); }
  std::uint64_t all_places() const { return UINT64_MAX >> (64 - places.size()) << places.begin; }
  double distance_at(std::size_t place) const {
    return simd::load<double>(reinterpret_cast<const char*>(distances) + place * sizeof(double));
  }

  std::size_t first;  ///< the position at place 0
  Range places;
  simd::Octet distances[max_blocks];
};

/// Each call does the work of a whole block or leaf, so the virtual calls cost little, and one
/// traversal serves every kind of bound and every norm.
class NodeBounds : public Interface {
 public:
  explicit NodeBounds(const Tree& tree) : tree_(tree) {}

  const Tree& tree() const { return tree_; }

  /// The smallest and the largest possible distance from the point to a row of the node.
  Interval point_to_node(const double* point, std::size_t node) const {
    return region_to_node({point}, node);
  }

  /// The same from any point of a node in another tree with the same kind of bounds.
  Interval node_to_node(const Tree& other, std::size_t from, std::size_t node) const {
    if (!other.boxes.empty()) return region_to_node({.tree = &other, .node = from}, node);
    return region_to_node({other.ball(from), other.ball(from)[other.columns]}, node);
  }

  /// Writes a lower bound on the distance to each node of the block whose bit is set in `wanted`.
  virtual void point_to_block(const double* point, std::size_t block, std::uint32_t wanted,
                              simd::Octet& bounds) const = 0;

  /// A lower bound on the distance to the node's siblings in its block. The point must lie on the
  /// node's side of the three split planes above it, and the bound is the distance to the nearest.
  virtual double point_to_siblings(const double* point, std::size_t node) const = 0;

  /// Writes the distance to each position. `out` needs SIMD padding.
  virtual void distances(const double* point, Range positions, double* out) const = 0;

  /// Fills in the distances to the run's positions, and perhaps to others in their blocks. Returns
  /// a bit for each place whose position is in the run and within the threshold.
  virtual std::uint64_t scan(const double* point, double threshold, LeafRun& run) const = 0;

 protected:
  /// A ball, which may be a point, or else the box of a node in some tree.
  struct Region {
    const double* centre = nullptr;
    double radius = 0;
    const Tree* tree = nullptr;
    std::size_t node = 0;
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
