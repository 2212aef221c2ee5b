// Counting and listing pairs by a dual-tree traversal.
#include <optional>
#include <tuple>

#include "bindings.hpp"
#include "native/native.hpp"

namespace nearmost::python {
namespace {

auto pair_counts(const Searchable& index, const std::optional<Rows>& queries,
                 const Contiguous<double>& radii, const Contiguous<double>& weights,
                 const Contiguous<double>& query_weights, bool cumulative, const Request& request) {
  const PairCounts found = count_tree_pairs(index, queries_of(queries), span_of(radii),
                                            {.weights = span_of(weights),
                                             .query_weights = span_of(query_weights),
                                             .cumulative = cumulative,
                                             .threads = request.options.threads,
                                             .stats = request.options.stats,
                                             .progress = request.options.progress});
  return std::tuple(found.counts, found.weights);
}

auto pair_list(const Searchable& index, double radius, const Request& request) {
  return list_tree_pairs(index, radius, request.options);
}

}  // namespace

void bind_pair_counts(IndexClass& index) {
  index.def("count_pairs", pair_counts, WithoutGil()).def("list_pairs", pair_list, WithoutGil());
}

}  // namespace nearmost::python
