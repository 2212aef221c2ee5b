// Measures rows of zeros and ones by counting bits.
#pragma once

#include <algorithm>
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

class BitScreen final : public Screen {
 public:
  /// Null unless the metric counts bits, and bits can stand for the rows.
  static std::shared_ptr<const Screen> make(const Corpus& corpus, Job& job) {
    if (!corpus.space.traits().counts_bits) return nullptr;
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

  class Counting final : public Sieve {
   public:
    Counting(const Space& space, const BitRows& rows)
        : space_(space),
          rows_(rows),
          reader_(space),
          packer_(space.width()),
          overlaps_(space.measure(), rows.ones()) {}

    void aim(const Rows& queries, std::span<Probe> probes) override {
      reader_.load(queries, probes, false);
      room(queries_, probes.size());
      room(bits_, probes.size() * rows_.words());
      for (std::size_t i = 0; i < probes.size(); ++i) {
        // Another value differs from every row's, and its bit from only some: a lower bound.
        const bool binary = packer_.pack(probes[i].row, 1, bits_of(i), 1);
        if (!binary && !space_.traits().reads_truth) probes[i].shortfall = infinity;
        queries_[i] = {};
        for (const std::uint32_t word : std::span(bits_of(i), rows_.words()))
          queries_[i].ones += std::popcount(word);
      }
    }

    void sift(Range tile, std::span<Collector* const> collectors) override {
      for (std::size_t i = 0; i < collectors.size(); ++i) {
        if (collectors[i] == nullptr) continue;
        overlaps_.sift(
            tile, queries_[i], *collectors[i],
            [&, bits = bits_of(i)](std::size_t first) { return rows_.shared_with(bits, first); });
      }
    }

   private:
    std::uint32_t* bits_of(std::size_t query) { return &bits_[query * rows_.words()]; }

    const Space& space_;
    const BitRows& rows_;
    RowReader reader_;
    BitPacker packer_;
    Overlaps overlaps_;
    std::vector<OverlapQuery> queries_;
    std::vector<std::uint32_t> bits_;
  };

  const Corpus& corpus_;
  BitRows rows_;
};

}  // namespace nearmost::detail
