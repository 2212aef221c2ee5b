// A tree with its metric and its rows. TreeIndex adds the searches.
#pragma once

#include "nearmost/detail/query/index_impl.hpp"
#include "nearmost/detail/tree/node_bounds.hpp"

namespace nearmost::detail {

class StoredTree : public IndexImpl {
 public:
  const MetricSpace* space() const final { return &space_; }
  const Tree& tree() const { return tree_; }
  const TreeKind& kind() const { return kind_; }
  const NodeBounds& bounds() const { return *bounds_; }
  /// The rows as they were given. Empty if the tree's points are those very rows.
  const Rows& originals() const { return originals_; }

  Algorithm algorithm() const final {
    return tree_.boxes.empty() ? Algorithm::ball_tree : Algorithm::kd_tree;
  }

  Plan plan() const { return tree_.boxes.empty() ? Plan::ball_tree : Plan::kd_tree; }
  std::size_t bytes() const override { return tree_.bytes() + originals_.bytes(); }

  /// Whether the metric is a norm of the rows as they were given.
  bool is_plain_norm() const {
    return space_.is_plain() && space_.traits().reduced != Reduced::bound;
  }

  /// Whether a leaf's reduced distance is the very sum that the metric computes.
  bool has_exact_sums() const { return reduced_ != Reduced::bound; }
  bool suits_small_knn() const { return is_plain_norm() && has_exact_sums(); }
  /// Under a plain norm, every query has this converter.
  const BoundConverter& plain_converter() const { return converter_; }

  /// Writes the prepared row at a position.
  void read(Id position, double* row) const {
    if (space_.points_are_rows()) return tree_.read(position, row);
    space_.reload(originals_, tree_.order[position], 1, row);
  }

  /// Computes exact distances from a prepared row, by reading the rows at these positions.
  [[gnu::noinline]] void distances(const double* row, std::span<const Id> positions, double* out,
                                   std::vector<double>& scratch) const {
    if (!space_.points_are_rows()) {
      for (const Id position : positions) originals_.prefetch(tree_.order[position]);
    }
    const auto fetch = [&](std::size_t i, double* other) { read(positions[i], other); };
    space_.distances(row, positions.size(), fetch, out, scratch);
  }

  double distance(const double* row, std::size_t position, std::vector<double>& scratch) const {
    const auto id = static_cast<Id>(position);
    double result = 0;
    distances(row, {&id, 1}, &result, scratch);
    return result;
  }

  /// For a tree that has_exact_sums(): the distance to the row at a position, given their sum. The
  /// row is read again only if that sum may have overflowed or underflowed.
  double distance_from_sum(double sum, const double* row, std::size_t position) const {
    if (!in_safe_range(sum)) [[unlikely]]
      return reread(row, position);
    return reduced_ == Reduced::square ? std::sqrt(sum) : sum;
  }

  /// The same, a vector at a time, or else by reading the rows.
  [[gnu::flatten]] void refine(const PreparedQuery& query, std::span<const Id> positions,
                               double* values, std::vector<double>& scratch) const final {
    if (reduced_ == Reduced::bound) return distances(query.row, positions, values, scratch);
    for_vectors(positions.size(), [&](std::size_t at, std::uint32_t live) {
      const simd::Doubles sums = simd::load(values + at);
      const std::uint32_t safe = simd::at_most(simd::splat(min_safe_sum), sums) &
                                 simd::at_most(sums, simd::splat(max_safe_sum));
      if (reduced_ == Reduced::square) simd::store(values + at, simd::sqrt(sums));
      for (std::uint32_t rest = live & ~safe; rest != 0; rest &= rest - 1) {
        const std::size_t i = at + static_cast<std::size_t>(std::countr_zero(rest));
        values[i] = reread(query.row, positions[i]);
      }
    });
  }

  Rows rows(Job& job, const RowSubset& chosen = {}) const final {
    if (!space_.is_plain()) return chosen ? copy_rows(originals_, job, chosen) : originals_;
    const std::size_t count = chosen ? chosen->size() : size();
    // Whoever asks for a few rows is likely to ask again, so the positions are kept for them.
    const auto invert = [&] { return positions(); };
    const bool is_few = count < size() / 16;
    const Buffer<Id> own = is_few || !chosen ? Buffer<Id>() : invert();
    const Id* position_of = is_few && count > 0 ? positions_.get(invert).data() : own.data();
    return tree_.points.typed([&]<class T>(const T*) {
      Buffer<T> values(count * columns());
      job.for_ranges(count, cost::refine_row(columns()), [&](Range part) {
        for (std::size_t i = part.begin; i < part.end; ++i) {
          tree_.read(chosen ? position_of[(*chosen)[i]] : i,
                     &values[(chosen ? i : tree_.order[i]) * columns()]);
        }
      });
      return owned_rows(values, count, columns());
    });
  }

 protected:
  StoredTree(const TreeKind& kind, MetricSpace space, Tree tree, Rows originals)
      : IndexImpl(tree.order, space.traits().columns),
        kind_(kind),
        space_(std::move(space)),
        tree_(std::move(tree)),
        originals_(std::move(originals)),
        bounds_(kind.bounds(tree_, space_)) {
    if (space_.points_are_rows() && tree_.columns <= max_ordered_columns)
      reduced_ = space_.traits().reduced;
    if (is_plain_norm()) converter_ = BoundConverter(space_.metric(), {}, 1);
  }

 private:
  using Reduced = MetricTraits::Reduced;

  [[gnu::noinline]] double reread(const double* query, std::size_t position) const {
    double stored[max_ordered_columns];
    double result = 0;
    tree_.read(position, stored);
    if (!std::equal(stored, stored + tree_.columns, query))
      space_.metric().distances(query, stored, nullptr, 1, &result);
    return result;
  }

  const TreeKind& kind_;
  MetricSpace space_;
  Tree tree_;
  Rows originals_;
  std::unique_ptr<const NodeBounds> bounds_;
  Reduced reduced_ = Reduced::bound;
  BoundConverter converter_;
  Lazy<Buffer<Id>> positions_;
};

}  // namespace nearmost::detail
