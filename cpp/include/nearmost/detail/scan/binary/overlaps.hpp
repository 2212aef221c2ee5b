// Turns counts of shared columns into distances, and divides only where a row may be near.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "nearmost/detail/result/result_set.hpp"

namespace nearmost::detail {

/// How many true columns each row of a panel shares with a query.
using Shared = std::array<simd::Ints, 4>;

/// A metric's OverlapLimit for one query, in float32.
///
/// No weight is above 2 in size, and the rows share no more than the query's ones. So a dozen
/// roundings add up to less than 2^-18 of the sum of both rows' ones and the term for the n
/// columns. The roundings in a distance and in the weights add less than 2^-48 n.
class OverlapTest {
 public:
  OverlapTest() = default;
  OverlapTest(OverlapLimit limit, double ones, double columns)
      : per_one_(static_cast<float>(limit.differing - 0x1p-18)),
        per_shared_(static_cast<float>(limit.both - 2 * limit.differing)),
        most_(static_cast<float>((0x1p-48 + 0x1p-18 * std::abs(limit.columns) - limit.columns) *
                                     columns +
                                 (0x1p-18 - limit.differing) * ones)),
        // Then a row that shares nothing has a sum above 0, though perhaps by too little to show.
        needs_shared_(ones > 0 && limit.columns >= 0 && limit.differing >= 0 &&
                      limit.columns + limit.differing > 0) {}

  /// The rows of a panel that may be within the limit, as bits.
  std::uint64_t passing(const std::int32_t* ones, const Shared& shared) const {
    const auto floats = [](simd::Ints v) { return __builtin_convertvector(v, simd::Floats); };
    const auto most = simd::splat<simd::Floats>(most_);
    std::uint64_t rows = 0;
    simd::unrolled<std::tuple_size_v<Shared>>([&](std::size_t v) {
      const simd::Floats own = floats(simd::load<simd::Ints>(ones + v * lanes));
      const std::uint64_t some =
          simd::at_most(per_one_ * own + per_shared_ * floats(shared[v]), most);
      rows |= some << (v * lanes);
    });
    if (rows == 0 || !needs_shared_) return rows;
    simd::unrolled<std::tuple_size_v<Shared>>([&](std::size_t v) {
      rows &= ~(std::uint64_t{simd::at_most(shared[v], simd::Ints{})} << (v * lanes));
    });
    return rows;
  }

 private:
  static constexpr std::size_t lanes = simd::vector_bytes / 4;

  float per_one_ = 0;
  float per_shared_ = 0;
  float most_ = 0;
  bool needs_shared_ = false;
};

struct OverlapQuery {
  std::int32_t ones = 0;
  OverlapTest test = {};
};

/// One thread's, for a metric that counts bits.
class Overlaps {
 public:
  static constexpr std::size_t panel_rows = sizeof(Shared) / sizeof(std::int32_t);

  /// `ones` has each row's true columns, and may be read to a whole panel past any row.
  Overlaps(const FittedMetric& measure, const std::int32_t* ones)
      : metric_(measure), row_ones_(ones) {}

  /// Offers the rows of the tile, where shared_from(row) gives the counts of the next panel.
  template <class Count>
  void scan_tile(Range tile, OverlapQuery& query, ResultSet& result, const Count& shared_from) {
    for (std::size_t first = tile.begin; first < tile.end; first += panel_rows) {
      const Shared shared = shared_from(first);
      const std::uint64_t passing = query.test.passing(row_ones_ + first, shared);
      if (passing == 0) continue;
      const std::size_t end = std::min(first + panel_rows, tile.end);
      hold(first, passing & (UINT64_MAX >> (64 - (end - first))), shared);
      if (held_ >= batch) offer(end, query, result);
    }
    if (held_ > 0) offer(tile.end, query, result);
  }

 private:
  static constexpr std::size_t batch = 8;  // of rows for the collector

  void hold(std::size_t first, std::uint64_t chosen, const Shared& counts) {
    const auto shared = std::bit_cast<std::array<std::int32_t, panel_rows>>(counts);
    std::size_t held = held_;
    for (; chosen != 0; chosen &= chosen - 1, ++held) {
      const auto lane = static_cast<std::size_t>(std::countr_zero(chosen));
      positions_[held] = static_cast<Id>(first + lane);
      ones_[held] = row_ones_[first + lane];
      shared_[held] = shared[lane];
    }
    held_ = held;
  }

  /// Hands over the held rows, and tightens the test for those from `next` on.
  [[gnu::noinline]] void offer(std::size_t next, OverlapQuery& query, ResultSet& result) {
    const std::size_t count = std::exchange(held_, 0);
    const double most = result.threshold_from(positions_[0]);
    result.push([&](CandidateBlock& block) {
      metric_.from_overlap(query.ones, ones_.data(), shared_.data(), count, block.reduced);
      for (std::size_t i = 0; i < count; ++i) {
        const double distance = simd::min(block.reduced[i], infinity);
        block.add(distance, positions_[i], distance <= most);
      }
    });
    const double threshold = std::max(result.threshold_from(next), 0.0);
    query.test = {threshold < 1 ? metric_.overlap_limit(threshold) : OverlapLimit{},
                  static_cast<double>(query.ones), static_cast<double>(metric_.traits().columns)};
  }

  const FittedMetric& metric_;
  const std::int32_t* row_ones_;
  std::size_t held_ = 0;
  std::array<Id, batch + panel_rows> positions_{};
  std::array<std::int32_t, batch + panel_rows> ones_{};
  std::array<std::int32_t, batch + panel_rows> shared_{};
};

}  // namespace nearmost::detail
