// What a traversal asks of a tree's bounds. Every answer is in keys (see Margin).
#pragma once

#include <cstddef>

#include "nearmost/data/selection.hpp"
#include "nearmost/tree/tree.hpp"

namespace nearmost::detail {

class Geometry {
 public:
  explicit Geometry(const Tree& tree) : tree_(tree) {}
  Geometry(const Geometry&) = delete;
  Geometry& operator=(const Geometry&) = delete;
  virtual ~Geometry() = default;

  const Tree& tree() const { return tree_; }

  /// At most, and at least, the key from the point to any row of the node.
  virtual double near(const double* point, std::size_t node) const = 0;
  virtual double far(const double* point, std::size_t node) const = 0;
  /// At most the key from the point to any row on the other side of the node's cut.
  virtual double beyond_cut(const double* point, std::size_t node) const = 0;
  /// near() for the node's left and right child.
  virtual simd::Pair near_children(const double* point, std::size_t node) const = 0;
  /// Covers the keys from any point of `their` node, in a tree with the same kind of bound, to any
  /// row of this tree's node.
  virtual Interval between(const Tree& other, std::size_t their, std::size_t node) const = 0;
  /// Writes the key from the point to each position. May write an overhang past them.
  virtual void keys(const double* point, Range positions, double* out) const = 0;

 protected:
  const Tree& tree_;
};

}  // namespace nearmost::detail
