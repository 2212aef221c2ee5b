// Measures every pair of sparse rows as they are.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "nearmost/detail/metric/sparse.hpp"
#include "nearmost/detail/scan/filter.hpp"

namespace nearmost::detail {

class MergeFilter final : public Filter {
 public:
  MergeFilter(const Rows& data, SparseMetric metric) : data_(data), metric_(metric) {
    profile_ = {.first_tile = 256, .largest_tile = 256, .pair_cost = 100, .measure_cost = 100};
  }

  SieveMaker workers(std::size_t /*queries*/) const override {
    return [this] { return std::make_unique<Merging>(*this); };
  }

 private:
  class Merging final : public FilterWorker {
   public:
    explicit Merging(const MergeFilter& filter) : filter_(filter) {}

    void aim(const Rows& queries, std::span<PreparedQuery> probes) override {
      SparseReader* reader = reserve_values(readers_, probes.size());
      for (PreparedQuery& probe : probes)
        probe.sparse = &reader++->read(queries, probe.number, Role::queries);
    }

    void scan_tile(Range tile, std::span<ResultSet* const> results) override {
      for (ResultSet* result : results) {
        for (std::size_t row = tile.begin; result != nullptr && row < tile.end; ++row) {
          const SparseRow other = SparseRow::of(filter_.data_, row);
          result->offer(static_cast<Id>(row),
                        filter_.metric_(*result->probe().sparse, other, scratch_));
        }
      }
    }

   private:
    const MergeFilter& filter_;
    std::vector<SparseReader> readers_;
    std::vector<double> scratch_;
  };

  const Rows& data_;
  SparseMetric metric_;
};

}  // namespace nearmost::detail
