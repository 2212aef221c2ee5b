// Computes distances between sparse rows from the number of columns that they share, for a metric
// such as jaccard that is a formula on such counts.
#pragma once

#include "nearmost/detail/scan/binary/overlaps.hpp"
#include "nearmost/detail/scan/dataset.hpp"
#include "nearmost/detail/scan/sparse/postings.hpp"

namespace nearmost::detail {

class SetFilter final : public Filter {
 public:
  static bool suits(const Dataset& dataset) {
    const Rows& data = dataset.data;
    return dataset.space.traits().counts_bits && data.is_sparse() &&
           cost::sets_beat_bits(data.stored_values() / data.rows, data.columns);
  }

  /// Reads and checks every row.
  SetFilter(const Dataset& dataset, Job& job)
      : dataset_(dataset), ones_(dataset.data.rows + OverlapWorker::panel_rows) {
    const auto entries_of = [](std::uint16_t row) { return [row](std::size_t) { return row; }; };
    tiles_ = build_tiles(dataset.data, job, [&](Range rows) {
      return Postings<std::uint16_t>(dataset.data, rows, {}, entries_of);
    });
    for (std::size_t row = 0; row < dataset.data.rows; ++row) {
      const SparseRow stored = SparseRow::of(dataset.data, row);
      ones_[row] = ones_of(stored);
      is_exact_ = is_exact_ && is_counted_exactly(stored);
    }
    profile_ = postings_profile(dataset.data);
    profile_.max_block = cost::scan_block(dataset.data.columns, 256);
    profile_.pair_cost = cost::posting_pair(tiles_[0].visits_per_row(profile_.row_step, SIZE_MAX));
    for (const auto& tile : tiles_) profile_.bytes += tile.bytes() + 4 * profile_.row_step;
  }

  std::unique_ptr<FilterWorker> worker(std::size_t /*max_queries*/) const override {
    return std::make_unique<Worker>(*this);
  }

 private:
  static std::int32_t ones_of(SparseRow row) {
    return static_cast<std::int32_t>(std::ssize(row.values) - std::ranges::count(row.values, 0.0));
  }

  /// If not, two rows may also differ where neither is zero, and the counts give a lower bound.
  bool is_counted_exactly(SparseRow row) const {
    return dataset_.space.traits().is_boolean ||
           std::ranges::all_of(row.values, [](double value) { return value == 0 || value == 1; });
  }

  class Worker final : public OverlapWorker {
   public:
    explicit Worker(const SetFilter& filter)
        : OverlapWorker(filter.dataset_.space.metric()),
          filter_(filter),
          shared_(round_up(filter.profile_.row_step, panel_rows)) {}

    void prepare(const Rows& source, std::span<PreparedQuery> queries, Job& /*job*/) override {
      const MetricSpace& space = filter_.dataset_.space;
      for (Query* own = reserve_values(queries_, queries.size()); PreparedQuery& query : queries) {
        own->row = own->reader.read(source, query.number, Role::queries);
        own->ones = ones_of(own->row);
        query.converter = BoundConverter(space.traits().min_distance);
        if (!filter_.is_exact_ || !filter_.is_counted_exactly(own->row))
          query.underestimate = infinity;
        // Refining needs the dense row. An exact distance is refined only if it is NaN, which
        // happens only for a query of all zeros.
        if (query.underestimate > 0 || own->ones == 0) {
          query.row = reserve_values(own->dense, space.prepared_columns());
          space.reload(source, query.number, 1, own->dense.data());
        }
        ++own;
      }
    }

    void scan_tile(Range tile, std::span<ResultSet* const> results) override {
      const auto& postings = filter_.tiles_[tile.begin / filter_.profile_.row_step];
      std::int32_t* shared = shared_.data();
      for (std::size_t i = 0; i < results.size(); ++i) {
        if (results[i] == nullptr) continue;
        const SparseRow row = queries_[i].row;
        for (std::size_t at = 0; at < row.size(); ++at) {
          if (row.values[at] == 0) continue;
#pragma GCC unroll 4
          for (const std::uint16_t other : postings.list(row.columns[at])) ++shared[other];
        }
        scan(tile, &filter_.ones_[tile.begin], queries_[i].ones, *results[i],
             [=](std::size_t first) {
               SharedCounts counts;
               simd::unrolled<std::tuple_size_v<SharedCounts>>([&](std::size_t v) {
                 std::int32_t* some = shared + (first - tile.begin) + v * simd::lanes<std::int32_t>;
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
      std::int32_t ones = 0;
      std::vector<double> dense;
    };

    const SetFilter& filter_;
    std::vector<std::int32_t> shared_;  // with each row of a tile; zero between queries
    std::vector<Query> queries_;
  };

  const Dataset& dataset_;
  std::vector<Postings<std::uint16_t>> tiles_;
  std::vector<std::int32_t> ones_;
  bool is_exact_ = true;
};

}  // namespace nearmost::detail
