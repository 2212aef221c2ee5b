// One tile of sparse rows, turned round: for each column in use, the rows that hold it.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "nearmost/data/buffer.hpp"
#include "nearmost/parallel.hpp"
#include "nearmost/scan/sparse_codes.hpp"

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
  WantedColumns() : flags_(2, true) {}

  explicit WantedColumns(const Rows& queries)
      : flags_(std::bit_ceil(2 + 32 * std::min(queries.stored_values(), queries.columns))) {
    for (std::int64_t at = queries.offsets[0]; at < queries.offsets[queries.rows]; ++at) {
      flags_[place_of(queries.indices[at], size_)] = true;
    }
  }

  bool operator()(std::int64_t column) const { return flags_[place_of(column, size_)]; }

 private:
  std::vector<bool> flags_;
  std::size_t size_ = flags_.size();
};

class Postings {
 public:
  /// So that a float32 sum for each row stays in the fastest cache.
  static constexpr std::size_t most_rows = 8192;
  static constexpr std::size_t lanes = simd::width / sizeof(float);

  /// A column's codes. Without `rows`, there is one for each of the padded() rows.
  struct List {
    const std::uint16_t* rows;
    const float* codes;
    std::size_t size;
  };

  Postings() = default;

  /// Reads and checks the rows.
  Postings(const Rows& data, Range tile, const SparseMetric& metric, int exponent,
           const WantedColumns& wanted)
      : slots_(16), bulks_(tile.size()), coded_bulks_(round_up(tile.size(), lanes)) {
    count_columns(data, tile, wanted);
    lay_out_lists();
    for (std::size_t row = 0; row < tile.size(); ++row) {
      const SparseRow values = SparseRow::of(data, tile.begin + row);
      bulks_[row] = metric.bulk(values.values);
      if (!std::isfinite(bulks_[row])) values.check(Role::data, tile.begin + row);
      const SparseCoder code(metric, values.values, bulks_[row], exponent);
      for (std::size_t i = 0; i < values.size(); ++i) {
        if (values.values[i] == 0 || !wanted(values.columns[i])) continue;
        post(slots_[find(values.columns[i])], row, code(values.values[i]));
      }
      coded_bulks_[row] = code.bulk();
      least_bulk_ = std::min(least_bulk_, bulks_[row]);
      largest_coded_bulk_ = simd::max(code.bulk(), largest_coded_bulk_);
      longest_ = std::max(longest_, values.size());
    }
  }

  /// Empty for a column that no row holds.
  List list(std::int64_t column) const {
    const Slot& slot = slots_[find(column)];
    if (is_full(slot)) return {nullptr, &full_codes_[slot.at], padded()};
    return {rows_.data() + slot.at, codes_.data() + slot.at, slot.size};
  }

  void prefetch(std::int64_t column) const {
    __builtin_prefetch(&slots_[place_of(column, slots_.size())]);
  }

  std::size_t padded() const { return coded_bulks_.size(); }
  double bulk(std::size_t row) const { return bulks_[row]; }
  const float* coded_bulks() const { return coded_bulks_.data(); }
  double least_bulk() const { return least_bulk_; }
  float largest_coded_bulk() const { return largest_coded_bulk_; }
  /// The most values in one row.
  std::size_t longest() const { return longest_; }
  /// Rough nanoseconds that the lists take for a query like these rows, for each of them.
  double pair_cost() const { return cost_ / square(static_cast<double>(bulks_.size())); }

  std::size_t bytes() const {
    return slots_.size() * sizeof(Slot) + rows_.bytes() + codes_.bytes() + full_codes_.bytes() +
           12 * padded();
  }

 private:
  /// An entry of a hash table, so that the column count costs nothing.
  struct Slot {
    std::int64_t column = -1;
    std::uint64_t at : 48 = 0;
    std::uint64_t size : 16 = 0;
  };

  /// The slot of this column, or else the free one where it belongs.
  std::size_t find(std::int64_t column) const {
    const std::size_t mask = slots_.size() - 1;
    std::size_t at = place_of(column, slots_.size());
    while (slots_[at].column != column && slots_[at].column >= 0) at = (at + 1) & mask;
    return at;
  }

  /// Adding a whole vector of codes costs about as much as adding two single ones.
  bool is_full(const Slot& slot) const { return std::size_t{slot.size} * 8 > padded(); }

  void count_columns(const Rows& data, Range tile, const WantedColumns& wanted) {
    const auto* values = static_cast<const double*>(data.values);
    std::size_t used = 0;
    for (std::int64_t at = data.offsets[tile.begin]; at < data.offsets[tile.end]; ++at) {
      if (values[at] == 0 || !wanted(data.indices[at])) continue;
      Slot& slot = slots_[find(data.indices[at])];
      slot.column = data.indices[at];
      used += slot.size++ == 0 ? 1U : 0U;
      if (2 * used <= slots_.size()) continue;
      for (const Slot& old : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
        if (old.column >= 0) slots_[find(old.column)] = old;
      }
    }
  }

  /// Points each short list's slot at its end, from where post() fills it backwards.
  void lay_out_lists() {
    std::size_t listed = 0;
    std::size_t full = 0;
    for (Slot& slot : slots_) {
      const std::size_t size = slot.size;
      slot.at = (is_full(slot) ? std::exchange(full, full + padded()) : listed += size) & most_at;
      cost_ += 0.5 * static_cast<double>(size * std::min(size, padded() / 8));
    }
    rows_ = Buffer<std::uint16_t>(listed);
    codes_ = Buffer<float>(listed);
    full_codes_ = Buffer<float>(full);
    std::ranges::fill(full_codes_, 0.0F);
  }

  void post(Slot& slot, std::size_t row, float code) {
    if (is_full(slot)) {
      full_codes_[slot.at + row] = code;
    } else {
      rows_[--slot.at] = static_cast<std::uint16_t>(row);
      codes_[slot.at] = code;
    }
  }

  static constexpr std::uint64_t most_at = (std::uint64_t{1} << 48U) - 1;

  std::vector<Slot> slots_;
  Buffer<std::uint16_t> rows_;
  Buffer<float> codes_;
  Buffer<float> full_codes_;
  std::vector<double> bulks_;
  std::vector<float> coded_bulks_;
  double least_bulk_ = SparseMetric::large_bulk;
  float largest_coded_bulk_ = 0;
  std::size_t longest_ = 0;
  double cost_ = 0;
};

}  // namespace nearmost::detail
