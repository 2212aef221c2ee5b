// Puts each sparse row's columns in order. Text vectorizers leave them unordered, and SciPy's sort
// takes a third as long as the whole search.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "bindings.hpp"

namespace nearmost::python {
namespace {

using Entry = std::pair<std::int64_t, double>;

/// False if a column is repeated. A short row is ranked by counting, which needs no branch.
bool order_row(std::span<std::int64_t> columns, double* values, std::vector<Entry>& scratch) {
  const std::size_t size = columns.size();
  Entry* entries = detail::room(scratch, size);
  std::size_t ranks = 0;
  for (std::size_t i = 0; i < size; ++i) {
    std::size_t rank = i;
    if (size <= 64) {
      rank = 0;
      for (const std::int64_t other : columns) rank += other < columns[i] ? 1U : 0U;
    }
    entries[rank] = {columns[i], values[i]};
    ranks += rank;
  }
  if (2 * ranks + size != size * size) return false;
  if (size > 64) std::ranges::sort(entries, entries + size, {}, &Entry::first);
  for (std::size_t i = 0; i < size; ++i) std::tie(columns[i], values[i]) = entries[i];
  return std::ranges::adjacent_find(columns) == columns.end();
}

/// In place. False, with the work unfinished, if a column is repeated or an offset is out of range.
bool order_columns(Contiguous<double> values, const Contiguous<std::int64_t>& offsets,
                   Contiguous<std::int64_t> indices) {
  const std::span bounds = span_of(offsets);
  const std::int64_t stored = std::min(values.size(), indices.size());
  double* first_value = values.mutable_data();
  std::int64_t* first_index = indices.mutable_data();
  const GilReleased released;
  std::vector<Entry> scratch;
  for (std::size_t row = 1; row < bounds.size(); ++row) {
    const std::int64_t begin = bounds[row - 1];
    const std::int64_t end = bounds[row];
    if (begin < 0 || end < begin || end > stored ||
        !order_row({first_index + begin, first_index + end}, first_value + begin, scratch)) {
      return false;
    }
  }
  return true;
}

}  // namespace

void bind_sparse_order(py::module_& module) { module.def("order_columns", order_columns); }

}  // namespace nearmost::python
