// The definitions behind kernel_density.hpp.
#pragma once

#include "nearmost/detail/methods/density_rule.hpp"
#include "nearmost/kernel_density.hpp"

namespace nearmost {

NEARMOST_INLINE Buffer<double> log_kernel_density(const Searchable& index, const Points& points,
                                                  double bandwidth, const DensityOptions& options) {
  using detail::throw_invalid;
  const Rows& queries = points;
  const std::span weights = options.weights;
  detail::check_queries(queries, index.columns());
  const detail::MetricSpace* space = index.impl().space();
  if (space != nullptr && space->metric().name() == "inner_product") {
    throw_invalid("a kernel needs distances that are never negative, unlike inner_product's");
  }
  if (!std::isfinite(bandwidth) || bandwidth <= 0) {
    throw_invalid("the bandwidth must be positive and finite, but is ", bandwidth);
  }
  if (!(options.atol >= 0) || !(options.rtol >= 0)) {
    throw_invalid("atol and rtol must be 0 or more, but are ", options.atol, " and ", options.rtol);
  }
  if (!weights.empty() && weights.size() != index.size()) {
    throw_invalid("there are ", weights.size(), " weights for ", index.size(), " rows");
  }
  double total = weights.empty() ? static_cast<double>(index.size()) : 0;
  for (std::size_t row = 0; row < weights.size(); ++row) {
    if (!(weights[row] >= 0))
      throw_invalid("row ", row, " weighs ", weights[row], ", not 0 or more");
    total += weights[row];
  }
  if (!std::isnormal(total)) {
    throw_invalid("the weights add up to ", total, ", which cannot be shared out");
  }

  const detail::KernelShape shape(options.kernel, bandwidth);
  const double log_factor = std::log(total) - shape.log_volume(index.columns());
  const detail::DensityProblem problem{
      shape, {std::log(options.atol) - log_factor, options.rtol}, weights, 1 / total};
  Buffer<double> logs(queries.rows);
  if (logs.empty()) return logs;
  detail::Job job(options.threads, &options.progress, queries.rows);
  const Stats work = detail::log_kernel_means(index.impl(), queries, problem, logs.data(), job);
  for (double& value : logs) value += log_factor;
  if (options.stats != nullptr) *options.stats += work;
  if (options.progress) options.progress(queries.rows, queries.rows);
  return logs;
}

}  // namespace nearmost
