// The rows of a scan, and reading them and its queries in the forms that a screen needs.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

#include "nearmost/collect/collector.hpp"
#include "nearmost/search/space.hpp"

namespace nearmost::detail {

/// Whatever it returns lasts until the next call.
class RowReader {
 public:
  explicit RowReader(const Space& space) : space_(space) {}

  /// As many rows as stay in the fastest cache.
  std::size_t comfortable() const { return 1 + 2048 / space_.width(); }

  /// Checked and prepared.
  const double* rows(const Rows& from, Range range, Role role = Role::data) {
    if (from.element == Element::float64 && from.is_contiguous() && space_.takes_rows_as_given()) {
      const double* first = static_cast<const double*>(from.values) + range.begin * from.columns;
      if (all_finite(first, range.size() * from.columns)) return first;
    }
    space_.load(from, range.begin, range.size(), role, room(rows_, range.size() * space_.width()));
    return rows_.data();
  }

  const double* points(const Rows& from, Range range, Role role = Role::data) {
    return space_.embed(rows(from, range, role), range.size(), role, point_room(range.size()));
  }

  /// Fills in each probe's row and, for keys between points, its point and margin.
  void load(const Rows& queries, std::span<Probe> probes, bool embedded) {
    double* row = room(rows_, probes.size() * space_.width());
    double* points = embedded ? point_room(probes.size()) : nullptr;
    for (std::size_t i = 0; i < probes.size(); ++i, row += space_.width()) {
      Probe& probe = probes[i];
      space_.load(queries, probe.number, 1, Role::queries, row);
      probe.row = row;
      probe.margin = Margin(space_.traits().least);
      if (!embedded) continue;
      probe.point = space_.points_are_rows()
                        ? row
                        : space_.embed(row, 1, Role::queries, points + i * space_.point_columns());
      probe.margin = space_.margin(row, probe.point);
    }
  }

 private:
  double* point_room(std::size_t count) {
    return room(points_, space_.points_are_rows() ? 0 : count * space_.point_columns());
  }

  const Space& space_;
  std::vector<double> rows_;
  std::vector<double> points_;
};

/// The rows that a scan searches, which outlive its screens.
struct Corpus {
  Space space;
  Rows data;

  /// Rough nanoseconds to read one row as a point, and to measure one that is not in the cache.
  double read_cost() const {
    return 1 + static_cast<double>(space.width()) * (space.is_plain() ? 0.12 : 0.3);
  }
  double measure_cost() const { return 25 + 2 * read_cost(); }
};

}  // namespace nearmost::detail
