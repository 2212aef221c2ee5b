// The screens that ask the metric itself about every pair.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "nearmost/scan/corpus.hpp"
#include "nearmost/scan/screen.hpp"

namespace nearmost::detail {

class DirectScreen final : public Screen {
 public:
  enum class Keys : std::uint8_t {
    distances,  ///< the finest screen, which works for any metric
    floors,     ///< for a metric that has them
  };

  explicit DirectScreen(const Corpus& corpus, Keys keys = Keys::distances)
      : corpus_(corpus), keys_(keys) {
    const Traits& traits = corpus.space.traits();
    const auto width = static_cast<double>(traits.width);
    const std::size_t tile = std::clamp<std::size_t>(3072 / traits.width / 8 * 8, 8, 256);
    const double column_cost = traits.width <= 16 ? 0.2 : 0.4 / static_cast<double>(simd::lanes);
    profile_ = {.first_tile = tile,
                .largest_tile = tile,
                .largest_block = corpus.block_up_to(64),
                .pair_cost = 2.5 + (column_cost + traits.extra_cost) * width,
                .row_cost = corpus.read_cost(),
                .measure_cost = corpus.measure_cost()};
    if (keys == Keys::floors) {
      profile_.pair_cost = (3 + (0.4 + traits.extra_cost / 4) * width) / simd::lanes;
      profile_.row_cost += 0.3 * width;
    }
  }

  SieveMaker sieves(std::size_t /*queries*/) const override {
    return [this] { return std::make_unique<Measuring>(corpus_, keys_ == Keys::floors); };
  }

 private:
  class Measuring final : public Sieve {
   public:
    Measuring(const Corpus& corpus, bool floors)
        : corpus_(corpus), floors_(floors), queries_(corpus.space), rows_(corpus.space) {}

    void aim(const Rows& queries, std::span<Probe> probes) override {
      queries_.load(queries, probes, false);
      for (Probe& probe : probes) probe.shortfall = floors_ ? infinity : 0;
    }

    void sift(Range tile, std::span<Collector* const> collectors) override {
      if (collectors.size() <= 4 && !floors_) {
        rows_.for_runs(tile, [&](Range run) { measure(run, collectors); });
      } else {
        measure(tile, collectors);
      }
    }

   private:
    void measure(Range run, std::span<Collector* const> collectors) {
      const double* rows = rows_.rows(corpus_.data, run);
      if (floors_) rows = set_abreast(rows, run.size());
      const Measure& metric = corpus_.space.measure();
      double* keys = room(keys_, run.size() + overhang);
      for (Collector* collector : collectors) {
        if (collector == nullptr) continue;
        const double* query = collector->probe().row;
        floors_ ? metric.floors(query, rows, run.size(), keys)
                : metric.distances(query, rows, nullptr, run.size(), keys);
        collector->offer_distances(keys, run.size(), run.begin);
      }
    }

    const double* set_abreast(const double* rows, std::size_t count) {
      constexpr std::size_t lanes = simd::lanes;
      const std::size_t width = corpus_.space.width();
      double* abreast = aligned_room(abreast_, round_up(count, lanes) * width);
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

    const Corpus& corpus_;
    bool floors_;
    RowReader queries_;
    RowReader rows_;
    std::vector<double> abreast_;
    std::vector<double> keys_;
  };

  const Corpus& corpus_;
  Keys keys_;
};

}  // namespace nearmost::detail
