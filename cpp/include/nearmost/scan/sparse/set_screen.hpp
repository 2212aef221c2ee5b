// Measures sparse rows under a metric that counts bits, from the columns that they share.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "nearmost/scan/corpus.hpp"
#include "nearmost/scan/screens/overlaps.hpp"
#include "nearmost/scan/sparse/tiles.hpp"

namespace nearmost::detail {

class SetScreen final : public Screen {
 public:
  /// Fuller rows are counted sooner as bits.
  static bool suits(const Corpus& corpus) {
    const Rows& data = corpus.data;
    return corpus.space.traits().counts_bits && data.is_sparse() &&
           data.stored_values() / data.rows < data.columns / 40;
  }

  /// Reads and checks every row.
  SetScreen(const Corpus& corpus, Job& job)
      : corpus_(corpus),
        tiles_(corpus.data, *SparseMetric::named(InnerProduct::registered_name), 0, {}, job),
        ones_(corpus.data.rows + Overlaps::panel_rows) {
    for (std::size_t row = 0; row < corpus.data.rows; ++row) {
      const SparseRow held = SparseRow::of(corpus.data, row);
      ones_[row] = ones_of(held);
      is_exact_ = is_exact_ && is_counted_exactly(held);
    }
    profile_ = tiles_.profile();
    profile_.largest_block = corpus.block_up_to(256);
    profile_.measure_cost = corpus.measure_cost();
    profile_.bytes += 4 * ones_.size();
  }

  SieveMaker sieves(std::size_t /*queries*/) const override {
    return [this] { return std::make_unique<Counting>(*this); };
  }

 private:
  static std::int32_t ones_of(SparseRow row) {
    return static_cast<std::int32_t>(std::ssize(row.values) - std::ranges::count(row.values, 0.0));
  }

  /// Otherwise the columns where just one of two rows is zero are only some of those that differ.
  bool is_counted_exactly(SparseRow row) const {
    return corpus_.space.traits().reads_truth ||
           std::ranges::all_of(row.values, [](double value) { return value == 0 || value == 1; });
  }

  class Counting final : public Sieve {
   public:
    explicit Counting(const SetScreen& screen)
        : screen_(screen),
          overlaps_(screen.corpus_.space.measure(), screen.ones_.data()),
          shared_(round_up(screen.profile_.row_step, Overlaps::panel_rows)) {}

    void aim(const Rows& queries, std::span<Probe> probes) override {
      const Space& space = screen_.corpus_.space;
      Query* query = room(queries_, probes.size());
      for (Probe& probe : probes) {
        query->row = query->reader.read(queries, probe.number, Role::queries);
        query->overlap = {.ones = ones_of(query->row)};
        probe.margin = Margin(space.traits().least);
        if (!screen_.is_exact_ || !screen_.is_counted_exactly(query->row))
          probe.shortfall = infinity;
        // Exact keys never guess wrong, and are measured only where they stand for an undefined
        // distance, which takes a query without a one.
        if (probe.shortfall > 0 || query->overlap.ones == 0) {
          probe.row = room(query->dense, space.width());
          space.reload(queries, probe.number, 1, query->dense.data());
        }
        ++query;
      }
    }

    void sift(Range tile, std::span<Collector* const> collectors) override {
      const Postings& postings = screen_.tiles_.of(tile);
      std::int32_t* shared = shared_.data();
      for (std::size_t i = 0; i < collectors.size(); ++i) {
        if (collectors[i] == nullptr) continue;
        const SparseRow row = queries_[i].row;
        for (std::size_t at = 0; at < row.size(); ++at) {
          if (row.values[at] == 0) continue;
          for (const Postings::Entry& entry : postings.list(row.columns[at])) ++shared[entry.row];
        }
        overlaps_.sift(tile, queries_[i].overlap, *collectors[i], [=](std::size_t first) {
          Shared counts;
          simd::unrolled<std::tuple_size_v<Shared>>([&](std::size_t v) {
            std::int32_t* some = shared + (first - tile.begin) + v * Postings::lanes;
            counts[v] = simd::load<simd::Ints>(some);
            simd::store(some, simd::Ints{});
          });
          return counts;
        });
      }
    }

   private:
    struct Query {
      SparseReader reader;
      SparseRow row;
      OverlapQuery overlap;
      std::vector<double> dense;
    };

    const SetScreen& screen_;
    Overlaps overlaps_;
    std::vector<std::int32_t> shared_;  // with each row of a tile; zero between queries
    std::vector<Query> queries_;
  };

  const Corpus& corpus_;
  PostedTiles tiles_;
  std::vector<std::int32_t> ones_;
  bool is_exact_ = true;
};

}  // namespace nearmost::detail
