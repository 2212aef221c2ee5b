// Turns counts of shared columns into distances. A linear test on the counts comes first, so that
// only the rows that may be near cost a division.
#pragma once

#include "nearmost/detail/scan/filter.hpp"

namespace nearmost::detail {

/// How many true columns each row of a panel shares with a query.
using SharedCounts = std::array<simd::Ints, 4>;

/// A metric's OverlapLimit for one query, in float32: a row can be within the threshold only if a
/// weighted sum of its counts is at most 0. A row's "ones" are its true columns.
///
/// No weight is above 2 in size, and the rows share no more than the query's ones. So a dozen
/// roundings add up to less than 2^-18 of the sum of both rows' ones and the term for the n
/// columns. The roundings in a distance and in the weights add less than 2^-48 n.
class OverlapTest {
 public:
  OverlapTest(OverlapLimit limit, double ones, double columns)
      : per_one_(static_cast<float>(limit.differing - 0x1p-18)),
        per_shared_(static_cast<float>(limit.both - 2 * limit.differing)),
        limit_(static_cast<float>((0x1p-48 + 0x1p-18 * std::abs(limit.columns) - limit.columns) *
                                      columns +
                                  (0x1p-18 - limit.differing) * ones)),
        // With such weights, a row that shares nothing has a sum above 0, though perhaps by less
        // than the allowance for rounding. So it is ruled out separately.
        needs_shared_(ones > 0 && limit.columns >= 0 && limit.differing >= 0 &&
                      limit.columns + limit.differing > 0) {}

  /// The rows of a panel that may be within the limit, as bits.
  std::uint64_t passing(const std::int32_t* ones, const SharedCounts& shared) const {
    const auto limit = simd::splat<simd::Floats>(limit_);
    std::uint64_t rows = 0;
    simd::unrolled<std::tuple_size_v<SharedCounts>>([&](std::size_t v) {
      const simd::Floats own = simd::to_floats(simd::load<simd::Ints>(ones + v * lanes));
      const std::uint64_t some =
          simd::at_most(per_one_ * own + per_shared_ * simd::to_floats(shared[v]), limit);
      rows |= some << (v * lanes);
    });
    if (rows == 0 || !needs_shared_) return rows;
    simd::unrolled<std::tuple_size_v<SharedCounts>>([&](std::size_t v) {
      rows &= ~(std::uint64_t{simd::at_most(shared[v], simd::Ints{})} << (v * lanes));
    });
    return rows;
  }

 private:
  static constexpr std::size_t lanes = simd::lanes<float>;

  float per_one_;
  float per_shared_;
  float limit_;
  bool needs_shared_;
};

/// The part of a filter's worker that turns counts into candidates, for a metric that counts bits.
class OverlapWorker : public FilterWorker {
 public:
  static constexpr std::size_t panel_rows = sizeof(SharedCounts) / sizeof(std::int32_t);

 protected:
  explicit OverlapWorker(const FittedMetric& metric) : metric_(metric) {}

  /// Searches a tile for a query with this many ones. `tile_ones` has those of the tile's rows, and
  /// may be read to the end of a panel. shared_from(row) returns the SharedCounts of the panel that
  /// begins at that row.
  template <class Count>
  void scan(Range tile, const std::int32_t* tile_ones, std::int32_t ones, ResultSet& result,
            const Count& shared_from) {
    OverlapTest test = flush(tile.begin, ones, result);
    for (std::size_t first = tile.begin; first < tile.end; first += panel_rows) {
      const SharedCounts counts = shared_from(first);
      std::uint64_t chosen = test.passing(tile_ones + (first - tile.begin), counts);
      if (chosen == 0) continue;
      const std::size_t end = std::min(first + panel_rows, tile.end);
      const auto shared = std::bit_cast<std::array<std::int32_t, panel_rows>>(counts);
      std::size_t size = size_;
      for (chosen &= UINT64_MAX >> (64 - (end - first)); chosen != 0; chosen &= chosen - 1) {
        const auto lane = static_cast<std::size_t>(std::countr_zero(chosen));
        rows_[size] = static_cast<Id>(first + lane);
        row_ones_[size] = tile_ones[first - tile.begin + lane];
        shared_counts_[size++] = shared[lane];
      }
      size_ = size;
      if (size >= batch) test = flush(end, ones, result);
    }
    if (size_ > 0) flush(tile.end, ones, result);
  }

 private:
  static constexpr std::size_t batch = 8;  // rows that pass are pushed once there are this many

  /// Pushes the rows that have passed so far, and returns the test for those from `next` on.
  [[gnu::noinline]] OverlapTest flush(std::size_t next, std::int32_t ones, ResultSet& result) {
    result.push([&](CandidateBlock& block) {
      if (size_ == 0) return;
      const double threshold = result.threshold_from(rows_[0]);
      metric_.from_overlap(ones, row_ones_.data(), shared_counts_.data(), size_, block.reduced);
      for (std::size_t i = 0, size = std::exchange(size_, 0); i < size; ++i) {
        const double distance = simd::min(block.reduced[i], infinity);
        block.add(distance, rows_[i], distance <= threshold);
      }
    });
    const double threshold = std::max(result.threshold_from(next), 0.0);
    return {threshold < 1 ? metric_.overlap_limit(threshold) : OverlapLimit{},
            static_cast<double>(ones), static_cast<double>(metric_.traits().columns)};
  }

  const FittedMetric& metric_;
  std::size_t size_ = 0;  // of the three arrays below, which describe the rows that have passed
  std::array<Id, batch + panel_rows> rows_{};
  std::array<std::int32_t, batch + panel_rows> row_ones_{};
  std::array<std::int32_t, batch + panel_rows> shared_counts_{};
};

}  // namespace nearmost::detail
