// What a traversal asks of a tree's bounds. Every answer is in keys (see BoundConverter).
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "nearmost/detail/metric/metric_space.hpp"
#include "nearmost/detail/result/result_set.hpp"
#include "nearmost/detail/tree/tree.hpp"

namespace nearmost::detail {

/// A key for each node of a block.
using BlockKeys = std::array<simd::Doubles, Tree::block_size / simd::lanes<double>>;

/// Each call does a block's or a leaf's worth of work, so that one walk serves every bound and norm
/// about as fast as a copy inlined for each would.
class NodeBounds {
 public:
  explicit NodeBounds(const Tree& tree) : tree_(tree) {}
  NodeBounds(const NodeBounds&) = delete;
  NodeBounds& operator=(const NodeBounds&) = delete;
  virtual ~NodeBounds() = default;

  const Tree& tree() const { return tree_; }

  /// Covers the keys from the point to the node's rows.
  virtual Interval around(const double* point, std::size_t node) const = 0;
  /// The same from any point of `their` node, in a tree with the same kind of bound.
  virtual Interval between(const Tree& other, std::size_t their, std::size_t node) const = 0;
  /// At most the key from the point to any row of each `wanted` node in the block.
  virtual void near_block(const double* point, std::size_t block, std::uint32_t wanted,
                          BlockKeys& keys) const = 0;
  /// At most the key from the point to any row on the other side of the node's cut.
  virtual double beyond_cut(const double* point, std::size_t node) const = 0;
  /// The least of those for the three cuts above this entry of a block, which lead the point to it.
  virtual double beyond_cuts(const double* point, std::size_t entry) const = 0;
  /// Writes the key from the point to each position. May write an overhang past them.
  virtual void keys(const double* point, Range positions, double* out) const = 0;
  /// Writes only the keys that pass the cutoff, with their positions, and counts them.
  virtual std::size_t keep(const double* point, Range positions, double threshold,
                           ResultSet::Tail out) const = 0;

 protected:
  const Tree& tree_;
};

}  // namespace nearmost::detail
