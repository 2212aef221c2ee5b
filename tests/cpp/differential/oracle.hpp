// The plain loop: measure every pair, and sort. It shares only the metric with the indexes, and
// tests/python/oracle.py checks the metric.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <tuple>
#include <vector>

#include "nearmost/search/space.hpp"

namespace differential {

struct Neighbor {
  double distance;
  std::int64_t row;
};

using Ranking = std::vector<Neighbor>;

class Oracle {
 public:
  /// Refuses what an index must refuse.
  Oracle(const nearmost::Rows& data, const nearmost::Options& options)
      : space_(data, options, job_), rows_(data.rows * space_.width()) {
    space_.load(data, 0, data.rows, Role::data, rows_.data());
  }

  /// Every row, by its distance from one query with NaN last, and then by its number.
  Ranking rank(const nearmost::Rows& queries, std::size_t query) const {
    std::vector<double> prepared(space_.width());
    space_.load(queries, query, 1, Role::queries, prepared.data());
    Ranking all(rows_.size() / prepared.size());
    for (std::size_t row = 0; row < all.size(); ++row) {
      all[row].row = static_cast<std::int64_t>(row);
      space_.measure().distances(prepared.data(), &rows_[row * prepared.size()], 1,
                                 &all[row].distance);
    }
    std::ranges::sort(all, {}, [](const Neighbor& neighbor) {
      const bool undefined = std::isnan(neighbor.distance);
      return std::tuple(undefined, undefined ? 0 : neighbor.distance, neighbor.row);
    });
    return all;
  }

  bool has_negative_distances() const { return space_.traits().least < 0; }

 private:
  using Role = nearmost::detail::Role;

  nearmost::detail::Job job_{1};
  nearmost::detail::Space space_;
  std::vector<double> rows_;
};

}  // namespace differential
