// Rules out whole k-means cells of quantized rows, by the gap along the line between two centroids.
//
// Everything here is in quantization steps. For two centroids i and j, let
//
//     g(x)  =  score(x, i) - score(x, j)  =  x . (c_j - c_i) + a constant,
//
// which the 16-bit kernel gives exactly. Let m be the least g(x) among the rows of cell j. By the
// Cauchy-Schwarz inequality, any query q and any row x of that cell have
//
//     |x - q|  >=  (g(x) - g(q)) / |c_j - c_i|  >=  (m - g(q)) / |c_j - c_i|.
//
// That holds for any i and any partition of the rows. It is tightest if i is the query's *home*
// cell, the one with the nearest centroid.
//
// The table holds slope = 1 / |c_j - c_i| and offset = m slope in float32, and a gap is offset -
// g(q) slope. No code vector is longer than L = 32,100. So |g| <= 2 L |c_j - c_i| + 1, and as g is
// also a difference of two half squared distances, it fits 32 bits. Each of the two terms is thus
// at most 2 L + 1, and the eight roundings move a gap by less than 8 (2 L + 1) 2^-24 < 0.04, which
// is taken off the offset. Equal centroids get the slope 0, and so bound nothing.
#pragma once

#include <mutex>

#include "nearmost/detail/core/selection.hpp"
#include "nearmost/detail/scan/cells/centroids.hpp"
#include "nearmost/detail/scan/stored_codes.hpp"

namespace nearmost::detail {

class Cells {
 public:
  Cells(CellArrays arrays, std::size_t columns)
      : arrays_(std::move(arrays)), centroids_(arrays_.centroids, columns) {}

  /// Partitions the rows into `count` cells, which is a multiple of CellArrays::step.
  Cells(std::size_t rows, std::size_t columns, std::size_t count, CodeReader read, Job& job)
      : Cells({k_means(rows, columns, count, read, job), Buffer<Id>(count + 1), Buffer<Id>(rows),
               Buffer<float>(count * count), Buffer<float>(count * count)},
              columns) {
    std::vector<Id> cell_of(rows);
    std::vector<std::int32_t> least(count * count, INT32_MAX);  // m, with a row for each cell j
    std::array<std::mutex, 64> locks;
    centroids_.for_scores(
        rows, read, job, [&](const Centroids::Scores& scores, std::size_t at, std::size_t row) {
          const Id cell = cell_of[row] = scores.nearest(at);
          const std::span all = scores.of(at);
          const auto own = simd::splat<simd::Ints>(-all[cell]);
          std::int32_t* out = &least[cell * count];
          const std::scoped_lock lock(locks[cell % locks.size()]);
          for (std::size_t i = 0; i < all.size(); i += lanes) {
            const simd::Ints g = simd::wrapping_add(simd::load<simd::Ints>(&all[i]), own);
            simd::store(out + i, simd::min(simd::load<simd::Ints>(out + i), g));
          }
        });
    counting_sort(cell_of, arrays_.starts, arrays_.order);
    fill_table(least, code_stride(columns), job);
  }

  const CellArrays& arrays() const { return arrays_; }
  const Centroids& centroids() const { return centroids_; }
  Range positions(std::size_t cell) const {
    return {arrays_.starts[cell], arrays_.starts[cell + 1]};
  }

  /// Calls use(cell, gap) for each cell that may have a row within `reach` of a point with these
  /// scores. No row of the cell is nearer than the gap.
  template <class Use>
  void for_cells_within(double reach, std::span<const std::int32_t> scores, std::size_t home,
                        const Use& use) const {
    using simd::Floats, simd::Ints, simd::load;
    const float* offsets = &arrays_.offsets[home * scores.size()];
    const float* slopes = &arrays_.slopes[home * scores.size()];
    const auto own = simd::splat<Ints>(scores[home]);
    const auto limit = simd::splat<Floats>(static_cast<float>(std::min(reach * (1 + 1e-6), 1e6)));
    for (std::size_t first = 0; first < scores.size(); first += lanes) {
      const Floats g = simd::to_floats(simd::wrapping_subtract(own, load<Ints>(&scores[first])));
      const Floats gaps = load<Floats>(offsets + first) - g * load<Floats>(slopes + first);
      for (std::uint32_t near = simd::at_most(gaps, limit); near != 0; near &= near - 1) {
        const auto lane = static_cast<std::size_t>(std::countr_zero(near));
        use(first + lane, gaps[lane]);
      }
    }
  }

 private:
  static constexpr std::size_t lanes = simd::lanes<float>;
  static constexpr double rounding = 0.04;

  void fill_table(std::span<const std::int32_t> least, std::size_t stride, Job& job) {
    const std::size_t count = arrays_.count();
    const std::int16_t* codes = arrays_.centroids.data();
    std::vector<std::int64_t> squares(count);
    for (std::size_t at = 0; at < count * stride; ++at)
      squares[at / stride] += square(std::int64_t{codes[at]});
    const auto read = [&](std::size_t c, std::int16_t* out) {
      std::transform(codes + c * stride, codes + (c + 1) * stride, out, std::negate{});
    };
    centroids_.for_scores(count, read, job,
                          [&](const Centroids::Scores& scores, std::size_t at, std::size_t i) {
                            for (std::size_t j = 0; j < count; ++j) {
                              const std::int64_t squared =
                                  2 * std::int64_t{scores.of(at)[j]} - squares[j] % 2 + squares[i];
                              const double slope = squared > 0 ? 1 / std::sqrt(squared) : 0;
                              const double offset = least[j * count + i] * slope - rounding;
                              arrays_.slopes[i * count + j] = static_cast<float>(slope);
                              arrays_.offsets[i * count + j] =
                                  static_cast<float>(positions(j).size() > 0 ? offset : infinity);
                            }
                          });
  }

  CellArrays arrays_;
  Centroids centroids_;
};

}  // namespace nearmost::detail
