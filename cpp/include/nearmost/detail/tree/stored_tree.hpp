// A tree together with what it takes to measure its rows: all of a tree index but its searches.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "nearmost/detail/query/index_impl.hpp"
#include "nearmost/detail/tree/tree_kind.hpp"

namespace nearmost::detail {

/// Every engine whose algorithm is a tree is one of these.
class StoredTree : public IndexImpl {
 public:
  const MetricSpace* space() const final { return &space_; }
  const Tree& tree() const { return tree_; }
  /// The input rows. Empty in a plain space, where the tree's points are those rows.
  const Rows& originals() const { return originals_; }
  const TreeKind& kind() const { return kind_; }
  const NodeBounds& geometry() const { return *geometry_; }

  Algorithm algorithm() const final {
    return tree_.boxes.empty() ? Algorithm::ball_tree : Algorithm::kd_tree;
  }

  std::size_t bytes() const final { return tree_.bytes() + originals_.bytes(); }

  /// Writes the prepared row at a position.
  void read(Id position, double* row) const {
    if (space_.points_are_rows()) return tree_.read(position, row);
    space_.reload(originals_, tree_.order[position], 1, row);
  }

  [[gnu::noinline]] void measure(const PreparedQuery& probe, std::span<const Id> positions,
                                 double* distances, std::vector<double>& scratch) const final {
    if (!space_.points_are_rows()) {
      for (const Id position : positions) originals_.prefetch(tree_.order[position]);
    }
    space_.distances(
        probe.row, positions.size(), [&](std::size_t i, double* row) { read(positions[i], row); },
        distances, scratch);
  }

  /// Where a key is the metric's own sum and is in the safe range, the row need not be read again.
  [[gnu::flatten]] void resolve(const PreparedQuery& probe, std::span<const Id> positions,
                                double* distances, std::vector<double>& scratch) const final {
    if (key_ == MetricTraits::Reduced::bound) return measure(probe, positions, distances, scratch);
    for_vectors(positions.size(), [&](std::size_t at, std::uint32_t live) {
      const simd::Doubles keys = simd::load(distances + at);
      const std::uint32_t safe = simd::at_most(simd::splat(min_safe_sum), keys) &
                                 simd::at_most(keys, simd::splat(max_safe_sum));
      if (key_ == MetricTraits::Reduced::square) simd::store(distances + at, simd::sqrt(keys));
      std::uint32_t rest = live & ~safe;
      if (rest != 0 && is_coarse(probe.point)) rest &= ~simd::at_most(keys, simd::Doubles{});
      for (; rest != 0; rest &= rest - 1) {
        const std::size_t i = at + static_cast<std::size_t>(std::countr_zero(rest));
        distances[i] = 0;
        if (!tree_.holds_at(positions[i], probe.point)) {
          measure(probe, positions.subspan(i, 1), distances + i, scratch);
        }
      }
    });
  }

  Rows rows(Job& job, const RowSubset& chosen = {}) const final {
    if (!space_.is_plain()) return chosen ? copy_rows(originals_, job, chosen) : originals_;
    const std::size_t count = chosen ? chosen->size() : size();
    std::vector<Id> slots(chosen ? size() : 0, invalid_id);
    for (Id slot = 0; chosen && slot < count; ++slot) slots[(*chosen)[slot]] = slot;
    Buffer<double> values(count * columns());
    job.for_ranges(size(), static_cast<double>(2 + columns()), [&](Range part) {
      for (std::size_t position = part.begin; position < part.end; ++position) {
        const Id slot = chosen ? slots[tree_.order[position]] : tree_.order[position];
        if (slot != invalid_id) tree_.read(position, &values[slot * columns()]);
      }
    });
    return owned_rows(values, count, columns());
  }

 protected:
  StoredTree(const TreeKind& kind, MetricSpace space, Tree tree, Rows originals)
      : IndexImpl(tree.size(), space.traits().columns),
        kind_(kind),
        space_(std::move(space)),
        tree_(std::move(tree)),
        originals_(std::move(originals)),
        geometry_(kind.geometry(tree_, space_)) {
    order_ = tree_.order.data();
    if (space_.points_are_rows() && tree_.columns <= 16) key_ = space_.traits().reduced;
  }

 private:
  /// Whether any number that differs from one of the point's does so by enough for the square not
  /// to underflow. Then a key of 0 means an equal row.
  bool is_coarse(const double* point) const {
    return std::all_of(point, point + tree_.columns, [](double x) { return std::abs(x) > 1e-130; });
  }

  const TreeKind& kind_;
  MetricSpace space_;
  Tree tree_;
  Rows originals_;
  std::unique_ptr<const NodeBounds> geometry_;
  MetricTraits::Reduced key_ = MetricTraits::Reduced::bound;
};

}  // namespace nearmost::detail
