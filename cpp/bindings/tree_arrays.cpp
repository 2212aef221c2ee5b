// The nodes of an index's tree, as arrays.
#include <cstddef>
#include <cstdint>
#include <tuple>

#include "bindings.hpp"
#include "outline.hpp"

namespace nearmost::python {
namespace {

/// The row at each position, each node's begin and end, and its Outline.
auto tree_arrays(const Searchable& index) {
  const auto& stored = dynamic_cast<const detail::StoredTree&>(index.impl());
  const detail::Tree& tree = stored.tree();
  Buffer<std::int64_t> order(tree.size());
  std::ranges::copy(tree.order, order.begin());
  Buffer<std::int64_t> ranges(2 * tree.nodes.size());
  for (std::size_t node = 0; node < tree.nodes.size(); ++node) {
    ranges[2 * node] = tree.nodes[node].begin;
    ranges[2 * node + 1] = tree.nodes[node].end;
  }
  detail::Job job;
  const auto [lows, highs, centres, radii] = detail::outline_of(stored, job);
  return std::tuple(order, ranges, lows, highs, centres, radii);
}

}  // namespace

void bind_tree_arrays(IndexClass& index) { index.def("tree_arrays", tree_arrays, WithoutGil()); }

}  // namespace nearmost::python
