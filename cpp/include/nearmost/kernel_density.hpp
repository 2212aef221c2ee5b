// Kernel density estimates from any index.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <span>

#include "nearmost/detail/methods/density_rule.hpp"
#include "nearmost/searchable.hpp"

namespace nearmost {

struct DensityOptions {
  Kernel kernel = Kernel::gaussian;
  std::span<const double> weights = {};  ///< one for each row, or empty for weights of 1
  /// Each density is within atol + rtol * itself of the plain sum, apart from rounding.
  double atol = 0;
  double rtol = 0;
  int threads = 0;
  Stats* stats = nullptr;
  Progress progress = {};
};

namespace detail {

inline double total_weight(std::span<const double> weights, std::size_t rows) {
  if (weights.empty()) return static_cast<double>(rows);
  if (weights.size() != rows)
    throw_invalid("there are ", weights.size(), " weights for ", rows, " rows");
  double total = 0;
  for (std::size_t row = 0; row < rows; ++row) {
    if (!(weights[row] >= 0))
      throw_invalid("row ", row, " weighs ", weights[row], ", not 0 or more");
    total += weights[row];
  }
  if (!std::isnormal(total))
    throw_invalid("the weights add up to ", total, ", which cannot be shared out");
  return total;
}

/// Sums the kernel over the hits of a radius search, for an index that is no tree.
class DensityWriter final : public ResultWriter {
 public:
  DensityWriter(const DensityProblem& problem, std::span<const double> weights, double* log_means)
      : problem_(problem), weights_(weights), log_means_(log_means) {}

  void put(std::size_t query, Found found, ArenaChunk& /*shelf*/) override {
    constexpr std::size_t block = 128;
    std::array<double, block> distances{};
    std::array<double, block> weights{};
    KernelSum sum(problem_.shape, problem_.tolerance);
    for (std::size_t first = 0; first < found.hits.size(); first += block) {
      const auto hits = found.hits.subspan(first, std::min(block, found.hits.size() - first));
      for (std::size_t i = 0; i < hits.size(); ++i) {
        distances[i] = hits[i].distance;
        weights[i] = weights_.empty() ? 1 : weights_[hits[i].row];
      }
      sum.add(distances.data(), weights.data(), hits.size(), problem_.scale);
    }
    log_means_[query] = sum.log_mean();
  }

 private:
  const DensityProblem& problem_;
  std::span<const double> weights_;
  double* log_means_;
};

inline Stats sum_kernels(const IndexImpl& impl, const Rows& queries, const DensityProblem& problem,
                         std::span<const double> weights, double* log_means, Job& job) {
  DensityWriter writer(problem, weights, log_means);
  const double reach = problem.shape.is_compact() ? problem.shape.bandwidth() : infinity;
  const SearchParams params{
      .kind = SearchParams::Kind::within, .limits = {&reach, 1}, .order = Order::by_row};
  Batch batch{&queries, queries.rows, params, Traversal::depth_first, job, writer};
  const auto* index = dynamic_cast<const StoredTree*>(&impl);
  if (index == nullptr) {
    impl.search(batch);
    return batch.stats;
  }
  WeightedTree weighted(index->tree());
  if (!weights.empty()) weighted.weigh(weights, Role::data);
  const auto cost = static_cast<double>(std::min<std::size_t>(200 + 2 * index->size(), 20'000));
  job.for_ranges(queries.rows, cost, [&](Range part) {
    DensityWalk walk(*index, weighted, problem, job);
    for (std::size_t query = part.begin; query < part.end; ++query) {
      log_means[query] = walk.run(queries, query);
    }
    batch.add(walk.stats());
    job.advance(part.size());
  });
  return batch.stats;
}

}  // namespace detail

/// For each query, the logarithm of the weighted sum over the rows of a kernel of their distance.
/// The kernel integrates to 1 in Euclidean space, so the density integrates to the total weight.
/// The result stays finite however far a query lies, unless the kernel is 0 there.
inline Buffer<double> log_kernel_density(const Searchable& index, const Points& points,
                                         double bandwidth, const DensityOptions& options = {}) {
  const Rows& queries = points;
  detail::check_queries(queries, index.columns());
  if (!std::isfinite(bandwidth) || bandwidth <= 0) {
    detail::throw_invalid("the bandwidth must be positive and finite, but is ", bandwidth);
  }
  if (!(options.atol >= 0) || !(options.rtol >= 0)) {
    detail::throw_invalid("atol and rtol must be 0 or more, but are ", options.atol, " and ",
                          options.rtol);
  }
  const detail::KernelShape shape(options.kernel, bandwidth);
  const double total = detail::total_weight(options.weights, index.size());
  const double log_factor = std::log(total) - shape.log_volume(index.columns());
  const detail::DensityProblem problem{
      shape, {std::log(options.atol) - log_factor, options.rtol}, 1 / total};
  Buffer<double> logs(queries.rows);
  if (logs.empty()) return logs;
  detail::Job job(options.threads, &options.progress, queries.rows);
  const Stats work =
      detail::sum_kernels(index.impl(), queries, problem, options.weights, logs.data(), job);
  for (double& value : logs) value += log_factor;
  if (options.stats != nullptr) *options.stats += work;
  if (options.progress) options.progress(queries.rows, queries.rows);
  return logs;
}

}  // namespace nearmost
