// Builds a tree with tight boxes by splitting each node's widest column at its median.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <numeric>
#include <utility>
#include <vector>

#include "nearmost/search/space.hpp"
#include "nearmost/tree/partition.hpp"
#include "nearmost/tree/tree.hpp"

namespace nearmost::detail {

/// Points go back and forth between two tables, a level at a time, until the subtrees fit the
/// cache. Each of those is then one task. Every move is stable, so equal values stay in row order,
/// and the tree is the same for any number of threads.
class TreeBuilder {
 public:
  /// The tree numbers the chosen `rows` from 0.
  static Tree build(const Space& space, const Rows& data, Range rows, Role role,
                    std::size_t leaf_size, Job& job) {
    const std::size_t columns = space.point_columns();
    const std::size_t nodes = (std::size_t{2} << Tree::depth_for(rows.size(), leaf_size)) - 1;
    require_memory(static_cast<double>(rows.size() * (16 * columns + 10) +
                                       nodes * (16 * columns + sizeof(Node))),
                   "building the tree", "use the brute algorithm, or fewer rows");
    TreeBuilder builder({columns, leaf_size, Buffer<Node>(nodes)}, rows.size(), job);
    builder.load(space, data, rows.begin, role);
    builder.split_all();
    return std::move(builder.tree_);
  }

 private:
  /// One thread's room for splitting nodes of up to `rows` points.
  struct Scratch {
    explicit Scratch(std::size_t rows)
        : values(2 * (rows + overhang)), marks(rows / simd::lanes + 1) {}

    Buffer<double> values;
    Buffer<std::uint8_t> marks;
  };

  TreeBuilder(Tree tree, std::size_t rows, Job& job)
      : tree_(std::move(tree)),
        rows_(rows),
        columns_(tree_.columns),
        job_(job),
        team_(
            job.threads_for(static_cast<double>(rows * (columns_ + 1) * (tree_.depth() + 4)) / 2)),
        front_(rows, columns_),
        back_(rows, columns_) {
    tree_.boxes = Buffer<double>(Tree::box_values(tree_.nodes.size(), columns_));
    std::fill_n(tree_.boxes.data(), Tree::box_values(1, columns_), 0.0);
    tree_.nodes[0] = {0, 0, static_cast<Id>(rows), 0, 0};
  }

  void set_side(std::size_t node, std::size_t column, Interval side) {
    double* low = &tree_.boxes[tree_.box_offset(node, column)];
    low[0] = side.low + 0.0;  // which of two zeros a minimum keeps depends on the order
    low[Tree::block] = side.high + 0.0;
  }

  void widen_side(std::size_t node, std::size_t column, Interval side) {
    const std::scoped_lock lock(mutex_);
    side.cover(tree_.side(node, column));
    set_side(node, column, side);
  }

  void load(const Space& space, const Rows& data, std::size_t first_row, Role role) {
    for (std::size_t c = 0; c < columns_; ++c) set_side(0, c, {});
    const std::size_t chunk = std::min(rows_, std::max<std::size_t>(2048 / columns_, 16));
    // Pieces of a huge page or more keep threads from waiting for each other's page faults.
    const std::size_t pieces = round_up(1 + rows_ * columns_ / (1U << 20U), team_);
    job_.for_each(pieces, team_, [&](std::size_t piece) {
      const Range part = Range{0, rows_}.part(piece, pieces);
      Buffer<double> rows(chunk * (space.width() + columns_));
      std::vector<Interval> box(columns_);
      for (std::size_t first = part.begin; first < part.end; first += chunk) {
        job_.checkpoint();
        const std::size_t count = std::min(chunk, part.end - first);
        space.load(data, first_row + first, count, role, rows.data());
        const double* points = space.embed(rows.data(), count, role, &rows[chunk * space.width()]);
        for (std::size_t c = 0, stride = columns_; c < stride; ++c) {
          double* column = front_.column(c, first);
          for (std::size_t i = 0; i < count; ++i) column[i] = points[i * stride + c];
          box[c].cover(extent_of(column, count));
        }
        std::iota(front_.row(first), front_.row(first + count), static_cast<Id>(first));
      }
      for (std::size_t c = 0; c < columns_; ++c) widen_side(0, c, box[c]);
    });
    choose_column(0);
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
    tree_.nodes[node].uniform = widest == 0 ? 1 : 0;
  }

  /// Records a split whose children have their boxes.
  void finish_split(std::size_t node) {
    Node& parent = tree_.nodes[node];
    const std::size_t left = 2 * node + 1;
    const Id middle = parent.begin + (parent.end - parent.begin) / 2;
    const double below = tree_.side(left, parent.column).high;
    const double above = tree_.side(left + 1, parent.column).low;
    parent.cut = std::min(above, std::max(below, below / 2 + above / 2));
    tree_.nodes[left] = {0, parent.begin, middle, 0, 0};
    tree_.nodes[left + 1] = {0, middle, parent.end, 0, 0};
    choose_column(left);
    choose_column(left + 1);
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

  /// The same as split() from the front to the back, with the team sharing `pieces` of one node.
  void split_together(std::size_t node, std::size_t pieces) {
    const Range range = tree_.nodes[node].range();
    const std::size_t column = tree_.nodes[node].column;
    const double median = median_together(node, pieces);
    std::vector<Tally> tallies(pieces);
    job_.for_each(pieces, team_, [&](std::size_t piece) {
      const Range part = range.part(piece, pieces);
      tallies[piece] = tally(front_.column(column, part.begin), part.size(), {median, median});
    });
    std::size_t ties = range.size() / 2;
    for (const Tally& found : tallies) ties -= found.below;
    std::vector<Move> moves;
    Move last{{}, {0, range.begin}, {0, range.begin + range.size() / 2}};
    for (Tally& found : tallies) {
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
      Buffer<std::uint8_t> marks(part.size() / simd::lanes + 1);
      mark_left(front_.column(column, part.begin), part.size(), median, tallies[piece].inside,
                marks.data());
      partition(front_, back_, columns_, moves[piece], marks.data(),
                [&](std::size_t c, Interval left, Interval right) {
                  widen_side(2 * node + 1, c, left);
                  widen_side(2 * node + 2, c, right);
                });
    });
    finish_split(node);
  }

