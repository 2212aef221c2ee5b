// Builds a tree with tight boxes.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <numeric>
#include <utility>
#include <vector>

#include "nearmost/detail/tree/splitter.hpp"
#include "nearmost/detail/tree/tree.hpp"
#include "nearmost/detail/tree/tree_kind.hpp"

namespace nearmost::detail {

/// Points go back and forth between two tables, a level at a time, until the subtrees fit the
/// cache. Each of those is then one task. Every move is stable, so equal values stay in row order,
/// and the tree is the same for any number of threads.
class TreeBuilder {
 public:
  static std::size_t default_leaf_size(std::size_t columns) {
    return columns == 1 ? 16 : columns <= 3 ? 24 : columns <= 8 ? 40 : 64;
  }

  /// `leaf_size` may be 0 for the default. The tree numbers the chosen `rows` from 0.
  static Tree build(const TreeKind& kind, const MetricSpace& space, const Rows& data, Range rows,
                    Role role, std::size_t leaf_size, Job& job) {
    const std::size_t columns = space.point_columns();
    if (leaf_size == 0) leaf_size = default_leaf_size(columns);
    const std::size_t nodes = (std::size_t{2} << Tree::depth_for(rows.size(), leaf_size)) - 1;
    require_memory(static_cast<double>(rows.size() * (16 * columns + 10) +
                                       nodes * (16 * columns + sizeof(Node))),
                   "building the tree", "use the brute algorithm, or fewer rows");
    Tree tree = TreeBuilder({columns, leaf_size, Buffer<Node>(nodes)}, rows.size(), job)
                    .run(space, data, rows.begin, role);
    kind.fit(tree, space, job);
    return tree;
  }

 private:
  TreeBuilder(Tree tree, std::size_t rows, Job& job)
      : tree_(std::move(tree)),
        rows_(rows),
        columns_(tree_.columns),
        job_(job),
        team_(
            job.threads_for(static_cast<double>(rows * (columns_ + 1) * (tree_.depth() + 4)) / 2)),
        front_(rows, columns_),
        back_(rows, columns_),
        splitter_(tree_, job, team_) {
    tree_.boxes = Buffer<double>(Tree::box_values(tree_.nodes.size(), columns_));
    std::fill_n(tree_.boxes.data(), Tree::box_values(1, columns_), 0.0);
    tree_.nodes[0] = {0, 0, static_cast<Id>(rows), 0, 0};
  }

  Tree run(const MetricSpace& space, const Rows& data, std::size_t first_row, Role role) {
    load(space, data, first_row, role);
    split_all();
    return std::move(tree_);
  }

  void load(const MetricSpace& space, const Rows& data, std::size_t first_row, Role role) {
    for (std::size_t c = 0; c < columns_; ++c) splitter_.set_side(0, c, {});
    const std::size_t chunk = std::min(rows_, std::max<std::size_t>(2048 / columns_, 16));
    // Pieces of a huge page or more keep threads from waiting for each other's page faults.
    const std::size_t pieces = round_up(1 + rows_ * columns_ / (1U << 20U), team_);
    job_.for_each(pieces, team_, [&](std::size_t piece) {
      const Range part = Range{0, rows_}.part(piece, pieces);
      Buffer<double> rows(chunk * (space.prepared_columns() + columns_));
      std::vector<Interval> box(columns_);
      for (std::size_t first = part.begin; first < part.end; first += chunk) {
        job_.checkpoint();
        const std::size_t count = std::min(chunk, part.end - first);
        space.load(data, first_row + first, count, role, rows.data());
        const double* points =
            space.embed(rows.data(), count, role, &rows[chunk * space.prepared_columns()]);
        for (std::size_t c = 0, stride = columns_; c < stride; ++c) {
          double* column = front_.column(c, first);
          for (std::size_t i = 0; i < count; ++i) column[i] = points[i * stride + c];
          box[c].cover(min_max(column, count));
        }
        std::iota(front_.row(first), front_.row(first + count), static_cast<Id>(first));
      }
      for (std::size_t c = 0; c < columns_; ++c) splitter_.widen_side(0, c, box[c]);
    });
    splitter_.choose_column(0);
  }

  /// Splits the nodes at `level`, from the front table to the back one.
  void split_level(std::size_t level) {
    const std::size_t count = std::size_t{1} << level;
    const std::size_t rows = divide_up(rows_, count);
    // A task of more values than this would be slow to cancel.
    const std::size_t pieces = round_up(1 + rows * columns_ / (1U << 23U), team_);
    if (pieces > team_ || (count < team_ && rows * columns_ > team_ << 13U)) {
      for (std::size_t i = 0; i < count; ++i)
        splitter_.split_together(count - 1 + i, front_, back_, pieces);
    } else {
      job_.share(count, team_, [&](Job::Tasks& tasks) {
        Splitter::Scratch scratch(rows);
        for (std::size_t i = 0; tasks.take(i);)
          splitter_.split(count - 1 + i, front_, back_, scratch);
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
    const std::size_t values = round_up(rows_, Tree::block_size) * columns_;
    tree_.points = {back_.values.owner(), back_.values.data(), values};
    tree_.order = {back_.rows.owner(), back_.rows.data(), rows_};
    std::fill_n(tree_.points.end() - Tree::block_size * columns_, Tree::block_size * columns_, 0.0);
    const std::size_t count = std::size_t{1} << level;
    job_.share(count, team_, [&](Job::Tasks& tasks) {
      const std::size_t rows = level < tree_.depth() ? divide_up(rows_, count) : 0;
      Splitter::Scratch scratch(rows);
      Columns tables[2] = {{rows, columns_}, {rows, columns_}};
      for (std::size_t i = 0; tasks.take(i);) {
        const Range range = tree_.nodes[count - 1 + i].range();
        tables[0].origin = tables[1].origin = range.begin;
        Columns* from = &front_;
        for (std::size_t down = 0; level + down < tree_.depth(); ++down) {
          const std::size_t first = ((count + i) << down) - 1;
          for (std::size_t node = first; node < first + (std::size_t{1} << down); ++node) {
            splitter_.split(node, *from, tables[down % 2], scratch);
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
      const std::size_t count = std::min(range.end - at, Tree::block_size - at % Tree::block_size);
      double* to = &tree_.points[Tree::offset(at, columns_)];
      for (std::size_t c = 0; c < columns_; ++c, to += Tree::block_size) {
        if (count == Tree::block_size) {
          std::memcpy(to, from.column(c, at), Tree::block_size * sizeof(double));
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
  Splitter splitter_;
};

}  // namespace nearmost::detail
