// The filter that asks the metric about every pair: for its distance, or for a quicker lower bound.
#pragma once

#include "nearmost/detail/scan/dataset.hpp"
#include "nearmost/detail/scan/filter.hpp"

namespace nearmost::detail {

class DirectFilter final : public Filter {
 public:
  /// `plan` is `direct`, which works for any metric, or `lower_bounds` for a metric that has them.
  DirectFilter(const Dataset& dataset, Plan plan) : dataset_(dataset) {
    const MetricTraits& traits = dataset.space.traits();
    const auto width = static_cast<double>(traits.prepared_columns);
    const std::size_t tile = cost::direct_tile(traits.prepared_columns);
    const double vectors = width / (width <= 16 ? 2 : double{lanes});
    profile_ = {.plan = plan,
                .first_tile = tile,
                .max_tile = tile,
                .max_block = cost::scan_block(traits.prepared_columns, 64),
                .pair_cost = cost::direct_pair(vectors) + traits.extra_cost * width,
                .row_cost = dataset.read_cost()};
    if (plan == Plan::lower_bounds) {
      profile_.pair_cost =
          (cost::lower_bound_vector(width) + traits.extra_cost / 4 * width) / lanes;
      profile_.row_cost += cost::centre_row(width);
    }
  }

  std::unique_ptr<FilterWorker> worker(std::size_t /*max_queries*/) const override {
    if (dataset_.sparse_metric) return std::make_unique<SparseWorker>(dataset_);
    return std::make_unique<Worker>(dataset_, profile_.plan == Plan::direct);
  }

 private:
  static constexpr std::size_t lanes = simd::lanes<double>;

  class Worker final : public FilterWorker {
   public:
    Worker(const Dataset& dataset, bool is_exact)
        : dataset_(dataset), is_exact_(is_exact), queries_(dataset.space), rows_(dataset.space) {}

    void prepare(const Rows& source, std::span<PreparedQuery> queries, Job& job) override {
      queries_.load(source, queries, false, job);
      for (PreparedQuery& query : queries) query.underestimate = is_exact_ ? 0 : infinity;
    }

    void scan_tile(Range tile, std::span<ResultSet* const> results) override {
      const double* rows = rows_.rows(dataset_.data, tile);
      if (!is_exact_) rows = interleave(rows, tile.size());
      const FittedMetric& metric = dataset_.space.metric();
      double* reduced = reserve_values(reduced_, tile.size() + simd_padding);
      for (ResultSet* result : results) {
        if (result == nullptr) continue;
        const double* query = result->query().row;
        is_exact_ ? metric.distances(query, rows, nullptr, tile.size(), reduced)
                  : metric.lower_bounds(query, rows, tile.size(), reduced);
        push_rows(*result, reduced, tile);
        result->workspace().count_work(tile.size() * dataset_.data.columns / 16);
      }
    }

   private:
    /// Lays the rows out so that each vector holds one column of consecutive rows.
    const double* interleave(const double* rows, std::size_t count) {
      const std::size_t width = dataset_.space.prepared_columns();
      double* out = interleaved_.reserve(round_up(count, lanes) * width);
      for (std::size_t first = 0; first < count; first += lanes) {
        for (std::size_t c = 0; c < width; ++c) {
          simd::unrolled<lanes>([&](std::size_t lane) {
            out[first * width + c * lanes + lane] =
                rows[std::min(first + lane, count - 1) * width + c];
          });
        }
      }
      return out;
    }

    const Dataset& dataset_;
    bool is_exact_;
    RowReader queries_;
    RowReader rows_;
    Buffer<double> interleaved_;
    std::vector<double> reduced_;
  };

  /// Gives every row the bound minus infinity, so that the result set refines them all.
  class SparseWorker final : public FilterWorker {
   public:
    explicit SparseWorker(const Dataset& dataset) : dataset_(dataset) {}

    void prepare(const Rows& source, std::span<PreparedQuery> queries, Job& /*job*/) override {
      for (auto* reader = reserve_values(readers_, queries.size());
           PreparedQuery& query : queries) {
        query.sparse = &reader++->read(source, query.number, Role::queries);
        query.converter = BoundConverter(dataset_.space.traits().min_distance);
        query.underestimate = infinity;
      }
    }

    void scan_tile(Range tile, std::span<ResultSet* const> results) override {
      check_sparse_rows(dataset_.data, tile, Role::data);
      bounds_.resize(tile.size() + simd_padding, -infinity);
      for (ResultSet* result : results) {
        if (result != nullptr) push_rows(*result, bounds_.data(), tile);
      }
    }

   private:
    const Dataset& dataset_;
    std::vector<SparseReader> readers_;
    std::vector<double> bounds_;
  };

  const Dataset& dataset_;
};

}  // namespace nearmost::detail
