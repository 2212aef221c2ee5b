// Kernel density estimation, as a rule for a tree and as a result writer for any other index.
#pragma once

#include "nearmost/detail/methods/kernel_sum.hpp"
#include "nearmost/detail/methods/weighted_tree.hpp"
#include "nearmost/detail/tree/single_tree_traverser.hpp"
#include "nearmost/detail/tree/stored_tree.hpp"

namespace nearmost::detail {

struct DensityProblem {
  KernelShape shape;
  Tolerance tolerance;
  std::span<const double> weights;  ///< by row, or empty for weights of 1
  double scale;                     ///< turns a weight into its share of the total
};

/// For SingleTreeTraverser. It accepts a subtree if the kernel varies so little across it that the
/// tolerance allows an estimate.
class DensityRule {
 public:
  static constexpr bool nearest_first = true;

  DensityRule(const StoredTree& index, const WeightedTree& weights, const DensityProblem& problem,
              const PreparedQuery& query, Workspace& workspace)
      : index_(index),
        space_(*index.space()),
        weights_(weights),
        problem_(problem),
        query_(query),
        workspace_(workspace),
        sum_(problem.shape, problem.tolerance),
        threshold_(query.converter.to_reduced(problem.shape.support())) {}

  /// The logarithm of the kernel's weighted mean over the rows.
  double log_mean() const { return sum_.log_mean(); }
  double threshold() const { return threshold_; }

  bool accept(std::size_t node) {
    const Node& record = index_.tree().nodes[node];
    const Interval distances = distances_of(index_.bounds().point_to_node(query_.point, node));
    const double share = problem_.scale * weights_.of_node(node);
    if (share == 0 || sum_.estimate(distances, share, std::max(unvisited_ - share, 0.0))) {
      // The estimate stands for the whole subtree.
    } else if (record.all_equal != 0) {
      sum_.add(distances_to({record.begin, record.begin + std::size_t{1}}, false), nullptr, 1,
               share);
    } else if (index_.tree().is_leaf(node)) {
      add_rows(record.range(), norm_is_distance() && distances.high < infinity);
    } else {
      return false;
    }
    unvisited_ -= share;
    return true;
  }

  /// Never called, since accept() takes every leaf.
  static void base_case(Range /*positions*/) {}

 private:
  static constexpr std::size_t block = 128;
  /// Far above the relative rounding error of a reduced distance.
  static constexpr double allowance = 1e-9;

  /// Whether the embedding's norm equals the distance to rounding, unless it is negligible or huge.
  bool norm_is_distance() const {
    const auto& embedding = space_.traits().embedding;
    return !embedding || (space_.is_plain() && embedding->low == 1 && embedding->high == 1 &&
                          problem_.shape.bandwidth() > 1e-100 &&
                          space_.metric().to_norm(2, 1) == 2);  // which rules out sqeuclidean
  }

  /// Turns bounds on reduced distances into bounds on distances. BoundConverter goes only the other
  /// way, so this guesses each end, and falls back on 0 or infinity unless the converter confirms
  /// it.
  Interval distances_of(Interval reduced) const {
    const BoundConverter& converter = query_.converter;
    if (converter.reduced_is_distance()) return {std::max(reduced.low, 0.0), reduced.high};
    const Embedding& embedding = *space_.traits().embedding;
    const double low = converter.reduced_to_norm(reduced.low) / (embedding.high * space_.scale()) *
                       (1 - allowance);
    const double high = converter.reduced_to_norm(reduced.high) / (embedding.low * space_.scale()) *
                        (1 + allowance);
    return {converter.to_reduced(low) < reduced.low ? low : 0,
            converter.to_reduced_inside(high) >= reduced.high ? high : infinity};
  }

  void add_rows(Range range, bool by_norm) {
    for (std::size_t first = range.begin; first < range.end; first += block) {
      const Range some{first, std::min(first + block, range.end)};
      sum_.add(distances_to(some, by_norm), weights_.from(first), some.size(), problem_.scale);
      workspace_.count_work(some.size() * index_.row_size());
    }
  }

