// Measures every pair of sparse rows as they are.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "nearmost/metrics/sparse.hpp"
#include "nearmost/scan/screen.hpp"

namespace nearmost::detail {

class MergeScreen final : public Screen {
 public:
  MergeScreen(const Rows& data, SparseMetric metric) : data_(data), metric_(metric) {
    profile_ = {.first_tile = 256, .largest_tile = 256, .pair_cost = 100, .measure_cost = 100};
  }

  SieveMaker sieves(std::size_t /*queries*/) const override {
    return [this] { return std::make_unique<Merging>(*this); };
  }

 private:
  class Merging final : public Sieve {
   public:
    explicit Merging(const MergeScreen& screen) : screen_(screen) {}

    void aim(const Rows& queries, std::span<Probe> probes) override {
      SparseReader* reader = room(readers_, probes.size());
      for (Probe& probe : probes)
        probe.sparse = &reader++->read(queries, probe.number, Role::queries);
    }

    void sift(Range tile, std::span<Collector* const> collectors) override {
      for (Collector* collector : collectors) {
        for (std::size_t row = tile.begin; collector != nullptr && row < tile.end; ++row) {
          const SparseRow other = SparseRow::of(screen_.data_, row);
          collector->offer(static_cast<Id>(row),
                           screen_.metric_(*collector->probe().sparse, other, scratch_));
        }
      }
    }

   private:
    const MergeScreen& screen_;
    std::vector<SparseReader> readers_;
    std::vector<double> scratch_;
  };

  const Rows& data_;
  SparseMetric metric_;
};

}  // namespace nearmost::detail
