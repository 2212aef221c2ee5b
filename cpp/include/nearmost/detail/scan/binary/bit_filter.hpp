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

#include "nearmost/detail/scan/binary/bit_rows.hpp"
#include "nearmost/detail/scan/filter.hpp"

namespace nearmost::detail {

class BitFilter final : public Filter {
 public:
  /// Null unless the metric counts bits, and bits can stand for the rows.
  static std::shared_ptr<const Filter> make(const Dataset& dataset, Job& job) {
    if (!dataset.space.traits().counts_bits) return nullptr;
    BitRows rows(dataset, job);
    return rows.valid() ? std::make_shared<BitFilter>(dataset, std::move(rows)) : nullptr;
  }

  BitFilter(const Dataset& dataset, BitRows rows) : dataset_(dataset), rows_(std::move(rows)) {
    profile_ = {.plan = Plan::bits,
                .row_step = panel_rows,
                .first_tile = panel_rows,
                .max_tile = round_up(1 + 8000 / rows_.words(), panel_rows),
                .max_block = dataset.block_up_to(256),
                .pair_cost = cost::bit_vector(rows_.words()) / BitRows::lanes,
                .bytes = rows_.bytes()};
  }

  std::unique_ptr<FilterWorker> worker(std::size_t /*max_queries*/) const override {
    return std::make_unique<Counting>(dataset_.space, rows_);
  }

 private:
  static constexpr std::size_t panel_rows = BitRows::panel_rows;

  class Counting final : public FilterWorker {
   public:
    Counting(const MetricSpace& space, const BitRows& rows)
        : space_(space),
          rows_(rows),
          reader_(space),
          packer_(space.prepared_columns()),
          overlaps_(space.metric(), rows.ones()) {}

    void prepare(const Rows& queries, std::span<PreparedQuery> probes, Job& job) override {
      reader_.load(queries, probes, false, job);
      reserve_values(queries_, probes.size());
      reserve_values(bits_, probes.size() * rows_.words());
      for (std::size_t i = 0; i < probes.size(); ++i) {
        // Another value differs from every row's, and its bit from only some: a lower bound.
        const bool binary = packer_.pack(probes[i].row, 1, bits_of(i), 1);
        if (!binary && !space_.traits().reads_truth) probes[i].underestimate = infinity;
        queries_[i] = {};
        for (const std::uint32_t word : std::span(bits_of(i), rows_.words()))
          queries_[i].ones += std::popcount(word);
      }
    }

    void scan_tile(Range tile, std::span<ResultSet* const> results) override {
      for (std::size_t i = 0; i < results.size(); ++i) {
        if (results[i] == nullptr) continue;
        overlaps_.scan_tile(
            tile, queries_[i], *results[i],
            [&, bits = bits_of(i)](std::size_t first) { return rows_.shared_with(bits, first); });
      }
    }

   private:
    std::uint32_t* bits_of(std::size_t query) { return &bits_[query * rows_.words()]; }

    const MetricSpace& space_;
    const BitRows& rows_;
    RowReader reader_;
    BitPacker packer_;
    Overlaps overlaps_;
    std::vector<OverlapQuery> queries_;
    std::vector<std::uint32_t> bits_;
  };

  const Dataset& dataset_;
  BitRows rows_;
};

}  // namespace nearmost::detail
