// Counts the pairs within many radii in one walk of two trees, without listing them.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>
#include <vector>

#include "nearmost/detail/methods/pair_counter.hpp"
#include "nearmost/detail/methods/pair_counts.hpp"
#include "nearmost/detail/methods/pair_rule.hpp"
#include "nearmost/detail/tree/builder.hpp"
#include "nearmost/searchable.hpp"

namespace nearmost {
namespace detail {

inline bool is_weighted(const PairOptions& options) {
  return !options.weights.empty() || !options.query_weights.empty();
}

/// The pairs in the bin of each ascending radius.
inline std::vector<PairSum> bin_pairs(const StoredTree& index, const Rows* given,
                                      std::span<const double> radii, const PairOptions& options) {
  const std::size_t count = given == nullptr ? index.size() : given->rows;
  std::vector<PairSum> sums(radii.size());
  if (count == 0) return sums;
  Job job(options.threads, &options.progress, count);
  const Tree tree = given == nullptr ? index.tree()
                                     : TreeBuilder::build(index.kind(), *index.space(), *given,
                                                          {0, count}, Role::queries, 16, job);
  WeightedTree rows(index.tree());
  WeightedTree queries(tree);
  if (is_weighted(options)) {
    rows.weigh(options.weights, Role::data);
    if (given != nullptr) queries.weigh(options.query_weights, Role::queries);
  }
  const auto parts = walk_pairs({index, given, tree, radii, job}, options.stats, [&] {
    return PairCounter(given == nullptr ? rows : queries, rows, radii.size());
  });
  for (const std::vector<PairSum>& part : parts) {
    for (std::size_t bin = 0; bin < sums.size(); ++bin) sums[bin] += part[bin];
  }
  if (options.progress) options.progress(count, count);
  return sums;
}

}  // namespace detail

/// For each radius, the pairs of a query and a row whose distance is at most that: the counts that
/// count_radius() would add up to. With `self`, each pair of two rows counts once, as in
/// query_pairs(). The index must be a tree.
inline PairCounts count_pairs(const Searchable& index, const Queries& queries,
                              std::span<const double> radii, const PairOptions& options = {}) {
  const detail::StoredTree& tree = detail::tree_for_pairs(index);
  if (queries.rows() != nullptr) detail::check_queries(*queries.rows(), index.columns());
  if (queries.rows() == nullptr && !options.query_weights.empty()) {
    detail::throw_invalid(
        "query_weights needs queries; without them, weights applies to both rows");
  }
  if (std::ranges::any_of(radii, [](double radius) { return std::isnan(radius); })) {
    detail::throw_invalid("a radius must not be NaN");
  }
  if (!options.cumulative && !std::ranges::is_sorted(radii)) {
    detail::throw_invalid("the radii must not descend, unless the counts are cumulative");
  }
  std::vector<double> ascending(radii.begin(), radii.end());
  std::ranges::sort(ascending);
  std::vector<detail::PairSum> sums = detail::bin_pairs(tree, queries.rows(), ascending, options);
  for (std::size_t bin = 1; options.cumulative && bin < radii.size(); ++bin) {
    sums[bin] += sums[bin - 1];
  }
  PairCounts result{Buffer<std::int64_t>(radii.size()),
                    Buffer<double>(detail::is_weighted(options) ? radii.size() : 0)};
  for (std::size_t i = 0; i < radii.size(); ++i) {
    const auto rank = std::ranges::lower_bound(ascending, radii[i]) - ascending.begin();
    const detail::PairSum& sum = sums[options.cumulative ? static_cast<std::size_t>(rank) : i];
    result.counts[i] = sum.count;
    if (!result.weights.empty()) result.weights[i] = sum.weight;
  }
  return result;
}

}  // namespace nearmost
