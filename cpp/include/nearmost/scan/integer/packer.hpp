// One thread's way from input rows to panels of codes.
#pragma once

#include <algorithm>
#include <cstddef>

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
        batch_(grid.projection() ? chunk(grid) : 1 + 256 / grid.columns()),
        encoder_(grid, gemm, batch_) {}

  /// Puts rows in panels that begin with row `origin`. Returns their largest error.
  double pack(Range rows, std::size_t origin, Panels<K>& panels) {
    if (rows.end % Panels<K>::rows != 0) panels.clear_panel_of(rows.end - origin);
    double error = 0;
    for (std::size_t first = rows.begin; first < rows.end; first += batch_) {
      const std::size_t count = std::min(batch_, rows.end - first);
      reader_.for_points(data_, {first, first + count}, [&](std::size_t row, const auto* point) {
        encoder_.place(row - first, point);
      });
      encoder_.encode(count, Role::data, [&](std::size_t i, const auto* codes, Rounding rounding) {
        panels.put(first + i - origin, codes, rounding.bias);
        error = std::max(error, rounding.error);
      });
    }
    return error;
  }

 private:
  const Rows& data_;
  RowReader reader_;
  std::size_t batch_;
  typename Grid<K>::Encoder encoder_;
};

}  // namespace nearmost::detail
