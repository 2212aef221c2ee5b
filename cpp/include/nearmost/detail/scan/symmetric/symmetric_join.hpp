// Fills the candidate lists of a self-search from half of the products that a scan would take.
#pragma once

#include "nearmost/detail/scan/symmetric/candidate_lists.hpp"

namespace nearmost::detail {

/// Offers each pair of two rows to both their lists, and computes its value only once.
template <class K>
class SymmetricJoin {
  using Layout = Panels<K>;

 public:
  /// The rows are cut into blocks, which meet as in a round-robin tournament. No block plays twice
  /// in one round, so the threads need no locks.
  static void run(const Layout& panels, std::size_t columns, std::size_t tile,
                  CandidateLists& lists, std::size_t team, Job& job) {
    const std::size_t rows = lists.rows();
    const std::size_t blocks = 2 * team * cost::matches_per_thread;
    const auto block = [&](std::size_t number) {
      const Range part = Range{0, divide_up(rows, Layout::rows)}.part(number, blocks);
      return Range{std::min(part.begin * Layout::rows, rows),
                   std::min(part.end * Layout::rows, rows)};
    };
    for (std::size_t round = 0; round < blocks; ++round) {
      job.share(blocks / 2, team, [&](Job::Tasks& tasks) {
        SymmetricJoin join(panels, columns, tile, lists, job);
        for (std::size_t match = 0; tasks.take(match);) {
          const std::size_t others = blocks - 1;
          const std::size_t a = match == 0 ? others : (round + match) % others;
          const std::size_t b = (round + others - match) % others;
          if (round > 0) join.meet(block(std::min(a, b)), block(std::max(a, b)));
          if (round == 0) join.meet(block(a), block(a)), join.meet(block(b), block(b));
          job.credit(rows / blocks / (blocks / 2));
        }
      });
    }
  }

 private:
  SymmetricJoin(const Layout& panels, std::size_t columns, std::size_t tile, CandidateLists& lists,
                Job& job)
      : panels_(panels),
        stride_(code_stride(columns)),
        tile_(tile),
        lists_(lists),
        job_(job),
        codes_(cost::max_quantized_block * stride_),
        records_(Layout::group * tile / Layout::rows),
        panel_numbers_(records_.size()) {}

  /// Offers the pairs of one of the queries and a later one of the rows.
  void meet(Range queries, Range rows) {
    for (std::size_t first = queries.begin; first < queries.end; first += biases_.size()) {
      const Range some{first, std::min(first + biases_.size(), queries.end)};
      for (std::size_t i = 0; i < some.size(); ++i) {
        biases_[i] = panels_.read_as_query(first + i, &codes_[i * stride_]);
      }
      for (std::size_t at = rows.begin; at < rows.end; at += tile_) {
        job_.checkpoint();
        const std::size_t end = std::min(at + tile_, rows.end);
        for (std::size_t i = 0; i < some.size() && first + i < end; i += Layout::group) {
          scan_group(first, {i, std::min(i + Layout::group, some.size())},
                     {std::max(at, first + i), end});
        }
      }
    }
  }

  /// `slots` count from the row `first`.
  void scan_group(std::size_t first, Range slots, Range rows) {
    const std::int32_t* limits = lists_.limits();
    typename Layout::Query group[Layout::group];
    for (std::size_t i = 0; i < Layout::group; ++i) {
      const std::size_t slot = std::min(slots.begin + i, slots.end - 1);
      group[i] = {.number = first + slot,
                  .codes = &codes_[slot * stride_],
                  .bias = biases_[slot],
                  .threshold = limits[first + slot],
                  .records = &records_[i * tile_ / Layout::rows],
                  .panels = &panel_numbers_[i * tile_ / Layout::rows]};
    }
    panels_.template compare_group<Layout::group, true>(
        {rows.begin / Layout::rows, divide_up(rows.end, Layout::rows)}, group, limits);
    for (const auto& query : std::span(group, slots.size())) {
      const auto own = static_cast<Id>(query.number);
      for (std::size_t i = 0; i < query.count; ++i) {
        const std::size_t start = query.panels[i] * Layout::rows;
        const auto offer = [&](std::size_t lane, std::int32_t value) {
          const auto row = static_cast<Id>(start + lane);
          if (row <= own || row >= rows.end) return;
          lists_.offer(own, {value, row}, scratch_);
          lists_.offer(row, {value, own}, scratch_);
        };
        Layout::for_passing(query.records[i], limits[own], offer, limits + start);
      }
    }
  }

  const Layout& panels_;
  std::size_t stride_;
  std::size_t tile_;
  CandidateLists& lists_;
  Job& job_;
  std::vector<typename K::Code> codes_;
  std::array<std::int32_t, cost::max_quantized_block> biases_{};
  Buffer<typename Layout::Record> records_;
  Buffer<std::uint32_t> panel_numbers_;
  std::vector<std::int32_t> scratch_;
};

}  // namespace nearmost::detail
