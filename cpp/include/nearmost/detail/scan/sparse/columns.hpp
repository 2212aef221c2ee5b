// Finds a column among those of some sparse rows, at a cost that ignores the column count.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "nearmost/detail/core/rows.hpp"

namespace nearmost::detail {

/// A hash of a column, below `size`, which is a power of two above 1.
inline std::size_t place_of(std::int64_t column, std::size_t size) {
  constexpr std::uint64_t golden = 0x9E3779B97F4A7C15;
  const auto spare_bits = static_cast<unsigned>(std::countl_zero(size - 1));
  return static_cast<std::uint64_t>(column) * golden >> spare_bits;
}

/// The columns that are worth posting, and a few others.
class WantedColumns {
 public:
  /// All of them.
  WantedColumns() = default;

  explicit WantedColumns(const Rows& queries)
      : flags_(std::bit_ceil(2 + 32 * queries.stored_values())), size_(flags_.size()) {
    for (std::int64_t at = queries.offsets[0]; at < queries.offsets[queries.rows]; ++at) {
      flags_[place_of(queries.indices[at], size_)] = true;
    }
  }

  bool are_all() const { return size_ == 0; }
  bool operator()(std::int64_t column) const {
    return are_all() || flags_[place_of(column, size_)];
  }

 private:
  std::vector<bool> flags_;
  std::size_t size_ = 0;
};

/// Gives each column that was added a slot of its own, in a hash table.
class ColumnSlots {
 public:
  std::size_t size() const { return columns_.size(); }

  /// The slot of this column, or else a free one.
  std::size_t find(std::int64_t column) const {
    std::size_t slot = place_of(column, size());
    while (columns_[slot] != column && columns_[slot] >= 0) slot = (slot + 1) & (size() - 1);
    return slot;
  }

  void prefetch(std::int64_t column) const { simd::prefetch(&columns_[place_of(column, size())]); }

  /// Adds one to the column's count. The slots may change, and the counts move with them.
  void count(std::int64_t column, std::vector<std::size_t>& counts) {
    const std::size_t slot = find(column);
    columns_[slot] = column;
    used_ += counts[slot]++ == 0 ? 1U : 0U;
    if (2 * used_ > size()) grow(counts);
  }

 private:
  void grow(std::vector<std::size_t>& counts) {
    const auto columns = std::exchange(columns_, std::vector<std::int64_t>(2 * size(), -1));
    const auto before = std::exchange(counts, std::vector<std::size_t>(size() + 1));
    for (std::size_t old = 0; old < columns.size(); ++old) {
      if (columns[old] < 0) continue;
      const std::size_t slot = find(columns[old]);
      columns_[slot] = columns[old];
      counts[slot] = before[old];
    }
  }

  std::vector<std::int64_t> columns_ = std::vector<std::int64_t>(16, -1);
  std::size_t used_ = 0;
};

}  // namespace nearmost::detail
