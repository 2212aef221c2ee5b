// Which rows a search may return: those that a mask allows, and those in the right group.
#pragma once

#include "nearmost/detail/core/buffer.hpp"
#include "nearmost/detail/core/lazy.hpp"
#include "nearmost/options.hpp"

namespace nearmost::detail {

/// A byte for each row, or none to allow them all.
struct RowMask {
  const std::uint8_t* bytes = nullptr;
  /// A row is allowed if its byte is larger. This is 0 for a mask of booleans. In a dynamic index,
  /// each byte is the version that removed its row.
  std::uint8_t version = 0;
  const Id* original_rows = nullptr;  ///< set if the index numbers its rows unlike the mask

  explicit operator bool() const { return bytes != nullptr; }

  /// The load is atomic, because a dynamic index changes bytes while it is searched. It does so
  /// only in ways that leave this result the same.
  bool allows(std::size_t row) const {
    if (bytes == nullptr) return true;
    const std::uint8_t* byte = bytes + (original_rows == nullptr ? row : original_rows[row]);
    return reinterpret_cast<const std::atomic<std::uint8_t>*>(byte)->load(
               std::memory_order_relaxed) > version;
  }
};

/// The smallest and the largest group among some rows.
struct GroupRange {
  std::int64_t low;
  std::int64_t high;
};

/// The groups of one index's rows.
struct RowGroups {
  Buffer<std::int64_t> of_row;
  Lazy<std::vector<GroupRange>> of_node;  ///< of its tree, if it is one
};

struct GroupFilter {
  Match match = Match::any;
  std::span<const std::int64_t> of_query = {};  ///< empty in a self-search, until `rows` is set
  const RowGroups* rows = nullptr;              ///< set by the index that has them

  /// Whether a query may want some row among those with these groups.
  bool may_accept(std::size_t query, GroupRange range) const {
    const std::int64_t own = of_query[query];
    return match == Match::same ? range.low <= own && own <= range.high
                                : range.low != own || range.high != own;
  }

  bool accepts(std::size_t query, std::size_t row) const {
    return rows == nullptr || (rows->of_row[row] == of_query[query]) == (match == Match::same);
  }
};

}  // namespace nearmost::detail
