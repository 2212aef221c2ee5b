// Measures sparse rows under a metric that counts bits, from the columns that they share.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "nearmost/detail/scan/binary/overlaps.hpp"
#include "nearmost/detail/scan/dataset.hpp"
#include "nearmost/detail/scan/sparse/tiles.hpp"

namespace nearmost::detail {

class SetFilter final : public Filter {
 public:
  /// Fuller rows are counted sooner as bits.
  static bool suits(const Dataset& dataset) {
    const Rows& data = dataset.data;
    return dataset.space.traits().counts_bits && data.is_sparse() &&
           data.stored_values() / data.rows < data.columns / 40;
  }

  /// Reads and checks every row.
  SetFilter(const Dataset& dataset, Job& job)
      : dataset_(dataset),
        tiles_(dataset.data, *SparseMetric::named(InnerProduct::registered_name), 0, {}, job),
        ones_(dataset.data.rows + Overlaps::panel_rows) {
    for (std::size_t row = 0; row < dataset.data.rows; ++row) {
      const SparseRow held = SparseRow::of(dataset.data, row);
      ones_[row] = ones_of(held);
      is_exact_ = is_exact_ && is_counted_exactly(held);
    }
    profile_ = tiles_.profile();
    profile_.max_block = dataset.block_up_to(256);
    profile_.bytes += 4 * ones_.size();
  }

  std::unique_ptr<FilterWorker> worker(std::size_t /*max_queries*/) const override {
    return std::make_unique<Counting>(*this);
  }

 private:
  static std::int32_t ones_of(SparseRow row) {
    return static_cast<std::int32_t>(std::ssize(row.values) - std::ranges::count(row.values, 0.0));
  }

  /// Otherwise the columns where just one of two rows is zero are only some of those that differ.
  bool is_counted_exactly(SparseRow row) const {
    return dataset_.space.traits().reads_truth ||
           std::ranges::all_of(row.values, [](double value) { return value == 0 || value == 1; });
  }

  class Counting final : public FilterWorker {
   public:
    explicit Counting(const SetFilter& filter)
        : filter_(filter),
          overlaps_(filter.dataset_.space.metric(), filter.ones_.data()),
          shared_(round_up(filter.profile_.row_step, Overlaps::panel_rows)) {}

    void prepare(const Rows& queries, std::span<PreparedQuery> probes, Job& /*job*/) override {
      const MetricSpace& space = filter_.dataset_.space;
      Query* query = reserve_values(queries_, probes.size());
      for (PreparedQuery& probe : probes) {
        query->row = query->reader.read(queries, probe.number, Role::queries);
        query->overlap = {.ones = ones_of(query->row)};
        probe.converter = BoundConverter(space.traits().min_distance);
        if (!filter_.is_exact_ || !filter_.is_counted_exactly(query->row))
          probe.underestimate = infinity;
        // Exact keys never guess wrong, and are measured only where they stand for an undefined
        // distance, which takes a query without a one.
        if (probe.underestimate > 0 || query->overlap.ones == 0) {
          probe.row = reserve_values(query->dense, space.prepared_columns());
          space.reload(queries, probe.number, 1, query->dense.data());
        }
        ++query;
      }
    }

    void scan_tile(Range tile, std::span<ResultSet* const> results) override {
      const Postings& postings = filter_.tiles_.of(tile);
      std::int32_t* shared = shared_.data();
      for (std::size_t i = 0; i < results.size(); ++i) {
        if (results[i] == nullptr) continue;
        const SparseRow row = queries_[i].row;
        for (std::size_t at = 0; at < row.size(); ++at) {
          if (row.values[at] == 0) continue;
          for (const Postings::Entry& entry : postings.list(row.columns[at])) ++shared[entry.row];
        }
        overlaps_.scan_tile(tile, queries_[i].overlap, *results[i], [=](std::size_t first) {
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

    const SetFilter& filter_;
    Overlaps overlaps_;
    std::vector<std::int32_t> shared_;  // with each row of a tile; zero between queries
    std::vector<Query> queries_;
  };

  const Dataset& dataset_;
  PostedTiles tiles_;
  std::vector<std::int32_t> ones_;
  bool is_exact_ = true;
};

}  // namespace nearmost::detail
