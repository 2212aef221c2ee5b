// Rules sparse rows out by adding up, in float32, the columns that they share with a query.
#pragma once

#include "nearmost/detail/scan/sparse/accumulator.hpp"

namespace nearmost::detail {

class SparseFilter final : public Filter {
  using Kind = SparseMetric::Kind;

 public:
  /// Checks the rows and builds their inverted index. If few queries are expected, it leaves that
  /// to the search, which indexes only the queries' columns, a tile at a time.
  SparseFilter(const Rows& data, SparseMetric metric, std::size_t queries, Job& job)
      : data_(data), metric_(metric), exponent_(median_exponent()) {
    profile_ = postings_profile(data);
    for (std::size_t row = 0; row < data.rows; ++row) {
      max_row_size_ = std::max(max_row_size_, SparseRow::of(data, row).size());
    }
    const std::size_t row_size = divide_up(data.stored_values(), data.rows);
    if (!cost::storing_postings_pays(data.rows, data.columns, row_size, queries)) {
      profile_.row_cost = cost::post_row(row_size);
      return;
    }
    tiles_ = build_tiles(data, job,
                         [&](Range rows) { return CodedTile(data, rows, metric, exponent_, {}); });
    const std::size_t rows = profile_.row_step;
    profile_.pair_cost = cost::posting_pair(tiles_[0].postings.visits_per_row(rows, rows / 8));
    max_coded_norm_ = 0;
    for (const CodedTile& tile : tiles_) {
      profile_.bytes += tile.bytes();
      max_coded_norm_ = std::max(max_coded_norm_, tile.max_coded_norm);
    }
  }

  std::unique_ptr<FilterWorker> worker(std::size_t /*max_queries*/) const override {
    return std::make_unique<Worker>(*this);
  }

 private:
  /// The power of two that brings a typical row to about 1, or 0 if that does as well.
  int median_exponent() const {
    const std::span offsets(data_.offsets, data_.rows + 1);
    const std::int64_t stored = offsets.back() - offsets.front();
    if (stored == 0 || metric_.is(Kind::cosine)) return 0;
    std::array<int, 31> exponents{};
    std::vector<double> scratch;
    for (std::int64_t i = 0; int& exponent : exponents) {
      const auto after = std::ranges::upper_bound(offsets, offsets.front() + i++ * stored / 31);
      const auto row = static_cast<std::size_t>(after - offsets.begin() - 1);
      exponent = exponent_of(metric_.terms(SparseRow::of(data_, row), scratch));
    }
    std::ranges::sort(exponents);
    return std::abs(exponents[15]) < 4 ? 0 : exponents[15];
  }

  class Worker final : public FilterWorker {
   public:
    explicit Worker(const SparseFilter& filter)
        : filter_(filter), accumulator_(filter.data_, filter.metric_) {}

    void prepare(const Rows& source, std::span<PreparedQuery> queries, Job& /*job*/) override {
      const SparseMetric& metric = filter_.metric_;
      const bool is_product = metric.is(Kind::inner_product);
      std::vector<std::int64_t> columns;
      for (SparseQuery* own = reserve_values(queries_, queries.size());
           PreparedQuery& query : queries) {
        own->row = own->reader.read(source, query.number, Role::queries);
        const Row terms = metric.terms(own->row, scratch_);
        const int exponent = is_product ? exponent_of(terms) : filter_.exponent_;
        own->assign(metric, terms, exponent);
        own->bound = {metric, own->coded_norm, std::min(terms.size(), filter_.max_row_size_),
                      filter_.exponent_, exponent};
        own->indicator = Indicator(own->row.values);
        own->ties.clear();
        query.sparse = &own->row;
        query.converter = BoundConverter(is_product ? -infinity : 0);
        query.underestimate = own->bound.underestimate(filter_.max_coded_norm_);
        if (!filter_.stores_rows())
          columns.insert(columns.end(), own->row.columns.begin(), own->row.columns.end());
        ++own;
      }
      if (!filter_.stores_rows()) wanted_ = filter_of(columns);
    }

    void scan_tile(Range rows, std::span<ResultSet* const> results) override {
      if (!filter_.stores_rows()) {
        tile_ = CodedTile(filter_.data_, rows, filter_.metric_, filter_.exponent_, wanted_);
      }
      const CodedTile& tile =
          filter_.stores_rows() ? filter_.tiles_[rows.begin / filter_.profile_.row_step] : tile_;
      for (std::size_t i = 0; i < results.size(); ++i) {
        if (results[i] == nullptr) continue;
        accumulator_.scan(tile, rows, queries_[i], *results[i]);
      }
    }

   private:
    const SparseFilter& filter_;
    Accumulator accumulator_;
    std::vector<SparseQuery> queries_;
    std::vector<double> scratch_;
    ColumnFilter wanted_;  // this and the tile are for a filter that stores no rows
    CodedTile tile_;
  };

  const Rows& data_;
  SparseMetric metric_;
  int exponent_;
  std::vector<CodedTile> tiles_;
  std::size_t max_row_size_ = 0;
  float max_coded_norm_ = std::numeric_limits<float>::infinity();
};

}  // namespace nearmost::detail
