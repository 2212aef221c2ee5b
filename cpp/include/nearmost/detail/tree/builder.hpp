// Builds a balanced tree in which each node has the tight bounding box of its points.
#pragma once

#include "nearmost/detail/tree/node_bounds.hpp"
#include "nearmost/detail/tree/splitter.hpp"
#include "nearmost/detail/tree/tree.hpp"

namespace nearmost::detail {

/// Loads the points into a column-major table, splits the nodes back and forth between that and a
/// second table, and stores the result in the tree's layout. Between those steps, `front_` holds
/// the points and `back_` is free.
class TreeBuilder {
 public:
  /// `leaf_size` may be 0 for the default. The tree numbers the chosen `rows` from 0.
  static Tree build(const TreeKind& kind, const MetricSpace& space, const Rows& data, Range rows,
                    Role role, std::size_t leaf_size, Job& job) {
    const std::size_t columns = space.point_columns();
    if (leaf_size == 0) leaf_size = cost::default_leaf_size(columns);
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
        team_(job.threads_for(cost::tree_build(rows, columns_, 1))),
        front_(rows, columns_),
        back_(rows, columns_),
        splitter_(tree_, job) {
    tree_.boxes.wide = Buffer<double>(Tree::box_values(tree_.nodes.size(), columns_));
    std::fill_n(tree_.boxes.wide.data(), Tree::box_values(1, columns_), 0.0);  // entry 0 is no node
  }

  Tree run(const MetricSpace& space, const Rows& data, std::size_t first_row, Role role) {
    load(space, data, first_row, role);
    split();
    if (space.is_plain() && data.element != Element::float64) {
      store(tree_.points.narrow = Buffer<float>(round_up(rows_, Tree::block_size) * columns_));
      narrow_boxes();
    } else {
      store(tree_.points.wide = {back_.values.owner(), back_.values.data(),
                                 round_up(rows_, Tree::block_size) * columns_});
    }
    return std::move(tree_);
  }

  void load(const MetricSpace& space, const Rows& data, std::size_t first_row, Role role) {
    splitter_.clear_box(0);
    const std::size_t chunk = std::min(rows_, std::max(2048 / columns_, Tree::block_size));
    // Pieces of a huge page or more keep threads from waiting for each other's page faults.
    const std::size_t pieces = round_up(1 + std::min(rows_ * columns_ >> 20U, rows_ / 64), team_);
    job_.for_each(pieces, team_, [&](std::size_t piece) {
      const Range part = Range{0, rows_}.part(piece, pieces);
      Buffer<double> rows(chunk * (space.prepared_columns() + columns_));
      std::vector<Interval> box(columns_);
      Pacer pacer(job_);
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
          pacer.add(count);
        }
        std::iota(&front_.rows[first], &front_.rows[first + count], static_cast<Id>(first));
      }
      splitter_.widen_box(0, box);
    });
    splitter_.add_node(0, {0, rows_});
  }

  /// All threads split each of the top levels together, and then each takes whole subtrees. The
  /// switch comes when there are enough subtrees to keep the threads busy, and one column of a
  /// subtree can be moved between two checks for cancellation.
  void split() {
    constexpr std::size_t max_task_rows = 1U << 22U;
    std::size_t count = 1;
    for (; !tree_.is_leaf(count - 1); count *= 2) {
      const std::size_t rows = rows_ / count;
      const bool is_even = count % team_ == 0 || count > 8 * team_ ||
                           (count > team_ && rows * columns_ <= cost::cached_values);
      if (is_even && rows <= max_task_rows) break;
      const std::size_t tasks = round_up(1 + rows_ / max_task_rows, team_);
      splitter_.split_level(count, divide_up(tasks, count), team_, front_, back_);
      std::swap(front_, back_);
    }
    job_.share(count, team_, [&](Job::Tasks& tasks) {
      Splitter::Scratch scratch(tree_.is_leaf(count - 1) ? 0 : divide_up(rows_, count), job_);
      for (std::size_t i = 0; tasks.take(i);)
        splitter_.split_subtree(count - 1 + i, front_, back_, scratch);
    });
    for (; !tree_.is_leaf(count - 1); count *= 2) std::swap(front_, back_);
  }

  /// Writes the points in the tree's blocked layout.
  template <class T>
  void store(Buffer<T>& points) {
    constexpr std::size_t size = Tree::block_size;
    const std::size_t blocks = divide_up(rows_, size);
    tree_.order = {front_.rows.owner(), front_.rows.data(), rows_};
    for (std::size_t c = 0; c < columns_; ++c)
      std::fill(front_.column(c, rows_), front_.column(c, blocks * size), 0.0);
    job_.for_ranges(blocks, cost::copy_row(size * columns_), [&](Range part) {
      T* to = &points[part.begin * size * columns_];
      for (std::size_t block = part.begin; block < part.end; ++block) {
        for (std::size_t c = 0; c < columns_; ++c, to += size)
          std::ranges::transform(
              std::span<const double, size>(front_.column(c, block * size), size), to,
              [](double value) { return static_cast<T>(value); });
      }
    });
  }

  /// A box's sides are coordinates of its points, so they too are exact in float32.
  void narrow_boxes() {
    const Buffer<double> wide = std::exchange(tree_.boxes.wide, {});
    Buffer<float>& narrow = tree_.boxes.narrow = Buffer<float>(wide.size());
    job_.for_ranges(wide.size(), cost::copy_row.per_unit, [&](Range part) {
      for (std::size_t i = part.begin; i < part.end; ++i) narrow[i] = static_cast<float>(wide[i]);
    });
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
