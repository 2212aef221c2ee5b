// The settings of a dynamic index, which every one of its segments is built with.
#pragma once

#include "nearmost/detail/dynamic/segment.hpp"
#include "nearmost/detail/metric/mahalanobis.hpp"
#include "nearmost/detail/metric/weighted_norms.hpp"
#include "nearmost/detail/plan/any_index.hpp"

namespace nearmost::detail {

class SegmentBuilder {
 public:
  /// Estimates the metric's parameters from `data`, which may have no rows. Whatever else a metric
  /// takes from the rows only tightens its bounds, and is fitted again for each segment.
  SegmentBuilder(const Rows& data, const Options& options, Job& job)
      : options_{.metric = options.metric,
                 .algorithm = options.algorithm,
                 .leaf_size = options.leaf_size,
                 .box_size = options.box_size,
                 .copy = false,
                 .threads = options.threads,
                 .nan_policy = options.nan_policy},
        space_(with_usable_rows(data, job, [&](const Rows& rows) {
          return MetricSpace(options.metric, {rows, job, options.box_size}, 1);
        })) {
    const std::string name = space_.metric().name();
    Parameters fitted = space_.metric().parameters();
    if (name == StandardizedEuclidean::registered_name) {
      options_.metric = StandardizedEuclidean(fitted["V"], fitted["units"]);
    } else if (name == Mahalanobis::registered_name) {
      options_.metric = Mahalanobis({{"factor", fitted["factor"]}});
    }
  }

  const Options& options() const { return options_; }
  /// Serves to check rows and to name the metric, but not for bounds.
  const MetricSpace& space() const { return space_; }
  std::size_t columns() const { return space_.traits().columns; }

  /// Throws for the first row that an index would refuse.
  void check(const Rows& rows, Role role, Job& job) const {
    with_usable_rows(rows, job,
                     [&](const Rows& usable) { return space_.check(usable, role, job), 0; });
  }

  /// Whether trees of these rows suit SmallKnnRule.
  bool may_have_small_knn() const {
    return space_.is_plain() && space_.traits().reduced != MetricTraits::Reduced::bound &&
           options_.nan_policy == NanPolicy::raise && options_.algorithm != Algorithm::brute &&
           columns() <= (options_.algorithm == Algorithm::automatic ? cost::dynamic_tree_columns
                                                                    : max_ordered_columns);
  }

  /// What it has learnt from the index's use. That changes how rows are stored, and no answer.
  ElementTypes& types() const { return types_; }
  void expect_queries(std::size_t count) const {
    if (has_lone_queries_.load(std::memory_order_relaxed) != (count == 1))
      has_lone_queries_ = count == 1;
  }

  /// The segment keeps the records' arrays.
  Segment build(const Records& records, const Progress& progress) const {
    Options options = options_;
    options.algorithm = algorithm();
    options.progress = progress;
    options.groups = records.groups;
    return {build_with_row_options(records.rows, options, build_any), records};
  }

 private:
  /// The usual choice is for batches, in which scans share each pass over the rows. One query at a
  /// time is quicker in a tree, up to several more columns.
  Algorithm algorithm() const {
    const bool has_few =
        columns() <= (has_lone_queries_ ? cost::dynamic_tree_columns : cost::few_columns);
    const bool is_open = options_.algorithm == Algorithm::automatic && space_.traits().embedding;
    return is_open && has_few ? Algorithm::kd_tree : options_.algorithm;
  }

  template <class Use>
  auto with_usable_rows(const Rows& rows, Job& job, const Use& use) const -> decltype(use(rows)) {
    if (options_.nan_policy == NanPolicy::raise || rows.rows == 0) return use(rows);
    const Buffer<Id> complete = complete_rows(rows, job);
    return complete.empty() ? use(Rows{.columns = rows.columns})
                            : with_complete_rows(rows, complete, job, use);
  }

  Options options_;
  MetricSpace space_;
  mutable ElementTypes types_;
  mutable std::atomic<bool> has_lone_queries_{false};
};

}  // namespace nearmost::detail
