// Computes distances between rows of zeros and ones from popcounts of their packed bits.
#pragma once

#include "nearmost/detail/scan/binary/bit_panels.hpp"

namespace nearmost::detail {

/// It stores the rows' bits, unless they are packed already. Then a second copy would double the
/// index, so each worker lays out each tile as it comes.
class BitFilter final : public Filter {
 public:
  /// Null unless the metric is a formula on bit counts, and is boolean or meets only 0s and 1s.
  static std::shared_ptr<const Filter> make(const Dataset& dataset, Job& job) {
    if (!dataset.space.traits().counts_bits) return nullptr;
    const auto filter = std::make_shared<BitFilter>(dataset);
    return dataset.data.is_packed() || filter->store(job) ? filter : nullptr;
  }

  explicit BitFilter(const Dataset& dataset) : dataset_(dataset) {
    const std::size_t words = divide_up(dataset.data.columns, 32);
    profile_ = {.plan = Plan::bits,
                .row_step = BitPanels::rows,
                .first_tile = BitPanels::rows,
                .max_tile = round_up(cost::bit_tile(words), BitPanels::rows),
                .max_block = cost::scan_block(dataset.data.columns, 256),
                .pair_cost = cost::bit_vector(words) / simd::lanes<std::uint32_t>,
                .row_cost = cost::read_row(2 * words)};
  }

  std::unique_ptr<FilterWorker> worker(std::size_t /*max_queries*/) const override {
    return std::make_unique<Worker>(*this);
  }

 private:
  /// Reads and checks every row. Returns false if it finds one that bits cannot stand for.
  bool store(Job& job) {
    const Rows& data = dataset_.data;
    BitPanels& panels = stored_.emplace(data.rows, data.columns);
    std::atomic<bool> is_valid = true;
    job.for_ranges(divide_up(data.rows, BitPanels::rows), BitPanels::rows * dataset_.read_cost(),
                   [&](Range part) {
                     RowReader reader(dataset_.space);
                     std::vector<std::uint8_t> scratch;
                     for (std::size_t panel = part.begin; panel < part.end && is_valid; ++panel) {
                       const std::size_t first = panel * BitPanels::rows;
                       if (!panels.fill(first, data, first, reader, scratch) &&
                           !dataset_.space.traits().is_boolean)
                         is_valid = false;
                     }
                   });
    profile_.row_cost = 0;
    profile_.bytes = panels.bytes();
    return is_valid;
  }

  class Worker final : public OverlapWorker {
   public:
    explicit Worker(const BitFilter& filter)
        : OverlapWorker(filter.dataset_.space.metric()),
          dataset_(filter.dataset_),
          reader_(dataset_.space),
          panels_(filter.stored_ ? *filter.stored_
                                 : BitPanels(filter.profile_.max_tile, dataset_.data.columns)) {}

    void prepare(const Rows& source, std::span<PreparedQuery> queries, Job& job) override {
      reader_.load(source, queries, false, job);
      std::uint32_t* bits = reserve_values(bits_, queries.size() * panels_.words());
      ones_.assign(queries.size(), 0);
      for (std::size_t i = 0; i < queries.size(); ++i) {
        // A query value other than 0 or 1 differs from every row's, but its bit differs only from
        // the zeros. So the counts then give only a lower bound.
        const bool is_binary = pack_bits(queries[i].row, 1, source.columns, bits, 1, scratch_);
        if (!is_binary && !dataset_.space.traits().is_boolean) queries[i].underestimate = infinity;
        for (const std::uint32_t* end = bits + panels_.words(); bits < end; ++bits) {
          if (dataset_.data.is_packed()) *bits = reversed_in_bytes(*bits);
          ones_[i] += std::popcount(*bits);
        }
      }
    }

    void scan_tile(Range tile, std::span<ResultSet* const> results) override {
      const bool is_packed = dataset_.data.is_packed();
      const std::size_t origin = is_packed ? tile.begin : 0;
      for (std::size_t first = tile.begin; is_packed && first < tile.end; first += panel_rows) {
        panels_.fill(first - origin, dataset_.data, first, reader_, scratch_);
      }
      for (std::size_t i = 0; i < results.size(); ++i) {
        if (results[i] == nullptr) continue;
        const auto query = [bits = &bits_[i * panels_.words()]](std::size_t word) {
          return bits[word];
        };
        scan(tile, panels_.ones() + (tile.begin - origin), ones_[i], *results[i],
             [&](std::size_t first) { return panels_.count(first - origin, query); });
      }
    }

   private:
    const Dataset& dataset_;
    RowReader reader_;
    BitPanels panels_;  // of all the rows, or of one tile
    std::vector<std::uint8_t> scratch_;
    std::vector<std::int32_t> ones_;  // of each query
    std::vector<std::uint32_t> bits_;
  };

  const Dataset& dataset_;
  std::optional<BitPanels> stored_;
};

}  // namespace nearmost::detail
