// All the rows of a sparse table as postings, a tile at a time.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

#include "nearmost/detail/scan/filter.hpp"
#include "nearmost/detail/scan/sparse/postings.hpp"

namespace nearmost::detail {

class PostedTiles {
 public:
  /// Reads and checks every row. Equal tiles keep the threads equally busy.
  PostedTiles(const Rows& data, const SparseMetric& metric, int exponent,
              const WantedColumns& wanted, Job& job)
      : tile_rows_(divide_up(data.rows, divide_up(data.rows, Postings::max_rows))),
        tiles_(divide_up(data.rows, tile_rows_)) {
    const double work = 5 * static_cast<double>(data.stored_values() + 4 * data.rows);
    job.for_each(tiles_.size(), job.threads_for(work), [&](std::size_t t) {
      const Range tile{t * tile_rows_, std::min((t + 1) * tile_rows_, data.rows)};
      tiles_[t] = Postings(data, tile, metric, exponent, wanted);
    });
  }

  std::span<const Postings> all() const { return tiles_; }
  const Postings& of(Range tile) const { return tiles_[tile.begin / tile_rows_]; }

  Filter::Profile profile() const {
    std::size_t bytes = 0;
    for (const Postings& tile : tiles_) bytes += tile.bytes();
    return {.plan = Plan::postings,
            .row_step = tile_rows_,
            .first_tile = tile_rows_,
            .max_tile = tile_rows_,
            .pair_cost = 0.03 + tiles_[0].pair_cost(),
            .bytes = bytes};
  }

 private:
  std::size_t tile_rows_;
  std::vector<Postings> tiles_;
};

}  // namespace nearmost::detail