  /// The distances to at most `block` positions. With `by_norm`, the tree's own norm stands in for
  /// the metric, except near the edge of a compact kernel.
  double* distances_to(Range positions, bool by_norm) {
    const std::size_t count = positions.size();
    workspace_.stats.distances += count;
    if (by_norm) {
      index_.bounds().distances(query_.point, positions, distances_);
      const BoundConverter converter = query_.converter;  // a local copy lets the loop vectorize
      for (double& value : std::span(distances_, round_up(count, simd::lanes<double>))) {
        value = converter.reduced_to_norm(value);
      }
      // Only the exact distance can say on which side of a compact kernel's edge a row lies.
      const double edge = problem_.shape.support();
      const Interval near_edge{edge * (1 - allowance), edge * (1 + allowance)};
      if (edge == infinity || count_in_interval(distances_, count, near_edge).inside == 0) {
        return distances_;
      }
    }
    workspace_.stats.measured += count;
    Id ids[block];
    std::iota(ids, ids + count, static_cast<Id>(positions.begin));
    index_.distances(query_.row, {ids, count}, distances_, workspace_.scratch);
    return distances_;
  }

  const StoredTree& index_;
  const MetricSpace& space_;
  const WeightedTree& weights_;
  const DensityProblem& problem_;
  const PreparedQuery& query_;
  Workspace& workspace_;
  KernelSum sum_;
  double threshold_;
  double unvisited_ = 1;  // at least the share of the total weight that is not yet added
  double distances_[block + simd_padding] = {};
};

/// Sums the kernel over the answer of a radius search.
class DensityWriter final : public ResultWriter {
 public:
  DensityWriter(const DensityProblem& problem, double* log_means)
      : problem_(problem), log_means_(log_means) {}

  void write(const Answer& answer, ArenaChunk& /*chunk*/) override {
    std::array<double, 128> distances{};
    std::array<double, 128> weights{};
    KernelSum sum(problem_.shape, problem_.tolerance);
    for (std::span rest = answer.neighbors; !rest.empty();) {
      const std::size_t count = std::min(distances.size(), rest.size());
      for (std::size_t i = 0; i < count; ++i) {
        distances[i] = rest[i].distance;
        weights[i] = problem_.weights.empty() ? 1 : problem_.weights[rest[i].row];
      }
      sum.add(distances.data(), weights.data(), count, problem_.scale);
      rest = rest.subspan(count);
    }
    log_means_[answer.query] = sum.log_mean();
  }

 private:
  const DensityProblem& problem_;
  double* log_means_;
};

/// Writes the logarithm of the kernel's weighted mean for each query, and returns the work done.
inline Stats log_kernel_means(const IndexImpl& index, const Rows& queries,
                              const DensityProblem& problem, double* log_means, Job& job) {
  const auto* tree = dynamic_cast<const StoredTree*>(&index);
  if (tree == nullptr) {
    DensityWriter writer(problem, log_means);
    const double radius = problem.shape.support();
    const SearchParams params{
        .kind = SearchParams::Kind::radius, .limits = {&radius, 1}, .order = Order::by_row};
    Batch batch{&queries, queries.rows, params, job, writer};
    // An answer may list every row, though only its sum is kept.
    batch.max_block = std::max(cost::min_scan_block, (std::size_t{1} << 22U) / (index.size() + 1));
    index.search(batch);
    return batch.stats;
  }
  WeightedTree weights(tree->tree());
  if (!problem.weights.empty()) weights.weigh(problem.weights, Role::data);
  const MetricSpace& space = *index.space();
  const TraversalContext context{tree->bounds()};
  Stats stats;
  std::mutex mutex;
  const double cost = cost::tree_query_guess(index.size(), index.columns(), index.size());
  job.for_ranges(queries.rows, std::min(cost, cost::work_per_task / 8), [&](Range part) {
    Workspace workspace;
    workspace.job = &job;
    std::vector<double> values(space.prepared_columns() + space.point_columns());
    for (PreparedQuery query{.number = part.begin}; query.number < part.end; ++query.number) {
      prepare_query(space, queries, values.data(), query);
      DensityRule rule(*tree, weights, problem, query, workspace);
      SingleTreeTraverser(context, query.point, rule, workspace.stats).depth_first();
      log_means[query.number] = rule.log_mean();
    }
    job.advance(part.size());
    const std::scoped_lock lock(mutex);
    stats += workspace.stats;
  });
  stats.record(tree->plan());
  return stats;
}

}  // namespace nearmost::detail
