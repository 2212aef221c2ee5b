// For each row of a self-search, the other rows whose codes are nearest to its own.
#pragma once

#include "nearmost/detail/scan/quantized/panels.hpp"

namespace nearmost::detail {

/// A pair's value is an L2 kernel's (see kernels.hpp), and is the same in both directions.
///
/// Invariant: a row's list holds every row that was offered to it with a value at or below its
/// limit. Limits only fall. They aim to leave enough rows for the answer, but nothing relies on
/// that.
class CandidateLists {
 public:
  struct Entry {
    std::int32_t value;
    Id row;
  };

  /// A list aims at the rows within `band` steps beyond its k-th. `k` is 0 for a radius search.
  CandidateLists(std::size_t rows, std::size_t capacity, std::size_t k, double band)
      : capacity_(round_up(capacity, simd::lanes<std::int32_t>)),
        k_(k),
        band_(band),
        entries_(rows * capacity_),
        sizes_(rows),
        limits_(round_up(rows, 64), -1) {}

  std::size_t rows() const { return sizes_.size(); }
  std::span<const Entry> list(std::size_t row) const {
    return {&entries_[row * capacity_], sizes_[row]};
  }
  /// Each row's limit, padded to whole panels.
  const std::int32_t* limits() const { return limits_.data(); }

  /// Sets a row's first limit, to `band` beyond this many steps.
  void start(std::size_t row, double steps) { limits_[row] = limit_beyond(steps); }

  /// Threads may offer to different rows at once. Half of all offers are refused, so a branch on
  /// that could not be predicted.
  void offer(std::size_t row, Entry entry, std::vector<std::int32_t>& scratch) {
    Id& size = sizes_[row];
    entries_[row * capacity_ + size] = entry;
    size += entry.value <= limits_[row] ? 1 : 0;
    if (size == capacity_) shrink(row, scratch);
  }

 private:
  std::int32_t limit_beyond(double steps) const {
    return static_cast<std::int32_t>(std::min(value_of<Norm::l2>(steps + band_), INT32_MAX - 1.0));
  }

  /// Lowers the limit so that at least an eighth of the full list falls away.
  [[gnu::noinline]] void shrink(std::size_t row, std::vector<std::int32_t>& scratch) {
    const std::span list(&entries_[row * capacity_], capacity_);
    const std::span values(reserve_values(scratch, capacity_), capacity_);
    std::ranges::transform(list, values.begin(), &Entry::value);
    const std::size_t max_size = capacity_ - capacity_ / 8;
    std::int32_t limit = limits_[row];
    if (k_ > 0)
      limit = std::min(limit, limit_beyond(steps_of<Norm::l2>(bisect(values, k_).second)));
    if (count_up_to(values, limit) > max_size) limit = bisect(values, max_size).first;
    limits_[row] = limit;
    Id size = 0;
    for (const Entry entry : list) {
      list[size] = entry;
      size += entry.value <= limit ? 1 : 0;
    }
    sizes_[row] = std::min(size, static_cast<Id>(max_size));  // damaged codes can give any value
  }

  static std::size_t count_up_to(std::span<const std::int32_t> values, std::int32_t limit) {
    simd::Ints counts{};
    for (std::size_t at = 0; at < values.size(); at += simd::lanes<std::int32_t>) {
      counts -= simd::load<simd::Ints>(&values[at]) <= limit;  // a true lane is -1
    }
    return static_cast<std::size_t>(simd::sum(counts));
  }

  /// Two close limits: fewer than `rank` values are at or below the first, and at least that many
  /// at or below the second.
  static std::pair<std::int32_t, std::int32_t> bisect(std::span<const std::int32_t> values,
                                                      std::size_t rank) {
    std::int32_t low = -1;
    std::int32_t high = 0;
    for (const std::int32_t value : values) high = std::max(high, value);
    while (high - 1 - high / 256 > low) {
      const std::int32_t middle = std::midpoint(low, high);
      const bool is_enough = count_up_to(values, middle) >= rank;
      low = is_enough ? low : middle;
      high = is_enough ? middle : high;
    }
    return {low, high};
  }

  std::size_t capacity_;
  std::size_t k_;
  double band_;
  Buffer<Entry> entries_;
  std::vector<Id> sizes_;
  std::vector<std::int32_t> limits_;
};

}  // namespace nearmost::detail
