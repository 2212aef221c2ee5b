// Predicts whether a KD-tree or a scan will be quicker. It uses counts and the cost model, and
// never a clock, so that the same call always makes the same choice.
#pragma once

#include "nearmost/detail/core/copy.hpp"
#include "nearmost/detail/methods/tree_index.hpp"
#include "nearmost/detail/query/trial.hpp"

namespace nearmost::detail {

/// How well a tree prunes depends on the intrinsic dimension of the data, not on its columns. So
/// this searches trees of ever larger samples, until the trend in their work settles the choice.
class IndexChoice {
 public:
  IndexChoice(const MetricSpace& space, const Rows& data, const Options& options, Job& job)
      : space_(space),
        data_(data),
        options_(options),
        job_(job),
        columns_(space.point_columns()),
        queries_(options.expect.queries == Workload::many ? cost::assumed_queries(data.rows)
                                                          : options.expect.queries),
        k_(std::clamp<std::size_t>(options.expect.k, 1, data.rows)),
        scan_cost_(cost::scan(data.rows, columns_, queries_, k_, !space.traits().periods.empty(),
                              space.traits().embedding->norm == Norm::l2)) {}

  /// The KD-tree, or null if a scan is the better choice.
  std::shared_ptr<const TreeIndex> tree_if_quicker() const {
    const auto rows = static_cast<double>(data_.rows);
    // A tree wins if each of its queries costs less than this.
    const double budget = (scan_cost_ - build_cost(data_.rows)) / static_cast<double>(queries_);
    if (!(budget > 0)) return nullptr;
    if (columns_ <= cost::few_columns || budget > rows * cost::leaf_row(columns_))
      return tree_of(data_, options_.copy);
    const std::size_t leaf_size =
        options_.leaf_size > 0 ? options_.leaf_size : cost::default_leaf_size(columns_);
    const Stats best_case{.distances = 2 * leaf_size, .measured = k_, .leaves = 2};
    std::size_t size = cost::first_trial_tree(data_.rows, k_);
    const double affordable = cost::max_share_for_trials * scan_cost_;
    if (cost_of(best_case, 1) > budget || build_cost(std::min(data_.rows, size)) > affordable)
      return nullptr;

    const Sample queries = sample(cost::tree_trial_queries);
    for (double before = 0; 2 * size <= data_.rows; size *= 4) {
      if (before == 0) before = query_cost(sample(size / 4), queries);
      const double cost = query_cost(sample(size), queries);
      // The cost grows as a power of the rows. That power falls as they grow, so the true growth
      // is taken to lie between this and its square root.
      const double power = std::clamp(std::log2(cost / before) / 2, 0.1, 1.0);
      const double growth = std::pow(rows / static_cast<double>(size), power);
      const bool is_clear = cost * growth < budget || cost * std::sqrt(growth) > budget;
      // A close call matters little, so it is not worth a large sample.
      if (is_clear || 8 * size > data_.rows || 4 * build_cost(4 * size) > affordable) {
        return cost * std::pow(growth, 0.75) < budget ? tree_of(data_, options_.copy) : nullptr;
      }
      before = cost;
    }
    const auto tree = tree_of(data_, options_.copy);
    const double each = query_cost(*tree, Buffer<std::int64_t>::copy_of(options_.groups), queries);
    return each * static_cast<double>(queries_) < scan_cost_ ? tree : nullptr;
  }

 private:
  struct Sample {
    Rows rows;
    Buffer<std::int64_t> groups;
  };

  double build_cost(std::size_t rows) const { return cost::tree_build(rows, columns_, threads_); }

  Sample sample(std::size_t size) const {
    const std::vector<Id> chosen = sample_rows(data_.rows, size);
    std::vector<double> row(space_.prepared_columns());
    // The rows are checked here, so that an error gives a row's number in the data.
    for (const Id number : chosen) space_.load(data_, number, 1, Role::data, row.data());
    return {copy_rows(data_, job_, chosen), copy_labels(options_.groups, chosen)};
  }

  std::shared_ptr<const TreeIndex> tree_of(const Rows& rows, bool copy) const {
    return TreeIndex::build(kd_tree, space_, rows, options_.leaf_size, copy, job_);
  }

  double query_cost(const Sample& data, const Sample& queries) const {
    return query_cost(*tree_of(data.rows, false), data.groups, queries);
  }

  /// If groups are clusters, the nearest rows of other groups are far away, where a tree may prune
  /// badly. So with groups, this is the cost of the harder of that search and the plain one.
  double query_cost(const TreeIndex& tree, const Buffer<std::int64_t>& groups,
                    const Sample& queries) const {
    const auto cost_with = [&](const GroupFilter& filter) {
      SearchParams params = Trial::knn(std::min(k_ + 1, tree.size()));
      params.groups = filter;
      const Trial trial(queries.rows, params, nullptr, job_,
                        [&](Batch& batch) { tree.search(batch); });
      return cost_of(trial.work, queries.rows.rows);
    };
    const RowGroups of_rows{groups, {}};
    return std::max(cost_with({}),
                    groups.empty() ? 0 : cost_with({Match::other, queries.groups, &of_rows}));
  }

  /// The cost of each of the queries that did this work in a tree.
  double cost_of(const Stats& work, std::size_t queries) const {
    return cost::tree_search(work.distances, work.leaves, work.measured, queries, columns_) /
           static_cast<double>(queries);
  }

  const MetricSpace& space_;
  const Rows& data_;
  const Options& options_;
  Job& job_;
  std::size_t columns_;
  std::size_t queries_;
  std::size_t k_;
  double scan_cost_;
  std::size_t threads_ = scan_cost_ < cost::work_per_task ? 1 : job_.threads();
};

}  // namespace nearmost::detail
