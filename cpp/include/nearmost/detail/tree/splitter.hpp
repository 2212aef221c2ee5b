// Splits the nodes of a tree that is being built, each at the median of its widest column.
//
// select() finds the median, with std::nth_element as its last step. Unlike std::nth_element it
// moves no point: partition() does that afterwards, and stably, so equal values stay in row order
// and the tree is the same for any number of threads.
#pragma once

#include <mutex>

#include "nearmost/detail/core/parallel.hpp"
#include "nearmost/detail/tree/partition.hpp"
#include "nearmost/detail/tree/tree.hpp"

namespace nearmost::detail {

/// To split a node is to move its points from one table to the same positions of another, and to
/// fill in its children's records and bounding boxes. The node's own must be filled in already.
class Splitter {
 public:
  /// One thread's memory for splitting nodes of up to `rows` points.
  struct Scratch {
    Scratch(std::size_t rows, Job& job)
        : values(2 * (rows + simd_padding)), marks(rows / simd::lanes<double> + 1), pacer(job) {}

    Buffer<double> values;
    Buffer<std::uint8_t> marks;
    Pacer pacer;
  };

  Splitter(Tree& tree, Job& job) : tree_(tree), columns_(tree.columns), job_(job) {}

  void clear_box(std::size_t node) {
    for (std::size_t c = 0; c < columns_; ++c) set_side(node, c, {});
  }

  /// Any number of threads may widen one box at once.
  void widen_box(std::size_t node, std::vector<Interval>& box) {
    const std::scoped_lock lock(mutex_);
    for (std::size_t c = 0; c < columns_; ++c) {
      box[c].cover(tree_.side(node, c));
      set_side(node, c, box[c]);
    }
  }

  /// Writes the record of a node whose box is known.
  void add_node(std::size_t node, Range range) {
    double widest = 0;
    std::size_t chosen = 0;
    for (std::size_t c = 0; c < columns_; ++c) {
      const auto [low, high] = tree_.side(node, c);
      chosen = high - low > widest ? c : chosen;
      widest = std::max(widest, high - low);
    }
    tree_.nodes[node] = {0, static_cast<Id>(range.begin), static_cast<Id>(range.end),
                         static_cast<std::uint32_t>(chosen), widest == 0 ? 1U : 0U};
  }

  /// Splits a node and everything below it on one thread. The tables swap roles at each level, and
  /// the order is depth first, so a subtree stays in the cache once it fits there.
  void split_subtree(std::size_t node, Columns& from, Columns& to, Scratch& scratch) {
    if (tree_.is_leaf(node)) return;
    const Range range = tree_.nodes[node].range();
    const std::size_t column = tree_.nodes[node].column;
    const std::size_t half = range.size() / 2;
    const double* values = from.column(column, range.begin);
    const double median =
        select(values, range.size(), half, tree_.side(node, column), scratch.values.data());
    const std::size_t below = mark_left(values, range.size(), median, 0, scratch.marks.data());
    if (below < half) mark_left(values, range.size(), median, half - below, scratch.marks.data());
    const Move move{range, {range.begin, range.begin + half}, {range.begin + half, range.end}};
    partition(from, to, columns_, move, scratch.marks.data(), scratch.pacer,
              [&](std::size_t c, Interval left, Interval right) {
                set_side(2 * node + 1, c, left);
                set_side(2 * node + 2, c, right);
              });
    add_children(node);
    split_subtree(2 * node + 1, to, from, scratch);
    split_subtree(2 * node + 2, to, from, scratch);
  }

  /// Splits the `count` nodes of one level, each in `pieces` that the threads share.
  void split_level(std::size_t count, std::size_t pieces, std::size_t team, Columns& from,
                   Columns& to) {
    std::vector<Piece> all(count * pieces);
    job_.for_each(all.size(), team, [&](std::size_t i) {
      const std::size_t node = count - 1 + i / pieces;
      const Range range = tree_.nodes[node].range();
      const std::size_t column = tree_.nodes[node].column;
      all[i].move.from = range.part(i % pieces, pieces);
      all[i].bracket = bracket(from.column(column, range.begin), range.size(), range.size() / 2,
                               tree_.side(node, column));
      collect(all[i], column, from, to);
    });
    job_.for_each(count, team, [&](std::size_t i) {
      plan_moves(count - 1 + i, std::span(all).subspan(i * pieces, pieces), from, to);
    });
    job_.for_each(all.size(), team,
                  [&](std::size_t i) { make_move(count - 1 + i / pieces, all[i], from, to); });
    job_.for_each(count, team, [&](std::size_t i) { add_children(count - 1 + i); });
  }

