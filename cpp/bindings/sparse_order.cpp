// Puts each sparse row's columns in order. Text vectorizers leave them unordered, and SciPy's sort
// takes a third as long as the whole search.
#include <algorithm>
#include <atomic>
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

/// A rank sort of a short row, which needs no branch. It reads up to a vector past the row's end,
/// and returns false if a column is repeated.
bool order_by_rank(std::span<std::int64_t> columns, double* values, Entry* entries) {
  using Columns = simd::Vector<std::int64_t>;
  const std::size_t size = columns.size();
  std::size_t total = 0;
  for (std::size_t first = 0; first < size; first += simd::lanes<double>) {
    const auto some = simd::load<Columns>(&columns[first]);
    Columns ranks{};
    for (const std::int64_t other : columns) ranks -= other < some;  // a true lane is -1
    for (std::size_t i = first; i < std::min(size, first + simd::lanes<double>); ++i) {
      const auto rank = static_cast<std::size_t>(ranks[i - first]);
      entries[rank] = {columns[i], values[i]};
      total += rank;
    }
  }
  return 2 * total + size == size * size;
}

/// False if a column is repeated.
bool order_row(std::span<std::int64_t> columns, double* values, bool has_padding,
               std::vector<Entry>& scratch) {
  const std::size_t size = columns.size();
  const std::span entries(detail::reserve_values(scratch, size), size);
  if (size <= 64 && has_padding) {
    if (!order_by_rank(columns, values, entries.data())) return false;
  } else {
    for (std::size_t i = 0; i < size; ++i) entries[i] = {columns[i], values[i]};
    std::ranges::sort(entries, {}, &Entry::first);
    if (std::ranges::adjacent_find(entries, {}, &Entry::first) != entries.end()) return false;
  }
  for (std::size_t i = 0; i < size; ++i) std::tie(columns[i], values[i]) = entries[i];
  return true;
}

/// In place. False, with the work unfinished, if a column is repeated or an offset is out of range.
bool order_columns(Contiguous<double> values, const Contiguous<std::int64_t>& offsets,
                   Contiguous<std::int64_t> indices, int threads) {
  const std::span bounds = span_of(offsets);
  const std::int64_t stored = std::min(values.size(), indices.size());
  double* first_value = values.mutable_data();
  std::int64_t* first_index = indices.mutable_data();
  const GilReleased released;
  if (bounds.empty() || bounds.front() < 0 || bounds.back() > stored ||
      !std::ranges::is_sorted(bounds))
    return false;
  const std::size_t rows = bounds.size() - 1;
  std::atomic<bool> distinct{true};
  detail::Job(threads).for_ranges(
      rows, detail::cost::sort_value * static_cast<double>(stored) / static_cast<double>(rows + 1),
      [&](detail::Range part) {
        std::vector<Entry> scratch;
        for (std::size_t row = part.begin; row < part.end; ++row) {
          const std::int64_t begin = bounds[row];
          const std::int64_t end = bounds[row + 1];
          const bool has_padding = bounds[part.end] - end >= std::int64_t{detail::simd_padding};
          if (!order_row({first_index + begin, first_index + end}, first_value + begin, has_padding,
                         scratch))
            distinct = false;
        }
      });
  return distinct;
}

}  // namespace

void bind_sparse_order(py::module_& module) { module.def("order_columns", order_columns); }

}  // namespace nearmost::python