  /// The team narrows the keys down to one thread's share, and that thread selects among them.
  double median_together(std::size_t node, std::size_t pieces) {
    const Range range = tree_.nodes[node].range();
    const std::size_t column = tree_.nodes[node].column;
    const double* keys = front_.column(column, range.begin);
    Range left{0, range.size()};
    std::size_t rank = range.size() / 2;
    Interval extent = tree_.side(node, column);
    Buffer<double> narrowed;
    while (left.size() > range.size() / team_ && extent.low < extent.high) {
      const Interval tried = bracket(keys, left.size(), rank, extent);
      std::vector<Tally> before(pieces + 1);
      job_.for_each(pieces, team_, [&](std::size_t piece) {
        const Range part = left.part(piece, pieces);
        before[piece + 1] = tally(keys + part.begin, part.size(), tried);
      });
      std::partial_sum(before.begin(), before.end(), before.begin(), [](Tally a, Tally b) {
        return Tally{a.below + b.below, a.inside + b.inside};
      });
      const Tally all = before.back();
      if (rank < all.below || rank >= all.below + all.inside) break;
      if (tried.low == tried.high) return tried.low;
      if (2 * all.inside > left.size()) break;
      Buffer<double> kept(all.inside + overhang);
      job_.for_each(pieces, team_, [&](std::size_t piece) {
        const Range part = left.part(piece, pieces);
        tally<true>(keys + part.begin, part.size(), tried, kept.data() + before[piece].inside,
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

  /// Splits the nodes at `level`, from the front table to the back one.
  void split_level(std::size_t level) {
    const std::size_t count = std::size_t{1} << level;
    const std::size_t rows = divide_up(rows_, count);
    // A task of more values than this would be slow to cancel.
    const std::size_t pieces = round_up(1 + rows * columns_ / (1U << 23U), team_);
    if (pieces > team_ || (count < team_ && rows * columns_ > team_ << 13U)) {
      for (std::size_t i = 0; i < count; ++i) split_together(count - 1 + i, pieces);
    } else {
      job_.share(count, team_, [&](Job::Tasks& tasks) {
        Scratch scratch(rows);
        for (std::size_t i = 0; tasks.take(i);) split(count - 1 + i, front_, back_, scratch);
      });
    }
    std::swap(front_, back_);
  }

  void split_all() {
    constexpr std::size_t cached_values = 1U << 15U;
    std::size_t level = 0;
    for (; level < tree_.depth() &&
           ((rows_ >> level) * (columns_ + 1) > cached_values || (1U << level) < team_);
         ++level) {
      split_level(level);
    }
    // The back table is free now, and becomes the tree's storage.
    const std::size_t values = round_up(rows_, Tree::block) * columns_;
    tree_.points = {back_.values.owner(), back_.values.data(), values};
    tree_.order = {back_.rows.owner(), back_.rows.data(), rows_};
    std::fill_n(tree_.points.end() - Tree::block * columns_, Tree::block * columns_, 0.0);
    const std::size_t count = std::size_t{1} << level;
    job_.share(count, team_, [&](Job::Tasks& tasks) {
      const std::size_t rows = level < tree_.depth() ? divide_up(rows_, count) : 0;
      Scratch scratch(rows);
      Columns tables[2] = {{rows, columns_}, {rows, columns_}};
      for (std::size_t i = 0; tasks.take(i);) {
        const Range range = tree_.nodes[count - 1 + i].range();
        tables[0].origin = tables[1].origin = range.begin;
        Columns* from = &front_;
        for (std::size_t down = 0; level + down < tree_.depth(); ++down) {
          const std::size_t first = ((count + i) << down) - 1;
          for (std::size_t node = first; node < first + (std::size_t{1} << down); ++node) {
            split(node, *from, tables[down % 2], scratch);
          }
          from = &tables[down % 2];
        }
        store(*from, range);
      }
    });
  }

  void store(Columns& from, Range range) {
    std::copy_n(from.row(range.begin), range.size(), &tree_.order[range.begin]);
    for (std::size_t at = range.begin; at < range.end;) {
      const std::size_t count = std::min(range.end - at, Tree::block - at % Tree::block);
      double* to = &tree_.points[Tree::offset(at, columns_)];
      for (std::size_t c = 0; c < columns_; ++c, to += Tree::block) {
        if (count == Tree::block) {
          std::memcpy(to, from.column(c, at), Tree::block * sizeof(double));
        } else {
          std::copy_n(from.column(c, at), count, to);
        }
      }
      at += count;
    }
  }

  Tree tree_;
  std::size_t rows_;
  std::size_t columns_;
  Job& job_;
  std::size_t team_;
  Columns front_;
  Columns back_;
  std::mutex mutex_;
};

}  // namespace nearmost::detail