 private:
  /// Consecutive points of a node, for one task. `bracket` is an interval that probably holds the
  /// median, and later the median alone. `counts` are of the piece's values below and inside it.
  struct Piece {
    Move move;
    Interval bracket;
    IntervalCounts counts;
  };

  /// Copies the values inside the bracket to the piece's positions in `to`, which are still unused.
  static void collect(Piece& piece, std::size_t column, Columns& from, Columns& to) {
    const Range range = piece.move.from;
    piece.counts =
        count_in_interval<true>(from.column(column, range.begin), range.size(), piece.bracket,
                                to.column(column, range.begin), to.column(column, range.end));
  }

  /// Selects the median among the collected values, and works out where each piece's points go.
  void plan_moves(std::size_t node, std::span<Piece> pieces, Columns& from, Columns& to) {
    const Range range = tree_.nodes[node].range();
    const std::size_t column = tree_.nodes[node].column;
    const std::size_t half = range.size() / 2;
    const auto total = [&](std::size_t IntervalCounts::* count) {
      std::size_t sum = 0;
      for (const Piece& piece : pieces) sum += piece.counts.*count;
      return sum;
    };
    const std::size_t below = total(&IntervalCounts::below);
    const std::size_t inside = total(&IntervalCounts::inside);
    const Interval tried = pieces[0].bracket;
    if (half < below || half >= below + inside) {  // about one bracket in a hundred misses
      for (Piece& piece : pieces) {
        job_.checkpoint();
        piece.bracket = tree_.side(node, column);
        collect(piece, column, from, to);
      }
      return plan_moves(node, pieces, from, to);
    }
    if (tried.low < tried.high) {
      Buffer<double> values(3 * (inside + simd_padding));
      double* end = values.data();
      for (const Piece& piece : pieces)
        end = std::copy_n(to.column(column, piece.move.from.begin), piece.counts.inside, end);
      const double median = select(values.data(), inside, half - below, tried, end + simd_padding);
      const double* next = values.data();
      for (Piece& piece : pieces) {
        piece.bracket = {median, median};
        const IntervalCounts found = count_in_interval(next, piece.counts.inside, piece.bracket);
        next += piece.counts.inside;
        piece.counts = {piece.counts.below + found.below, found.inside};
      }
    }
    // The first values that equal the median go left, until the left child is full.
    std::size_t ties = half - total(&IntervalCounts::below);
    std::size_t left = range.begin;
    std::size_t right = range.begin + half;
    for (auto& [move, median, counts] : pieces) {
      counts.inside = std::min(counts.inside, ties);
      ties -= counts.inside;
      move.left = {left, left + counts.below + counts.inside};
      move.right = {right, right + move.from.size() - move.left.size()};
      left = move.left.end;
      right = move.right.end;
    }
    clear_box(2 * node + 1);
    clear_box(2 * node + 2);
  }

  void make_move(std::size_t node, const Piece& piece, Columns& from, Columns& to) {
    const Range range = piece.move.from;
    Buffer<std::uint8_t> marks(range.size() / simd::lanes<double> + 1);
    mark_left(from.column(tree_.nodes[node].column, range.begin), range.size(), piece.bracket.low,
              piece.counts.inside, marks.data());
    std::vector<Interval> left_box(columns_);
    std::vector<Interval> right_box(columns_);
    Pacer pacer(job_);
    partition(from, to, columns_, piece.move, marks.data(), pacer,
              [&](std::size_t c, Interval left, Interval right) {
                left_box[c] = left;
                right_box[c] = right;
              });
    widen_box(2 * node + 1, left_box);
    widen_box(2 * node + 2, right_box);
  }

  void set_side(std::size_t node, std::size_t column, Interval side) {
    double* low = &tree_.boxes.wide[tree_.box_offset(node, column)];
    // Adding 0 turns -0 into +0, since the zero that a minimum keeps depends on the order.
    low[0] = side.low + 0.0;
    low[Tree::block_size] = side.high + 0.0;
  }

  /// Puts the split value midway between the children, whose boxes are known.
  void add_children(std::size_t node) {
    Node& parent = tree_.nodes[node];
    const double below = tree_.side(2 * node + 1, parent.column).high;
    const double above = tree_.side(2 * node + 2, parent.column).low;
    parent.split_value = std::min(above, std::max(below, below / 2 + above / 2));
    const std::size_t middle = parent.begin + parent.range().size() / 2;
    add_node(2 * node + 1, {parent.begin, middle});
    add_node(2 * node + 2, {middle, parent.end});
  }

  Tree& tree_;
  std::size_t columns_;
  Job& job_;
  std::mutex mutex_;
};

}  // namespace nearmost::detail
