// One tile of sparse rows, turned round: for each column in use, the rows that hold it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <optional>
#include <span>
#include <vector>

#include "nearmost/detail/core/buffer.hpp"
#include "nearmost/detail/scan/sparse/codes.hpp"
#include "nearmost/detail/scan/sparse/columns.hpp"

namespace nearmost::detail {

class Postings {
 public:
  /// So that a float32 sum for each row stays in the fastest cache.
  static constexpr std::size_t max_rows = 8192;
  static constexpr std::size_t lanes = simd::lanes<float>;

  struct [[gnu::packed]] Entry {
    float code;
    std::uint16_t row;
  };
  using List = std::span<const Entry>;

  Postings() = default;

  /// Reads and checks the rows.
  Postings(const Rows& data, Range tile, const SparseMetric& metric, int exponent,
           const WantedColumns& wanted)
      : bulks_(tile.size()), coded_bulks_(round_up(tile.size(), lanes)) {
    const auto stored = static_cast<std::size_t>(data.offsets[tile.end] - data.offsets[tile.begin]);
    // Posting every column in a slot of its own is quicker than asking which are wanted.
    if (data.columns <= (wanted.are_all() ? 4 * stored : stored / 4)) {
      starts_.resize(data.columns + 1);
      fill(
          data, tile, metric, exponent, [](std::int64_t /*column*/) { return true; },
          [starts = starts_.data()](std::int64_t column) { ++starts[column]; },
          [](std::int64_t column) { return static_cast<std::size_t>(column); });
    } else {
      starts_.resize(slots_.emplace().size() + 1);
      fill(
          data, tile, metric, exponent, wanted,
          [&](std::int64_t column) { slots_->count(column, starts_); },
          [&](std::int64_t column) { return slots_->find(column); });
    }
    spread_long_lists();
  }

  /// Empty for a column that no row holds.
  List list(std::int64_t column) const {
    return list_at(slots_ ? slots_->find(column) : static_cast<std::size_t>(column));
  }

  /// Adding a whole vector of codes costs about as much as adding two single ones.
  bool is_long(List list) const { return list.size() * 8 > padded(); }

  /// A long list's code for each of the padded() rows, or 0 where it has none.
  const float* spread(List list) const {
    const auto rank = std::ranges::lower_bound(long_lists_, list.data()) - long_lists_.begin();
    return &spread_[static_cast<std::size_t>(rank) * padded()];
  }

  void prefetch(std::int64_t column) const {
    slots_ ? slots_->prefetch(column) : simd::prefetch(starts_.data() + column);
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
    return starts_.size() * (slots_ ? 16 : 8) + entries_.bytes() + spread_.bytes() + 12 * padded();
  }

 private:
  List list_at(std::size_t slot) const {
    return {entries_.data() + starts_[slot], entries_.data() + starts_[slot + 1]};
  }

  /// A counting sort. Each slot's start is first its count, then its end, and is filled backwards.
  template <class Wanted, class Count, class Slot>
  void fill(const Rows& data, Range tile, SparseMetric metric, int exponent, const Wanted& wanted,
            const Count& count, const Slot& slot_of) {
    const auto* values = static_cast<const double*>(data.values);
    for (std::int64_t at = data.offsets[tile.begin], end = data.offsets[tile.end]; at < end; ++at) {
      if (wanted(data.indices[at]) && values[at] != 0) count(data.indices[at]);
    }
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    entries_ = Buffer<Entry>(starts_.back());
    Entry* entries = entries_.data();
    std::size_t* starts = starts_.data();
    std::vector<float> code_room;
    for (std::size_t row = 0; row < tile.size(); ++row) {
      const SparseRow held = SparseRow::of(data, tile.begin + row);
      bulks_[row] = metric.bulk(held.values);
      if (!std::isfinite(bulks_[row])) held.check(Role::data, tile.begin + row);
      const SparseCoder code(metric, held.values, bulks_[row], exponent);
      float* codes = reserve_values(code_room, held.size());
      code.encode(held.values, codes);
      for (std::size_t i = 0; i < held.size(); ++i) {
        if (!wanted(held.columns[i]) || held.values[i] == 0) continue;
        entries[--starts[slot_of(held.columns[i])]] = {codes[i], static_cast<std::uint16_t>(row)};
      }
      coded_bulks_[row] = code.bulk();
      least_bulk_ = std::min(least_bulk_, bulks_[row]);
      largest_coded_bulk_ = simd::max(code.bulk(), largest_coded_bulk_);
      longest_ = std::max(longest_, held.size());
    }
  }

  void spread_long_lists() {
    std::vector<List> lists;
    std::size_t steps = 0;
    for (std::size_t slot = 0; slot + 1 < starts_.size(); ++slot) {
      const List list = list_at(slot);
      steps += list.size() * std::min(list.size(), padded() / 8);
      if (is_long(list)) lists.push_back(list);
    }
    cost_ = 0.5 * static_cast<double>(steps);
    spread_ = Buffer<float>(lists.size() * padded());
    std::ranges::fill(spread_, 0.0F);
    for (const List list : lists) {
      float* codes = &spread_[long_lists_.size() * padded()];
      for (const Entry entry : list) codes[entry.row] = entry.code;
      long_lists_.push_back(list.data());
    }
  }

  std::optional<ColumnSlots> slots_;  // without them, a column is its own slot
  std::vector<std::size_t> starts_;
  Buffer<Entry> entries_;
  std::vector<const Entry*> long_lists_;
  Buffer<float> spread_;
  std::vector<double> bulks_;
  std::vector<float> coded_bulks_;
  double least_bulk_ = SparseMetric::large_bulk;
  float largest_coded_bulk_ = 0;
  std::size_t longest_ = 0;
  double cost_ = 0;
};

}  // namespace nearmost::detail
