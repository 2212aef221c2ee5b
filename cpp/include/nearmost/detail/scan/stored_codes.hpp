// The arrays of a quantized filter that stores its codes. They are costly to prepare, so a saved
// index keeps them. See docs/file-format.md.
#pragma once

#include "nearmost/detail/core/buffer.hpp"
#include "nearmost/options.hpp"

namespace nearmost::detail {

/// A partition of the rows into cells, and the table that bounds each cell (see cells/cells.hpp).
struct CellArrays {
  /// The number of cells is a multiple of this, so that they fill whole panels at any SIMD level.
  static constexpr std::size_t step = 64;

  Buffer<std::int16_t> centroids;  ///< a row of codes for each cell
  Buffer<Id> starts;               ///< cell c holds the positions [starts[c], starts[c + 1])
  Buffer<Id> order;                ///< the row at each position
  Buffer<float> offsets;           ///< a row for each home cell, and a column for each other cell
  Buffer<float> slopes;            ///< the same

  std::size_t count() const { return starts.empty() ? 0 : starts.size() - 1; }
};

struct StoredCodes {
  struct Settings {
    double scale = 1;          ///< quantization steps for each unit of a point
    double error = 0;          ///< the most that rounding moved any row, in steps
    double radius = 0;         ///< of the points that the projection was fitted to
    double share = 1;          ///< about what part of the rows the cells leave a query to scan
    std::uint32_t layout = 0;  ///< names the panels' layout, which depends on the SIMD level
    Plan plan = Plan::int8;
    std::array<std::uint8_t, 3> zeros = {};
  };

  Settings settings;
  Buffer<double> centre;        ///< is subtracted from each point
  Buffer<float> basis;          ///< of the projection, if there is one
  Buffer<std::uint8_t> panels;  ///< in the cells' order, if there are cells
  CellArrays cells;

  /// The number of codes that stand for one row.
  std::size_t columns() const {
    return basis.empty() ? centre.size() : basis.size() / centre.size();
  }

  std::size_t bytes() const {
    return basis.bytes() + panels.bytes() + cells.centroids.bytes() + cells.starts.bytes() +
           cells.order.bytes() + cells.offsets.bytes() + cells.slopes.bytes();
  }
};

}  // namespace nearmost::detail
