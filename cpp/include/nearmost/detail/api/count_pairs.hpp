// The definitions behind count_pairs.hpp.
#pragma once

#include "nearmost/count_pairs.hpp"
#include "nearmost/detail/methods/pair_counter.hpp"
#include "nearmost/detail/methods/pair_rule.hpp"
#include "nearmost/detail/tree/builder.hpp"

namespace nearmost {

namespace detail {

/// The pairs in the bin of each of the ascending radii. `given` is null for a self-join.
inline std::vector<PairSum> sum_bins(const StoredTree& index, const Rows* given,
                                     std::span<const double> radii, const PairOptions& options) {
  const std::size_t count = given == nullptr ? index.size() : given->rows;
  std::vector<PairSum> sums(radii.size());
  if (count == 0) return sums;
  Job job(options.threads, &options.progress, count);
  // Few queries get small leaves, so that a leaf of them spans about as much space as one of rows.
  const std::size_t leaf_size = std::clamp<std::size_t>(count * 128 / index.size(), 1, 16);
  const Tree tree = given == nullptr
                        ? index.tree()
                        : TreeBuilder::build(index.kind(), *index.space(), *given, {0, count},
                                             Role::queries, leaf_size, job);
  WeightedTree rows(index.tree());
  WeightedTree queries(tree);
  if (!options.weights.empty() || !options.query_weights.empty()) {
    rows.weigh(options.weights, Role::data);
    if (given != nullptr) queries.weigh(options.query_weights, Role::queries);
  }
  const auto parts = bin_pairs({index, given, tree, radii, job}, options.stats, [&] {
    return PairCounter(given == nullptr ? rows : queries, rows, radii.size());
  });
  for (const std::vector<PairSum>& part : parts) {
    for (std::size_t bin = 0; bin < sums.size(); ++bin) sums[bin] += part[bin];
  }
  if (options.progress) options.progress(count, count);
  return sums;
}

}  // namespace detail

NEARMOST_INLINE PairCounts count_pairs(const Searchable& index, const Queries& queries,
                                       std::span<const double> radii, const PairOptions& options) {
  using detail::throw_invalid;
  const detail::StoredTree& tree = detail::tree_for_pairs(index.impl());
  if (queries.rows() != nullptr) detail::check_queries(*queries.rows(), index.columns());
  if (queries.rows() == nullptr && !options.query_weights.empty()) {
    throw_invalid("query_weights needs queries; without them, weights applies to both rows");
  }
  if (std::ranges::any_of(radii, [](double radius) { return std::isnan(radius); })) {
    throw_invalid("a radius must not be NaN");
  }
  if (!options.cumulative && !std::ranges::is_sorted(radii)) {
    throw_invalid("the radii must not descend, unless the counts are cumulative");
  }
  std::vector<double> ascending(radii.begin(), radii.end());
  std::ranges::sort(ascending);
  std::vector<detail::PairSum> sums = detail::sum_bins(tree, queries.rows(), ascending, options);
  for (std::size_t bin = 1; options.cumulative && bin < radii.size(); ++bin)
    sums[bin] += sums[bin - 1];

  const bool is_weighted = !options.weights.empty() || !options.query_weights.empty();
  PairCounts result{Buffer<std::int64_t>(radii.size()),
                    Buffer<double>(is_weighted ? radii.size() : 0)};
  for (std::size_t i = 0; i < radii.size(); ++i) {
    const auto rank = std::ranges::lower_bound(ascending, radii[i]) - ascending.begin();
    const detail::PairSum& sum = sums[options.cumulative ? static_cast<std::size_t>(rank) : i];
    result.counts[i] = sum.count;
    if (is_weighted) result.weights[i] = sum.weight;
  }
  return result;
}

}  // namespace nearmost
