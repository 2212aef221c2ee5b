// Rules sparse rows out by adding up, in float32, the columns that they share with a query.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "nearmost/detail/scan/sparse/gains.hpp"
#include "nearmost/detail/scan/sparse/tiles.hpp"

namespace nearmost::detail {

class SparseFilter final : public Filter {
  using Kind = SparseMetric::Kind;

 public:
  /// Reads and checks every row.
  SparseFilter(const Rows& data, SparseMetric metric, const WantedColumns& wanted, Job& job)
      : metric_(metric),
        exponent_(metric.is(Kind::cosine) ? 0 : usual_exponent(data)),
        tiles_(data, metric, exponent_, wanted, job) {
    profile_ = tiles_.profile();
    for (const Postings& tile : tiles_.all()) {
      longest_ = std::max(longest_, tile.longest());
      largest_bulk_ = std::max(largest_bulk_, tile.largest_coded_bulk());
    }
  }

  std::unique_ptr<FilterWorker> worker(std::size_t /*max_queries*/) const override {
    return std::make_unique<Adding>(*this);
  }

 private:
  /// The median among a few rows that are not empty, or 0 if that does as well.
  static int usual_exponent(const Rows& data) {
    const std::span offsets(data.offsets, data.rows + 1);
    const std::int64_t stored = offsets.back() - offsets.front();
    if (stored == 0) return 0;
    std::vector<int> exponents;
    for (std::int64_t i = 0; i < 31; ++i) {
      const auto after = std::ranges::upper_bound(offsets, offsets.front() + i * stored / 31);
      const auto row = static_cast<std::size_t>(after - offsets.begin() - 1);
      exponents.push_back(SparseCoder::exponent_of(SparseRow::of(data, row).values));
    }
    std::ranges::sort(exponents);
    const int median = exponents[exponents.size() / 2];
    return std::abs(median) < 4 ? 0 : median;
  }

  class Adding final : public FilterWorker {
   public:
    explicit Adding(const SparseFilter& filter)
        : filter_(filter), gains_(filter.metric_, filter.tiles_.all()[0].padded()) {}

    void prepare(const Rows& queries, std::span<PreparedQuery> probes, Job& /*job*/) override {
      const SparseMetric& metric = filter_.metric_;
      const bool is_product = metric.is(Kind::inner_product);
      reserve_values(readers_, probes.size());
      reserve_values(queries_, probes.size());
      for (std::size_t i = 0; i < probes.size(); ++i) {
        probes[i].sparse = &readers_[i].read(queries, probes[i].number, Role::queries);
        CodedQuery& query = queries_[i];
        query.row = *probes[i].sparse;
        const Row values = query.row.values;
        const int exponent = is_product ? SparseCoder::exponent_of(values) : filter_.exponent_;
        query.bulk = metric.bulk(values);
        const SparseCoder code(metric, values, query.bulk, exponent);
        code.encode(values, reserve_values(query.codes, values.size()));
        query.bound = {metric, code.bulk(), std::min(values.size(), filter_.longest_),
                       filter_.exponent_, exponent};
        probes[i].converter = BoundConverter(is_product ? -infinity : 0);
        probes[i].underestimate = query.bound.underestimate(filter_.largest_bulk_);
      }
    }

    void scan_tile(Range tile, std::span<ResultSet* const> results) override {
      const Postings& postings = filter_.tiles_.of(tile);
      for (std::size_t i = 0; i < results.size(); ++i) {
        if (results[i] == nullptr) continue;
        if (i + 2 < results.size()) {
          for (const std::int64_t column : queries_[i + 2].row.columns) postings.prefetch(column);
        }
        gains_.scan_tile(postings, tile, queries_[i], *results[i]);
      }
    }

   private:
    const SparseFilter& filter_;
    Gains gains_;
    std::vector<SparseReader> readers_;
    std::vector<CodedQuery> queries_;
  };

  SparseMetric metric_;
  int exponent_;
  PostedTiles tiles_;
  std::size_t longest_ = 0;
  float largest_bulk_ = 0;
};

}  // namespace nearmost::detail
