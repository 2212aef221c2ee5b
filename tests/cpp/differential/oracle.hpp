// The plain loop: measure every pair, and sort. It shares only the metric with the indexes, and
// tests/python/oracle.py checks the metric.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <optional>
#include <tuple>
#include <vector>

#include "nearmost/detail/metric/metric_space.hpp"
#include "nearmost/options.hpp"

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
      : space_(data, options.metric, options.box_size, job_), columns_(data.columns) {
    std::iota(columns_.begin(), columns_.end(), 0);
    sparse_ = space_.sparse_metric_for(data);
    for (std::size_t row = 0; row < data.rows; ++row) rows_.push_back(read(data, row, Role::data));
  }

  /// Every row, by its distance from one query with NaN last, and then by its number.
  Ranking rank(const nearmost::Rows& queries, std::size_t query) {
    const std::vector<double> values = read(queries, query, Role::queries);
    Ranking all;
    for (const auto& row : rows_) all.push_back({measure(values, row), std::ssize(all)});
    std::ranges::sort(all, {}, [](const Neighbor& neighbor) {
      const bool undefined = std::isnan(neighbor.distance);
      return std::tuple(undefined, undefined ? 0 : neighbor.distance, neighbor.row);
    });
    return all;
  }

  bool has_negative_distances() const { return space_.traits().min_distance < 0; }

 private:
  using Role = nearmost::detail::Role;
  using SparseMetric = nearmost::detail::SparseMetric;

  std::vector<double> read(const nearmost::Rows& from, std::size_t row, Role role) const {
    std::vector<double> values(sparse_ ? from.columns : space_.prepared_columns());
    if (sparse_) {
      from.read(row, 1, values.data(), values.size());
    } else {
      space_.load(from, row, 1, role, values.data());
    }
    return values;
  }

  /// Sparse rows go in with all their zeros stored, which must change no bit.
  double measure(nearmost::Row query, nearmost::Row row) {
    if (sparse_) return (*sparse_)({columns_, query}, {columns_, row}, scratch_);
    double distance = 0;
    space_.metric().distances(query.data(), row.data(), nullptr, 1, &distance);
    return distance;
  }

  nearmost::detail::Job job_{1};
  nearmost::detail::MetricSpace space_;
  std::optional<SparseMetric> sparse_;
  std::vector<std::int64_t> columns_;
  std::vector<std::vector<double>> rows_;
  std::vector<double> scratch_;
};

}  // namespace differential
