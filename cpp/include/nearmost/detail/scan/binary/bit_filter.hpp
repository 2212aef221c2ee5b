// Computes distances between rows of zeros and ones from popcounts of their packed bits.
#pragma once

#include "nearmost/detail/core/buffer.hpp"
#include "nearmost/detail/scan/binary/overlaps.hpp"
#include "nearmost/detail/scan/dataset.hpp"
#include "nearmost/detail/simd/bits.hpp"

namespace nearmost::detail {

/// Writes a bit for each value, set unless it is zero. A row's words lie `stride` apart, and the
/// next row's beside them. Returns whether every value is 0 or 1.
template <class T>
bool pack_bits(const T* rows, std::size_t count, std::size_t columns, std::uint32_t* words,
               std::size_t stride, std::vector<std::uint8_t>& scratch) {
  std::uint8_t* __restrict flags = reserve_values(scratch, count * columns + 32);
  std::uint8_t others = 0;
  for (std::size_t i = 0; i < count * columns; ++i) {
    flags[i] = rows[i] != 0 ? 1 : 0;
    others |= static_cast<std::uint8_t>(rows[i] != 1 ? flags[i] : 0);
  }
  for (std::size_t c = 0; c < columns; c += 32, words += stride) {
    const std::uint32_t used = UINT32_MAX >> (32 - std::min<std::size_t>(columns - c, 32));
    for (std::size_t i = 0; i < count; ++i)
      words[i] = simd::nonzero_bytes(flags + i * columns + c) & used;
  }
  return others == 0;
}

/// Stores the rows in panels, so that one query meets many of them at once. A panel holds the first
/// word of each of its rows, then the second, and so on.
class BitFilter final : public Filter {
 public:
  /// Null unless the metric is a formula on bit counts, and is boolean or meets only 0s and 1s.
  static std::shared_ptr<const Filter> make(const Dataset& dataset, Job& job) {
    if (!dataset.space.traits().counts_bits) return nullptr;
    const auto filter = std::make_shared<BitFilter>(dataset, job);
    return filter->is_valid_ ? filter : nullptr;
  }

  /// Reads and checks every row, unless it finds one that bits cannot stand for.
  BitFilter(const Dataset& dataset, Job& job)
      : dataset_(dataset),
        words_(divide_up(dataset.data.columns, 32)),
        ones_(round_up(dataset.data.rows, panel_rows)),
        bits_(ones_.size() * words_) {
    profile_ = {.plan = Plan::bits,
                .row_step = panel_rows,
                .first_tile = panel_rows,
                .max_tile = round_up(cost::bit_tile(words_), panel_rows),
                .max_block = cost::scan_block(dataset.data.columns, 256),
                .pair_cost = cost::bit_vector(words_) / lanes,
                .bytes = ones_.bytes() + bits_.bytes()};
    const std::vector<std::uint32_t> full(words_, UINT32_MAX);
    job.for_ranges(ones_.size() / panel_rows, panel_rows * dataset.read_cost(), [&](Range panels) {
      RowReader reader(dataset.space);
      std::vector<std::uint8_t> scratch;
      for (std::size_t panel = panels.begin; panel < panels.end && is_valid_; ++panel) {
        pack_panel(panel * panel_rows, reader, scratch);
        simd::store(&ones_[panel * panel_rows], shared_with(full.data(), panel * panel_rows));
      }
    });
  }

  std::unique_ptr<FilterWorker> worker(std::size_t /*max_queries*/) const override {
    return std::make_unique<Worker>(*this);
  }

 private:
  static constexpr std::size_t lanes = simd::lanes<std::uint32_t>;
  static constexpr std::size_t panel_rows = OverlapWorker::panel_rows;

  void pack_panel(std::size_t first, RowReader& reader, std::vector<std::uint8_t>& scratch) {
    const Rows& data = dataset_.data;
    std::uint32_t* bits = &bits_[first * words_];
    const std::size_t count = std::min(panel_rows, data.rows - first);
    if (count < panel_rows) std::fill_n(bits, panel_rows * words_, 0);
    const std::size_t run = 1 + 4096 / data.columns;
    for (std::size_t i = 0; i < count; i += run) {
      const Range some{first + i, first + std::min(i + run, count)};
      const auto pack = [&](const auto* rows) {
        return pack_bits(rows, some.size(), data.columns, bits + i, panel_rows, scratch);
      };
      const bool is_binary =
          data.element == Element::uint8 && data.is_contiguous()
              ? pack(static_cast<const std::uint8_t*>(data.values) + some.begin * data.columns)
              : pack(reader.rows(data, some));
      if (!is_binary && !dataset_.space.traits().is_boolean) is_valid_ = false;
    }
  }

  /// How many set bits each row of the panel at `first` shares with the query.
  [[gnu::always_inline]] SharedCounts shared_with(const std::uint32_t* query,
                                                  std::size_t first) const {
    constexpr std::size_t vectors = panel_rows / lanes;
    const std::uint32_t* bits = &bits_[first * words_];
    SharedCounts counts{};
    for (std::size_t word = 0; word < words_;) {
      std::array<simd::Words, vectors> partial{};
      const std::size_t end = std::min(words_, word + simd::max_partial_popcounts);
      for (; word < end; ++word) {
        simd::unrolled<vectors>([&](std::size_t v) {
          const auto rows = simd::load<simd::Words>(bits + word * panel_rows + v * lanes);
          partial[v] += simd::partial_popcount(rows & query[word]);
        });
      }
      simd::unrolled<vectors>(
          [&](std::size_t v) { counts[v] += simd::total_popcount(partial[v]); });
    }
    return counts;
  }

  class Worker final : public OverlapWorker {
   public:
    explicit Worker(const BitFilter& filter)
        : OverlapWorker(filter.dataset_.space.metric(), filter.ones_.data()),
          filter_(filter),
          reader_(filter.dataset_.space) {}

    void prepare(const Rows& source, std::span<PreparedQuery> queries, Job& job) override {
      reader_.load(source, queries, false, job);
      std::uint32_t* bits = reserve_values(bits_, queries.size() * filter_.words_);
      ones_.assign(queries.size(), 0);
      for (std::size_t i = 0; i < queries.size(); ++i) {
        // A query value other than 0 or 1 differs from every row's, but its bit differs only from
        // the zeros. So the counts then give only a lower bound.
        const bool is_binary = pack_bits(queries[i].row, 1, source.columns, bits, 1, scratch_);
        if (!is_binary && !filter_.dataset_.space.traits().is_boolean)
          queries[i].underestimate = infinity;
        for (std::size_t word = 0; word < filter_.words_; ++word)
          ones_[i] += std::popcount(*bits++);
      }
    }

    void scan_tile(Range tile, std::span<ResultSet* const> results) override {
      for (std::size_t i = 0; i < results.size(); ++i) {
        if (results[i] == nullptr) continue;
        const std::uint32_t* bits = &bits_[i * filter_.words_];
        scan(tile, ones_[i], *results[i],
             [&](std::size_t first) { return filter_.shared_with(bits, first); });
      }
    }

   private:
    const BitFilter& filter_;
    RowReader reader_;
    std::vector<std::uint8_t> scratch_;
    std::vector<std::int32_t> ones_;  // of each query
    std::vector<std::uint32_t> bits_;
  };

  const Dataset& dataset_;
  std::size_t words_;
  Buffer<std::int32_t> ones_;  // of each row
  Buffer<std::uint32_t> bits_;
  std::atomic<bool> is_valid_ = true;
};

}  // namespace nearmost::detail
