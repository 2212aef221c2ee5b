// An inverted index of one tile of sparse rows: for each column in use, the rows that hold it.
#pragma once

#include "nearmost/detail/core/buffer.hpp"
#include "nearmost/detail/core/cost_model.hpp"
#include "nearmost/detail/scan/filter.hpp"

namespace nearmost::detail {

/// Fibonacci hashing into [0, size), where `size` is a power of two above 1.
inline std::size_t hash_column(std::int64_t column, std::size_t size) {
  const auto spare_bits = static_cast<unsigned>(std::countl_zero(size - 1));
  return static_cast<std::uint64_t>(column) * 0x9E3779B97F4A7C15U >> spare_bits;
}

/// A Bloom filter, with one hash, of the columns that need lists. An empty one passes every column.
using ColumnFilter = std::vector<bool>;

inline ColumnFilter filter_of(std::span<const std::int64_t> columns) {
  ColumnFilter filter(std::bit_ceil(2 + 32 * columns.size()));
  for (const std::int64_t column : columns) filter[hash_column(column, filter.size())] = true;
  return filter;
}

/// An Entry names a row, counting from the tile's first. Each list has one for every nonzero value
/// of its column, in ascending order of row.
template <class Entry>
class Postings {
 public:
  using List = std::span<const Entry>;

  Postings() = default;

  /// Checks the rows, and sorts their values by column with a counting sort. entries_of(row)
  /// returns a function that gives the Entry for the row's i-th value.
  template <class EntriesOf>
  Postings(const Rows& data, Range tile, const ColumnFilter& wanted, const EntriesOf& entries_of) {
    check_sparse_rows(data, tile, Role::data);
    const auto stored = static_cast<std::size_t>(data.offsets[tile.end] - data.offsets[tile.begin]);
    // With few columns, giving each its own slot is quicker than hashing or filtering them.
    if (data.columns > (wanted.empty() ? 4 * stored : stored / 4)) columns_.assign(16, -1);
    starts_.resize((columns_.empty() ? data.columns : columns_.size()) + 1);
    const std::size_t filter_size = columns_.empty() ? 0 : wanted.size();
    const auto for_each_posted = [&](SparseRow row, const auto& use) {
      for (std::size_t i = 0; i < row.size(); ++i) {
        if (filter_size > 0 && !wanted[hash_column(row.columns[i], filter_size)]) continue;
        if (row.values[i] != 0) use(i, slot_of(row.columns[i]));
      }
    };
    for (std::size_t number = tile.begin, used = 0; number < tile.end; ++number) {
      const SparseRow row = SparseRow::of(data, number);
      for_each_posted(row, [&](std::size_t i, std::size_t slot) {
        if (starts_[slot]++ > 0 || columns_.empty()) return;
        columns_[slot] = row.columns[i];
        if (2 * ++used > columns_.size()) rehash();
      });
    }
    // Each slot's count becomes its end, and then its start as the list is filled backwards.
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    entries_ = Buffer<Entry>(starts_.back());
    for (std::size_t row = tile.size(); row-- > 0;) {
      const auto entry = entries_of(static_cast<std::uint16_t>(row));
      for_each_posted(SparseRow::of(data, tile.begin + row), [&](std::size_t i, std::size_t slot) {
        entries_[--starts_[slot]] = entry(i);
      });
    }
  }

  std::size_t slots() const { return starts_.size() - 1; }
  List list_at(std::size_t slot) const {
    return {entries_.data() + starts_[slot], entries_.data() + starts_[slot + 1]};
  }
  /// Empty for a column that no row holds.
  List list(std::int64_t column) const { return list_at(slot_of(column)); }

  /// The mean number of entries that a query visits for each of the tile's `rows`, if queries
  /// resemble those rows. A list counts as at most `max_size` entries.
  double visits_per_row(std::size_t rows, std::size_t max_size) const {
    std::size_t visits = 0;
    for (std::size_t slot = 0; slot < slots(); ++slot) {
      visits += list_at(slot).size() * std::min(list_at(slot).size(), max_size);
    }
    return static_cast<double>(visits) / static_cast<double>(rows * rows);
  }

  std::size_t bytes() const { return 8 * (starts_.size() + columns_.size()) + entries_.bytes(); }

 private:
  /// The slot of this column, or else a free one, by linear probing.
  std::size_t slot_of(std::int64_t column) const {
    if (columns_.empty()) return static_cast<std::size_t>(column);
    const std::size_t mask = columns_.size() - 1;
    std::size_t slot = hash_column(column, columns_.size());
    while (columns_[slot] != column && columns_[slot] >= 0) slot = (slot + 1) & mask;
    return slot;
  }

  [[gnu::noinline]] void rehash() {
    const auto columns = std::exchange(columns_, std::vector<std::int64_t>(2 * slots(), -1));
    const auto counts = std::exchange(starts_, std::vector<std::size_t>(columns_.size() + 1));
    for (std::size_t old = 0; old < columns.size(); ++old) {
      if (columns[old] < 0) continue;
      const std::size_t slot = slot_of(columns[old]);
      columns_[slot] = columns[old];
      starts_[slot] = counts[old];
    }
  }

  std::vector<std::int64_t> columns_;  // of each slot, or -1; if empty, a column is its own slot
  std::vector<std::size_t> starts_;
  Buffer<Entry> entries_;
};

/// Tiles are about equal, so that threads are equally busy.
inline Filter::Profile postings_profile(const Rows& data) {
  const std::size_t rows = divide_up(data.rows, divide_up(data.rows, cost::postings_tile));
  return {.plan = Plan::postings,
          .row_step = rows,
          .first_tile = rows,
          .max_tile = rows,
          .pair_cost = cost::posting_pair(0)};
}

/// make(Range) for each tile of the rows, in parallel.
template <class Make>
auto build_tiles(const Rows& data, Job& job, const Make& make) {
  const std::size_t rows = postings_profile(data).row_step;
  std::vector<decltype(make(Range{}))> tiles(divide_up(data.rows, rows));
  const double work = cost::real(data.rows) * cost::post_row(data.stored_values() / data.rows);
  job.for_each(tiles.size(), job.threads_for(work), [&](std::size_t t) {
    tiles[t] = make(Range{t * rows, std::min((t + 1) * rows, data.rows)});
  });
  return tiles;
}

}  // namespace nearmost::detail
