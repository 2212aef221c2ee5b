// One thread's way from input rows to panels of codes.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <vector>

#include "nearmost/scan/corpus.hpp"
#include "nearmost/scan/integer/grid.hpp"
#include "nearmost/scan/integer/panels.hpp"

namespace nearmost::detail {

template <class K>
class Packer {
 public:
  /// The rows that one thread encodes at a time: whole panels, and enough for a quick gemm.
  static std::size_t chunk(const Grid<K>& grid) { return grid.projection() ? 192 : 64; }

  Packer(const Corpus& corpus, const Grid<K>& grid, const Gemm& gemm)
      : data_(corpus.data),
        reader_(corpus.space),
        stride_(grid.stride()),
        run_(grid.projection() ? chunk(grid) : abreast),
        batch_(grid.projection() ? run_
                                 : std::min(abreast, std::bit_floor(1 + 1024 / grid.columns()))),
        encoder_(grid, gemm, batch_),
        codes_(run_ * stride_ + simd::width),
        roundings_(run_) {}

  /// Puts rows in panels that begin with row `origin`. Returns their largest error.
  double pack(Range rows, std::size_t origin, Panels<K>& panels) {
    if (rows.end % Panels<K>::rows != 0) panels.clear_panel_of(rows.end - origin);
    double error = 0;
    for (std::size_t first = rows.begin; first < rows.end; first += run_) {
      const std::size_t count = std::min(run_, rows.end - first);
      for (std::size_t i = 0; i < count; i += batch_)
        encode(first, {i, std::min(i + batch_, count)});
      for (std::size_t i = 0; i < count; ++i) error = std::max(error, roundings_[i].error);
      // Whatever lies past the last row is some earlier row's, or zero.
      for (std::size_t i = 0; i < count; i += abreast) {
        panels.put(first + i - origin, &codes_[i * stride_], stride_, &roundings_[i]);
      }
    }
    return error;
  }

 private:
  static constexpr std::size_t abreast = Panels<K>::abreast;

  /// Fills these slots of a run that begins with row `first`.
  void encode(std::size_t first, Range slots) {
    first += slots.begin;
    reader_.for_points(
        data_, {first, first + slots.size()},
        [&](std::size_t row, const auto* point) { encoder_.place(row - first, point); });
    encoder_.encode(slots.size(), Role::data, &codes_[slots.begin * stride_],
                    &roundings_[slots.begin]);
  }

  const Rows& data_;
  RowReader reader_;
  std::size_t stride_;
  std::size_t run_;    // of rows that are stored together
  std::size_t batch_;  // of rows that are encoded together
  typename Grid<K>::Encoder encoder_;
  std::vector<typename K::Code> codes_;
  std::vector<Rounding> roundings_;
};

}  // namespace nearmost::detail
