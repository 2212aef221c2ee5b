// The finest screen, which works for any metric: it measures every pair.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "nearmost/scan/corpus.hpp"
#include "nearmost/scan/screen.hpp"

namespace nearmost::detail {

class DirectScreen final : public Screen {
 public:
  explicit DirectScreen(const Corpus& corpus) : corpus_(corpus) {
    const std::size_t width = corpus.space.width();
    const std::size_t tile = std::clamp<std::size_t>(3072 / width, 8, 256);
    const double column_cost = width <= 16 ? 0.2 : 0.4 / static_cast<double>(simd::lanes);
    profile_ = {.name = "direct",
                .first_tile = tile,
                .largest_tile = tile,
                .largest_block = 64,
                .pair_cost = 2.5 + column_cost * static_cast<double>(width),
                .row_cost = corpus.read_cost(),
                .measure_cost = corpus.measure_cost()};
  }

  SieveMaker sieves(std::size_t /*queries*/) const override {
    return [this] { return std::make_unique<Measuring>(corpus_); };
  }

 private:
  class Measuring final : public Sieve {
   public:
    explicit Measuring(const Corpus& corpus)
        : corpus_(corpus), queries_(corpus.space), rows_(corpus.space) {}

    void aim(const Rows& queries, std::span<Probe> probes) override {
      queries_.load(queries, probes, false);
    }

    void sift(Range tile, std::span<Collector* const> collectors) override {
      if (collectors.size() <= 4) {
        rows_.for_runs(tile, [&](Range run) { measure(run, collectors); });
      } else {
        measure(tile, collectors);
      }
    }

   private:
    void measure(Range run, std::span<Collector* const> collectors) {
      const double* rows = rows_.rows(corpus_.data, run);
      double* distances = room(distances_, run.size() + overhang);
      for (Collector* collector : collectors) {
        if (collector == nullptr) continue;
        corpus_.space.measure().distances(collector->probe().row, rows, run.size(), distances);
        collector->offer_distances(distances, run.size(), run.begin);
      }
    }

    const Corpus& corpus_;
    RowReader queries_;
    RowReader rows_;
    std::vector<double> distances_;
  };

  const Corpus& corpus_;
};

}  // namespace nearmost::detail
