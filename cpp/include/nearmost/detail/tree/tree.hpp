// A balanced binary tree of points, in flat arrays.
#pragma once

#include "nearmost/detail/core/buffer.hpp"
#include "nearmost/detail/core/rows.hpp"
#include "nearmost/detail/core/selection.hpp"

namespace nearmost::detail {

struct Node {
  double split_value;  ///< in `column`, no left point is above it and no right point below
  Id begin;            ///< the node holds the positions [begin, end)
  Id end;
  std::uint32_t column;
  std::uint32_t all_equal;  ///< 1 if its rows are all the same, and so in ascending order

  Range range() const { return {begin, end}; }
};

/// An array of float64 values, or of float32 ones if those hold the coordinates exactly.
struct Coordinates {
  Buffer<double> wide = {};
  Buffer<float> narrow = {};  ///< in place of `wide`, unless it is empty

  /// Calls use(values) with a pointer of the true type.
  template <class Use>
  auto typed(const Use& use) const {
    return narrow.empty() ? use(wide.data()) : use(narrow.data());
  }

  double operator[](std::size_t i) const { return narrow.empty() ? wide[i] : narrow[i]; }
  bool empty() const { return wide.empty() && narrow.empty(); }
  std::size_t bytes() const { return wide.bytes() + narrow.bytes(); }
};

/// Node i has the children 2i + 1, with half its points rounded down, and 2i + 2. All leaves lie
/// at one depth. Points are stored in the order of the leaves, and a point's place in that order
/// is its position. The layout is the same at every SIMD level.
struct Tree {
  /// Points are stored in blocks of this many, column by column.
  static constexpr std::size_t block_size = 8;

  std::size_t columns = 0;
  std::size_t leaf_size = 0;
  Buffer<Node> nodes = {};
  Buffer<Id> order = {};  ///< the row at each position
  Coordinates points = {};
  /// A KD-tree's bounding boxes, in blocks like the points, with a low and then a high for each
  /// column. Node i is entry i + 1, so that its eight great-grandchildren fill block i + 1 and
  /// can be tested together.
  Coordinates boxes = {};
  Buffer<double> balls = {};  ///< a ball tree's centres and radii

  static std::size_t depth_for(std::size_t rows, std::size_t leaf_size) {
    const std::size_t leaves = std::max<std::size_t>((rows - 1) / leaf_size, 1);
    return static_cast<std::size_t>(std::bit_width(leaves)) - 1;
  }

  std::size_t size() const { return order.size(); }
  std::size_t depth() const { return static_cast<std::size_t>(std::bit_width(nodes.size())) - 1; }
  std::size_t first_leaf() const { return nodes.size() / 2; }
  bool is_leaf(std::size_t node) const { return node >= first_leaf(); }

  /// Where a position's first coordinate lies in `points`; the others follow, `block_size` apart.
  static std::size_t offset(std::size_t position, std::size_t columns) {
    return position / block_size * block_size * columns + position % block_size;
  }

  template <class T>
  void read(std::size_t position, T* point) const {
    points.typed([&](const auto* all) {
      const auto* first = all + offset(position, columns);
      for (std::size_t c = 0; c < columns; ++c) point[c] = static_cast<T>(first[c * block_size]);
    });
  }

  /// Where a node's low in a column lies in `boxes`; its high is `block_size` further on.
  std::size_t box_offset(std::size_t node, std::size_t column = 0) const {
    return offset(node + 1, 2 * columns) + 2 * block_size * column;
  }

  static std::size_t box_values(std::size_t nodes, std::size_t columns) {
    return round_up(nodes + 1, block_size) * 2 * columns;
  }

  Interval side(std::size_t node, std::size_t column) const {
    const std::size_t low = box_offset(node, column);
    return {boxes[low], boxes[low + block_size]};
  }

  /// A node's centre, then its radius.
  double* ball(std::size_t node) { return &balls[node * (columns + 1)]; }
  const double* ball(std::size_t node) const { return &balls[node * (columns + 1)]; }

  /// The child on the point's side of the split plane. A point on the plane goes left, where equal
  /// values have their lower rows.
  std::size_t child_for(std::size_t node, const double* point) const {
    return 2 * node + (point[nodes[node].column] > nodes[node].split_value ? 2 : 1);
  }

  /// The leaf that holds a position. Quickest if `likely` is that leaf.
  std::size_t leaf_of(std::size_t position, std::size_t likely) const {
    if (is_leaf(likely) && position >= nodes[likely].begin && position < nodes[likely].end)
      return likely;
    std::size_t node = 0;
    while (!is_leaf(node)) node = 2 * node + (position < nodes[2 * node + 1].end ? 1 : 2);
    return node;
  }

  /// Starts fetching the row numbers of a leaf, whose cache misses then overlap its scan.
  void prefetch_rows(Range positions) const {
    simd::unrolled<3>([&](std::size_t half) {
      simd::prefetch(&order[positions.begin + half * (positions.size() - 1) / 2]);
    });
  }

  std::size_t bytes() const {
    return nodes.bytes() + order.bytes() + points.bytes() + boxes.bytes() + balls.bytes();
  }
};

}  // namespace nearmost::detail
