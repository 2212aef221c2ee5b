// The nonzero values of one row, from a table of either kind.
#pragma once

#include "nearmost/detail/core/checks.hpp"

namespace nearmost::detail {

/// Columns ascend. A value may be zero.
struct SparseRow {
  std::span<const std::int64_t> columns;
  std::span<const double> values;

  static SparseRow of(const Rows& sparse, std::size_t row) {
    const std::int64_t first = sparse.offsets[row];
    const auto size = static_cast<std::size_t>(sparse.offsets[row + 1] - first);
    return {{sparse.indices + first, size},
            {static_cast<const double*>(sparse.values) + first, size}};
  }

  std::size_t size() const { return values.size(); }

  /// Starts fetching the first few dozen values.
  void prefetch() const {
    for (std::size_t at = 0; at < std::min<std::size_t>(size(), 32); at += 8) {
      simd::prefetch(&columns[at]);
      simd::prefetch(&values[at]);
    }
  }

  /// Refuses NaN and infinity.
  void check(Role role, std::size_t number) const {
    if (all_finite(values.data(), size())) return;
    for (std::size_t i = 0; i < size(); ++i) {
      if (std::isfinite(values[i])) continue;
      throw_not_finite(values[i], role, number, static_cast<std::size_t>(columns[i]));
    }
  }
};

inline void check_sparse_rows(const Rows& table, Range rows, Role role) {
  check_in_order(rows, [&](std::size_t row) { SparseRow::of(table, row).check(role, row); });
}

class SparseReader {
 public:
  /// Refuses NaN and infinity. The result lasts until the next call.
  const SparseRow& read(const Rows& from, std::size_t number, Role role) {
    check_in_order({number, number + 1}, [&](std::size_t row) {
      row_ = from.is_sparse() ? SparseRow::of(from, row) : compress(from, row);
      row_.check(role, row);
    });
    return row_;
  }

 private:
  SparseRow compress(const Rows& dense, std::size_t number) {
    values_.resize(dense.columns);
    dense.read(number, 1, values_.data(), dense.columns);
    columns_.clear();
    for (std::size_t column = 0; column < dense.columns; ++column) {
      if (values_[column] == 0) continue;
      values_[columns_.size()] = values_[column];
      columns_.push_back(static_cast<std::int64_t>(column));
    }
    return {columns_, {values_.data(), columns_.size()}};
  }

  SparseRow row_;
  std::vector<std::int64_t> columns_;
  std::vector<double> values_;
};

}  // namespace nearmost::detail
