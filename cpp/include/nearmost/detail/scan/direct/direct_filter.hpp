// The screens that ask the metric itself about every pair.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "nearmost/detail/scan/dataset.hpp"
#include "nearmost/detail/scan/filter.hpp"

namespace nearmost::detail {

class DirectFilter final : public Filter {
 public:
  /// `plan` is `direct`, which works for any metric, or `lower_bounds` for a metric that has them.
  DirectFilter(const Dataset& dataset, Plan plan) : dataset_(dataset) {
    const MetricTraits& traits = dataset.space.traits();
    const auto width = static_cast<double>(traits.prepared_columns);
    const std::size_t tile =
        std::clamp<std::size_t>(3072 / traits.prepared_columns / 8 * 8, 8, 256);
    const double vectors = width / (width <= 16 ? 2 : simd::lanes<double>);
    profile_ = {.plan = plan,
                .first_tile = tile,
                .max_tile = tile,
                .max_block = dataset.block_up_to(64),
                .pair_cost = cost::direct_pair(vectors) + traits.extra_cost * width,
                .row_cost = dataset.read_cost()};
    if (plan == Plan::lower_bounds) {
      profile_.pair_cost =
          (cost::lower_bound_vector(width) + traits.extra_cost / 4 * width) / simd::lanes<double>;
      profile_.row_cost += cost::centre_row(width);
    }
  }

  std::unique_ptr<FilterWorker> worker(std::size_t /*max_queries*/) const override {
    return std::make_unique<Measuring>(dataset_, profile_.plan == Plan::lower_bounds);
  }

 private:
  class Measuring final : public FilterWorker {
   public:
    Measuring(const Dataset& dataset, bool lower_bounds)
        : dataset_(dataset), floors_(lower_bounds), queries_(dataset.space), rows_(dataset.space) {}

    void prepare(const Rows& queries, std::span<PreparedQuery> probes) override {
      queries_.load(queries, probes, false);
      for (PreparedQuery& probe : probes) probe.underestimate = floors_ ? infinity : 0;
    }

    void scan_tile(Range tile, std::span<ResultSet* const> results) override {
      if (results.size() <= 4 && !floors_) {
        rows_.for_runs(tile, [&](Range run) { measure(run, results); });
      } else {
        measure(tile, results);
      }
    }

   private:
    void measure(Range run, std::span<ResultSet* const> results) {
      const double* rows = rows_.rows(dataset_.data, run);
      if (floors_) rows = set_abreast(rows, run.size());
      const FittedMetric& metric = dataset_.space.metric();
      double* keys = reserve_values(keys_, run.size() + simd_padding);
      for (ResultSet* result : results) {
        if (result == nullptr) continue;
        const double* query = result->query().row;
        floors_ ? metric.lower_bounds(query, rows, run.size(), keys)
                : metric.distances(query, rows, nullptr, run.size(), keys);
        push_rows(*result, keys, run);
      }
    }

    const double* set_abreast(const double* rows, std::size_t count) {
      constexpr std::size_t lanes = simd::lanes<double>;
      const std::size_t width = dataset_.space.prepared_columns();
      double* abreast = reserve_aligned(abreast_, round_up(count, lanes) * width);
      for (std::size_t first = 0; first < count; first += lanes) {
        for (std::size_t c = 0; c < width; ++c) {
          simd::unrolled<lanes>([&](std::size_t lane) {
            abreast[first * width + c * lanes + lane] =
                rows[std::min(first + lane, count - 1) * width + c];
          });
        }
      }
      return abreast;
    }

    const Dataset& dataset_;
    bool floors_;
    RowReader queries_;
    RowReader rows_;
    std::vector<double> abreast_;
    std::vector<double> keys_;
  };

  const Dataset& dataset_;
};

}  // namespace nearmost::detail
