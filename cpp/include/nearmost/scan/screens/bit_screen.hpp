// Measures rows of zeros and ones by counting bits, and divides only where a row may be near.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "nearmost/scan/screen.hpp"
#include "nearmost/scan/screens/bit_rows.hpp"

namespace nearmost::detail {

/// A metric's OverlapLimit for one query, in float32.
///
/// No weight is above 2 in size and no count above the n columns, so each term below is at most
/// 6 n. Their dozen roundings, and the one in a distance, add up to less than 64 n 2^-24.
class OverlapTest {
 public:
  OverlapTest() = default;
  OverlapTest(OverlapLimit limit, double ones, double columns)
      : per_one_(static_cast<float>(limit.differing)),
        per_shared_(static_cast<float>(limit.both - 2 * limit.differing)),
        most_(static_cast<float>((0x1p-18 - limit.columns) * columns - limit.differing * ones)) {}

  /// The rows of a panel that may be within the limit, as bits.
  std::uint64_t passing(const std::int32_t* ones, const BitRows::Counts& shared) const {
    const auto floats = [](simd::Ints v) { return __builtin_convertvector(v, simd::Floats); };
    const auto most = simd::splat<simd::Floats>(most_);
    std::uint64_t rows = 0;
    simd::unrolled<BitRows::vectors>([&](std::size_t v) {
      const simd::Floats own = floats(simd::load<simd::Ints>(ones + v * BitRows::lanes));
      const std::uint64_t some =
          simd::at_most(per_one_ * own + per_shared_ * floats(shared[v]), most);
      rows |= some << (v * BitRows::lanes);
    });
    return rows;
  }

 private:
  float per_one_ = 0;
  float per_shared_ = 0;
  float most_ = 0;
};

class BitScreen final : public Screen {
 public:
  /// Null unless the metric counts bits, and bits can stand for the rows.
  static std::shared_ptr<const Screen> make(const Corpus& corpus, Job& job) {
    const auto& [space, data] = corpus;
    const bool too_sparse = data.rows * data.columns / 8 > 8 * data.bytes();
    if (!space.traits().counts_bits || too_sparse) return nullptr;
    BitRows rows(corpus, job);
    return rows.valid() ? std::make_shared<BitScreen>(corpus, std::move(rows)) : nullptr;
  }

  BitScreen(const Corpus& corpus, BitRows rows) : corpus_(corpus), rows_(std::move(rows)) {
    profile_ = {
        .row_step = panel_rows,
        .first_tile = panel_rows,
        .largest_tile = round_up(1 + 8000 / rows_.words(), panel_rows),
        .largest_block = corpus.block_up_to(256),
        .pair_cost = 4 * static_cast<double>(rows_.words() + 3) / square<double>(BitRows::lanes),
        .measure_cost = corpus.measure_cost(),
        .bytes = rows_.bytes()};
  }

  SieveMaker sieves(std::size_t /*queries*/) const override {
    return [this] { return std::make_unique<Counting>(corpus_.space, rows_); };
  }

 private:
  static constexpr std::size_t panel_rows = BitRows::panel_rows;

  struct Query {
    std::uint32_t* bits = nullptr;
    std::int32_t ones = 0;
    OverlapTest test;
  };

  class Counting final : public Sieve {
   public:
    Counting(const Space& space, const BitRows& rows)
        : space_(space), rows_(rows), reader_(space), packer_(space.width()) {}

    void aim(const Rows& queries, std::span<Probe> probes) override {
      reader_.load(queries, probes, false);
      room(queries_, probes.size());
      std::uint32_t* bits = room(bits_, probes.size() * rows_.words());
      for (std::size_t i = 0; i < probes.size(); ++i) {
        Query& query = queries_[i];
        query.bits = bits + i * rows_.words();
        // Another value differs from every row's, and its bit from only some: a lower bound.
        const bool binary = packer_.pack(probes[i].row, 1, query.bits, 1);
        if (!binary && !space_.traits().reads_truth) probes[i].shortfall = infinity;
        query.ones = 0;
        for (const std::uint32_t word : std::span(query.bits, rows_.words()))
          query.ones += std::popcount(word);
        query.test = {};
      }
    }

    void sift(Range tile, std::span<Collector* const> collectors) override {
      for (std::size_t i = 0; i < collectors.size(); ++i) {
        if (collectors[i] == nullptr) continue;
        Query& query = queries_[i];
        for (std::size_t first = tile.begin; first < tile.end; first += panel_rows) {
          const BitRows::Counts shared = rows_.shared_with(query.bits, first);
          const std::uint64_t passing = query.test.passing(rows_.ones(first), shared);
          if (passing == 0) continue;
          const std::size_t end = std::min(first + panel_rows, tile.end);
          hold(first, passing & (UINT64_MAX >> (64 - (end - first))), shared);
          if (held_ >= batch) offer(end, query, *collectors[i]);
        }
        if (held_ > 0) offer(tile.end, query, *collectors[i]);
      }
    }

   private:
    static constexpr std::size_t batch = 8;  // of rows for the collector

    void hold(std::size_t first, std::uint64_t chosen, const BitRows::Counts& counts) {
      const auto shared = std::bit_cast<std::array<std::int32_t, panel_rows>>(counts);
      std::size_t held = held_;
      for (; chosen != 0; chosen &= chosen - 1, ++held) {
        const auto lane = static_cast<std::size_t>(std::countr_zero(chosen));
        positions_[held] = static_cast<Id>(first + lane);
        ones_[held] = *rows_.ones(first + lane);
        shared_[held] = shared[lane];
      }
      held_ = held;
    }

    /// Hands over the held rows, and tightens the test for those from `next` on.
    [[gnu::noinline]] void offer(std::size_t next, Query& query, Collector& collector) {
      const Measure& measure = space_.measure();
      const std::size_t count = std::exchange(held_, 0);
      const auto [keys, positions] = collector.tail();
      measure.from_overlap(query.ones, ones_.data(), shared_.data(), count, keys);
      const double most = collector.cutoff_from(positions_[0]);
      std::size_t kept = 0;
      for (std::size_t i = 0; i < count; ++i) {
        const double key = keys[kept] = simd::min(keys[i], infinity);
        positions[kept] = positions_[i];
        kept += key <= most ? 1U : 0U;
      }
      collector.admit(kept);
      const double cutoff = std::max(collector.cutoff_from(next), 0.0);
      query.test = {cutoff < 1 ? measure.overlap_limit(cutoff) : OverlapLimit{},
                    static_cast<double>(query.ones), static_cast<double>(space_.width())};
    }

    const Space& space_;
    const BitRows& rows_;
    RowReader reader_;
    BitPacker packer_;
    std::vector<Query> queries_;
    std::vector<std::uint32_t> bits_;
    std::size_t held_ = 0;
    std::array<Id, batch + panel_rows> positions_{};
    std::array<std::int32_t, batch + panel_rows> ones_{};
    std::array<std::int32_t, batch + panel_rows> shared_{};
  };

  const Corpus& corpus_;
  BitRows rows_;
};

}  // namespace nearmost::detail
