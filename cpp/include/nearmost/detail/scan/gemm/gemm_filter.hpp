// Rules rows out by |q|^2 - 2 q.x + |x|^2 on centred points, with a gemm for the middle term.
//
// With u the roundoff of T, placing the points moves the squared gap by at most 13 u N, where
// N = |q|^2 + |x|^2. The two squared lengths together, and the doubled product, each err by at most
// 1.01 d u N in any order of summation, and the last additions by 4 u N. So taking (2.1 d + 24) u N
// off gives a lower bound. As that share is the pair's own, rows of any size can be mixed.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <type_traits>
#include <vector>

#include "nearmost/detail/scan/filter.hpp"
#include "nearmost/detail/scan/gemm/gemm.hpp"
#include "nearmost/detail/scan/sample_stats.hpp"

namespace nearmost::detail {

template <class T>
class GemmFilter final : public Filter {
 public:
  /// Keeps d u under 0.01.
  static constexpr std::size_t most_columns = sizeof(T) == 4 ? 1U << 17U : max_dense_columns + 1;

  GemmFilter(const Dataset& dataset, const SampleStats& sample)
      : dataset_(dataset), frame_{sample.extent().centre, 1 / sample.extent().half_side} {
    const std::size_t columns = sample.columns();
    const std::size_t tile = std::clamp<std::size_t>((1U << 20U) / columns, 1, 2048 / sizeof(T));
    profile_ = {.plan = sizeof(T) == 4 ? Plan::gemm_float32 : Plan::gemm_float64,
                .first_tile = std::min<std::size_t>(tile, 128),
                .max_tile = tile,
                .max_block = std::min<std::size_t>(tile, 256),
                .pair_cost = cost::gemm_vector(columns) / lanes,
                .row_cost = dataset.read_cost() + cost::centre_row(columns)};
  }

  std::unique_ptr<FilterWorker> worker(std::size_t queries) const override {
    const double work = 2 * static_cast<double>(queries * frame_.centre.size()) *
                        static_cast<double>(dataset_.data.rows);
    return std::make_unique<Worker>(*this, Gemm(work));
  }

 private:
  using Vector = simd::Vector<T>;
  static constexpr std::size_t lanes = simd::lanes<T>;
  /// No sum of squares overflows within this, and none loses more than `underflow` to underflow.
  static constexpr double limit = sizeof(T) == 4 ? 1e15 : 1e140;
  static constexpr double underflow = sizeof(T) == 4 ? 1e-30 : 1e-290;

  /// Placed points, and their squared lengths less their share of the error.
  struct Table {
    std::vector<T> values;
    std::vector<T> lengths;
  };

  class Worker final : public FilterWorker {
   public:
    Worker(const GemmFilter& filter, const Gemm& gemm)
        : filter_(filter),
          gemm_(gemm),
          columns_(filter.frame_.centre.size()),
          stride_(round_up(columns_, lanes)),
          query_reader_(filter.dataset_.space),
          row_reader_(filter.dataset_.space) {}

    void prepare(const Rows& queries, std::span<PreparedQuery> probes) override {
      query_reader_.load(queries, probes, true);
      queries_.values.resize(probes.size() * stride_);
      queries_.lengths.resize(probes.size());
      for (std::size_t i = 0; i < probes.size(); ++i) {
        place(probes[i].point, queries_, i);
        probes[i].underestimate = infinity;
      }
      for (T& value : queries_.values) value *= -2;
    }

    void scan_tile(Range tile, std::span<ResultSet* const> results) override {
      const std::size_t padded = round_up(tile.size(), 32);
      reserve_values(rows_.values, tile.size() * stride_);
      rows_.lengths.assign(padded, std::numeric_limits<T>::quiet_NaN());  // passes no threshold
      row_reader_.for_points(filter_.dataset_.data, tile, [&](std::size_t row, const auto* point) {
        place(point, rows_, row - tile.begin);
      });
      const std::size_t stride = padded + lanes;  // a power of two would crowd the cache's sets
      T* products = reserve_values(products_, results.size() * stride);
      gemm_(matrix_view(queries_.values.data(), results.size(), columns_, stride_),
            matrix_view(rows_.values.data(), tile.size(), columns_, stride_),
            matrix_view(products, results.size(), tile.size(), stride));
      for (std::size_t i = 0; i < results.size(); ++i) {
        if (results[i] == nullptr) continue;
        offer(products + i * stride, static_cast<double>(queries_.lengths[i]) - underflow, tile,
              *results[i]);
      }
    }

   private:
    template <class From>
    void place(const From* point, Table& table, std::size_t i) const {
      T* placed = &table.values[i * stride_];
      filter_.frame_.place(point, limit, placed);
      Vector squares{};
      for (std::size_t c = 0; c < stride_; c += lanes)
        squares += square(simd::load<Vector>(placed + c));
      const double share = (2.1 * static_cast<double>(columns_) + 24) *
                           static_cast<double>(std::numeric_limits<T>::epsilon()) / 2;
      table.lengths[i] = simd::sum(squares) * static_cast<T>(1 - share);
    }

    void offer(const T* products, double query_length, Range tile, ResultSet& result) const {
      const double scale = filter_.frame_.scale;
      const T* lengths = rows_.lengths.data();
      // Every total is at most twice the lengths, whose share covers rounding this to T.
      const double reach = result.threshold() * scale * scale * (1 + 0x1p-22) - query_length;
      const auto threshold = simd::splat<Vector>(
          static_cast<T>(std::min(reach, static_cast<double>(std::numeric_limits<T>::max()))));
      for (std::size_t first = 0; first < tile.size(); first += 32) {
        std::uint32_t passing = 0;
        simd::unrolled<32 / lanes>([&](std::size_t v) {
          const std::size_t at = first + v * lanes;
          const Vector totals =
              simd::load<Vector>(lengths + at) + simd::load<Vector>(products + at);
          passing |= simd::at_most(totals, threshold) << (v * lanes);
        });
        if (passing == 0) continue;
        result.push([&](CandidateBlock& block) {
          for (; passing != 0; passing &= passing - 1) {
            const std::size_t at = first + static_cast<std::size_t>(std::countr_zero(passing));
            const double squared = static_cast<double>(lengths[at] + products[at]) + query_length;
            block.add(std::max(squared, 0.0) / (scale * scale), tile.begin + at);
          }
        });
      }
    }

    const GemmFilter& filter_;
    Gemm gemm_;
    std::size_t columns_;
    std::size_t stride_;
    RowReader query_reader_;
    RowReader row_reader_;
    Table queries_;
    Table rows_;
    std::vector<T> products_;
  };

  const Dataset& dataset_;
  Frame frame_;
};

}  // namespace nearmost::detail
