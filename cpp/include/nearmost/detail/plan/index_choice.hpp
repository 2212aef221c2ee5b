// Whether a tree or a scan will be quicker, from counts and rough costs in nanoseconds.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "nearmost/detail/core/sample.hpp"
#include "nearmost/detail/query/trial.hpp"
#include "nearmost/detail/scan/quantized/projection.hpp"
#include "nearmost/detail/tree/boxes.hpp"
#include "nearmost/detail/tree/tree_index.hpp"

namespace nearmost::detail {

/// How well a tree prunes depends on the directions that the data varies in, not on its columns.
/// So this searches trees of ever larger samples until the trend in their work settles the matter.
class Choice {
 public:
  Choice(const MetricSpace& space, const Rows& data, const Options& options, Job& job)
      : space_(space),
        data_(data),
        options_(options),
        job_(job),
        rows_(static_cast<double>(data.rows)),
        columns_(static_cast<double>(space.point_columns())),
        // An index that is kept is taken to be asked about as many queries as it has rows.
        queries_(options.expect.queries == Workload::many
                     ? std::max(rows_, 1e4)
                     : static_cast<double>(options.expect.queries)),
        k_(std::clamp<std::size_t>(options.expect.k, 1, data.rows)) {}

  /// The KD-tree, or null if a scan is the better choice.
  std::shared_ptr<const TreeIndex> tree_if_quicker() const {
    const double budget = (scan_cost() - build_cost(rows_)) / queries_;
    if (!(budget > 0)) return nullptr;
    if (columns_ <= 3 || budget > rows_ * row_cost()) return tree_of(data_, options_.copy);
    const std::size_t leaf_size = options_.leaf_size > 0
                                      ? options_.leaf_size
                                      : cost::default_leaf_size(space_.point_columns());
    const Stats least{.distances = 2 * leaf_size, .measured = k_, .leaves = 2};
    if (cost_of(least, 1) > budget) return nullptr;

    std::size_t size = std::max({std::size_t{1024}, data_.rows / 256, 8 * k_});
    const double affordable = scan_cost() / 8;
    if (build_cost(std::min(rows_, static_cast<double>(size))) > affordable) return nullptr;
    const Rows queries = sample(13);
    for (double before = 0; 2 * size <= data_.rows; size *= 4) {
      const auto sampled = static_cast<double>(size);
      if (before == 0) before = query_cost(*tree_of(sample(size / 4), false), queries);
      const double cost = query_cost(*tree_of(sample(size), false), queries);
      // The cost grows as a power of the rows, and that power falls as they grow.
      const double growth =
          std::pow(rows_ / sampled, std::clamp(std::log2(cost / before) / 2, 0.1, 1.0));
      const bool is_clear = cost * growth < budget || cost * std::sqrt(growth) > budget;
      // A close call matters little, so it is not worth a large sample.
      if (is_clear || 8 * size > data_.rows || 4 * build_cost(4 * sampled) > affordable) {
        return cost * std::pow(growth, 0.75) < budget ? tree_of(data_, options_.copy) : nullptr;
      }
      before = cost;
    }
    const auto tree = tree_of(data_, options_.copy);
    return query_cost(*tree, queries) < scan_cost() / queries_ ? tree : nullptr;
  }

 private:
  /// To compare a query with one row of a leaf.
  double row_cost() const { return 0.1 + 0.13 * columns_; }

  double build_cost(double rows) const {
    const double levels = std::max(std::log2(rows / 64), 0.0);
    // Beyond a few columns, moving the points is all that counts.
    return rows * (2 + 0.5 * columns_ + levels * std::max(2.5 + 0.25 * columns_, 1.1 * columns_));
  }

  double scan_cost() const {
    const double direct = queries_ * rows_ * (2.5 + (columns_ <= 16 ? 0.1 : 0.03) * columns_);
    if (!space_.traits().periods.empty()) return 2 * direct;
    // Wide rows that suit a tree vary in few directions, so a large scan would project them.
    const bool projects =
        Projection::may_pay(data_.rows, space_.point_columns(), static_cast<std::size_t>(queries_));
    const double setup = rows_ * (25 + columns_) + (projects ? columns_ * (2 * rows_ + 4e4) : 0);
    const double pair = ((projects ? 64 : columns_) + 16) / simd::vector_bytes /
                        (simd::vector_bytes > 16 ? 5.5 : 2.5);
    const double survivors = static_cast<double>(k_) *
                             (20 + 0.3 * columns_ + 6 * std::log2(rows_ / static_cast<double>(k_)));
    return std::min(direct, setup + queries_ * (350 + survivors + rows_ * pair));
  }

  Rows sample(std::size_t size) const {
    const std::vector<Id> chosen = sample_rows(data_.rows, size);
    std::vector<double> row(space_.prepared_columns());
    // Checked here, so that an error gives the row's own number.
    for (const Id number : chosen) space_.load(data_, number, 1, Role::data, row.data());
    return copy_rows(data_, job_, chosen);
  }

  std::shared_ptr<const TreeIndex> tree_of(const Rows& rows, bool copy) const {
    return TreeIndex::build(box_tree<2, 3, 4>, space_, rows, options_.leaf_size, copy, job_);
  }

  double query_cost(const TreeIndex& tree, const Rows& queries) const {
    const Stats work = trial(queries, std::min(k_ + 1, tree.size()), nullptr, job_,
                             [&](Batch& batch) { tree.search(batch); });
    return cost_of(work, queries.rows);
  }

  /// For each of the queries that did this work in a tree.
  double cost_of(const Stats& work, std::size_t queries) const {
    const double total = static_cast<double>(work.distances) * row_cost() +
                         static_cast<double>(work.leaves) * (25 + columns_) +
                         static_cast<double>(work.measured) * (columns_ <= 16 ? 15 : 15 + columns_);
    return 100 + total / static_cast<double>(queries);
  }

  const MetricSpace& space_;
  const Rows& data_;
  const Options& options_;
  Job& job_;
  double rows_;
  double columns_;
  double queries_;
  std::size_t k_;
};

}  // namespace nearmost::detail
