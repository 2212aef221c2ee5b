// Splits one node of a tree that is being built: its widest column, at the median.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <numeric>
#include <vector>

#include "nearmost/detail/core/parallel.hpp"
#include "nearmost/detail/tree/partition.hpp"
#include "nearmost/detail/tree/tree.hpp"

namespace nearmost::detail {

/// Moves the node's points from one table to another, and fills in its children's records and
/// boxes. Threads may split different nodes at once.
class Splitter {
 public:
  /// One thread's room for splitting nodes of up to `rows` points.
  struct Scratch {
    explicit Scratch(std::size_t rows)
        : values(2 * (rows + simd_padding)), marks(rows / simd::lanes<double> + 1) {}

    Buffer<double> values;
    Buffer<std::uint8_t> marks;
  };

  Splitter(Tree& tree, Job& job, std::size_t team)
      : tree_(tree), columns_(tree.columns), job_(job), team_(team) {}

  void set_side(std::size_t node, std::size_t column, Interval side) {
    double* low = &tree_.boxes[tree_.box_offset(node, column)];
    low[0] = side.low + 0.0;  // which of two zeros a minimum keeps depends on the order
    low[Tree::block_size] = side.high + 0.0;
  }

  void widen_side(std::size_t node, std::size_t column, Interval side) {
    const std::scoped_lock lock(mutex_);
    side.cover(tree_.side(node, column));
    set_side(node, column, side);
  }

  void choose_column(std::size_t node) {
    double widest = 0;
    std::size_t chosen = 0;
    for (std::size_t c = 0; c < columns_; ++c) {
      const auto [low, high] = tree_.side(node, c);
      chosen = high - low > widest ? c : chosen;
      widest = std::max(widest, high - low);
    }
    tree_.nodes[node].column = static_cast<std::uint32_t>(chosen);
    tree_.nodes[node].all_equal = widest == 0 ? 1 : 0;
  }

  void split(std::size_t node, Columns& from, Columns& to, Scratch& scratch) {
    const Range range = tree_.nodes[node].range();
    const std::size_t column = tree_.nodes[node].column;
    const std::size_t half = range.size() / 2;
    const double* keys = from.column(column, range.begin);
    const double median =
        select(keys, range.size(), half, tree_.side(node, column), scratch.values.data());
    const std::size_t below = mark_left(keys, range.size(), median, 0, scratch.marks.data());
    if (below < half) mark_left(keys, range.size(), median, half - below, scratch.marks.data());
    const Move move{range, {range.begin, range.begin + half}, {range.begin + half, range.end}};
    partition(from, to, columns_, move, scratch.marks.data(),
              [&](std::size_t c, Interval left, Interval right) {
                set_side(2 * node + 1, c, left);
                set_side(2 * node + 2, c, right);
              });
    finish_split(node);
  }

  /// The same, with a team of threads sharing `pieces` of the one node.
  void split_together(std::size_t node, Columns& from, Columns& to, std::size_t pieces) {
    const Range range = tree_.nodes[node].range();
    const std::size_t column = tree_.nodes[node].column;
    const double median = median_together(node, from, pieces);
    std::vector<IntervalCounts> tallies(pieces);
    job_.for_each(pieces, team_, [&](std::size_t piece) {
      const Range part = range.part(piece, pieces);
      tallies[piece] =
          count_in_interval(from.column(column, part.begin), part.size(), {median, median});
    });
    std::size_t ties = range.size() / 2;
    for (const IntervalCounts& found : tallies) ties -= found.below;
    std::vector<Move> moves;
    Move last{{}, {0, range.begin}, {0, range.begin + range.size() / 2}};
    for (IntervalCounts& found : tallies) {
      found.inside = std::min(found.inside, ties);
      ties -= found.inside;
      const Range part = range.part(moves.size(), pieces);
      const std::size_t lefts = found.below + found.inside;
      last = moves.emplace_back(Move{part,
                                     {last.left.end, last.left.end + lefts},
                                     {last.right.end, last.right.end + part.size() - lefts}});
    }
    for (std::size_t c = 0; c < 2 * columns_; ++c) set_side(2 * node + 1 + c % 2, c / 2, {});
    job_.for_each(pieces, team_, [&](std::size_t piece) {
      const Range part = moves[piece].from;
      Buffer<std::uint8_t> marks(part.size() / simd::lanes<double> + 1);
      mark_left(from.column(column, part.begin), part.size(), median, tallies[piece].inside,
                marks.data());
      partition(from, to, columns_, moves[piece], marks.data(),
                [&](std::size_t c, Interval left, Interval right) {
                  widen_side(2 * node + 1, c, left);
                  widen_side(2 * node + 2, c, right);
                });
    });
    finish_split(node);
  }

 private:
  /// Records a split whose children have their boxes.
  void finish_split(std::size_t node) {
    Node& parent = tree_.nodes[node];
    const std::size_t left = 2 * node + 1;
    const Id middle = parent.begin + (parent.end - parent.begin) / 2;
    const double below = tree_.side(left, parent.column).high;
    const double above = tree_.side(left + 1, parent.column).low;
    parent.split_value = std::min(above, std::max(below, below / 2 + above / 2));
    tree_.nodes[left] = {0, parent.begin, middle, 0, 0};
    tree_.nodes[left + 1] = {0, middle, parent.end, 0, 0};
    choose_column(left);
    choose_column(left + 1);
  }

  /// The team narrows the keys down to one thread's share, and that thread selects among them.
  double median_together(std::size_t node, Columns& from, std::size_t pieces) {
    const Range range = tree_.nodes[node].range();
    const std::size_t column = tree_.nodes[node].column;
    const double* keys = from.column(column, range.begin);
    Range left{0, range.size()};
    std::size_t rank = range.size() / 2;
    Interval extent = tree_.side(node, column);
    Buffer<double> narrowed;
    while (left.size() > range.size() / team_ && extent.low < extent.high) {
      const Interval tried = bracket(keys, left.size(), rank, extent);
      std::vector<IntervalCounts> before(pieces + 1);
      job_.for_each(pieces, team_, [&](std::size_t piece) {
        const Range part = left.part(piece, pieces);
        before[piece + 1] = count_in_interval(keys + part.begin, part.size(), tried);
      });
      std::partial_sum(before.begin(), before.end(), before.begin(),
                       [](IntervalCounts a, IntervalCounts b) {
                         return IntervalCounts{a.below + b.below, a.inside + b.inside};
                       });
      const IntervalCounts all = before.back();
      if (rank < all.below || rank >= all.below + all.inside) break;
      if (tried.low == tried.high) return tried.low;
      if (2 * all.inside > left.size()) break;
      Buffer<double> kept(all.inside + simd_padding);
      job_.for_each(pieces, team_, [&](std::size_t piece) {
        const Range part = left.part(piece, pieces);
        count_in_interval<true>(keys + part.begin, part.size(), tried,
                                kept.data() + before[piece].inside,
                                kept.data() + before[piece + 1].inside);
      });
      narrowed = kept;
      keys = narrowed.data();
      left = {0, all.inside};
      rank -= all.below;
      extent = tried;
    }
    return select(keys, left.size(), rank, extent, Scratch(left.size()).values.data());
  }

  Tree& tree_;
  std::size_t columns_;
  Job& job_;
  std::size_t team_;
  std::mutex mutex_;
};

}  // namespace nearmost::detail
