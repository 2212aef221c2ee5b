// The rows of a scan, and reading them and its queries in the forms that a screen needs.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

#include "nearmost/detail/metric/metric_space.hpp"
#include "nearmost/detail/result/result_set.hpp"

namespace nearmost::detail {

/// Whatever it returns lasts until the next call.
class RowReader {
 public:
  explicit RowReader(const MetricSpace& space) : space_(space) {}

  /// Checked and prepared. The rows that follow are fetched meanwhile.
  const double* rows(const Rows& from, Range range, Role role = Role::data) {
    if (const double* given = as_given<double>(from, range)) return given;
    double* rows = reserve_aligned(rows_, range.size() * space_.prepared_columns());
    space_.load(from, range.begin, range.size(), role, rows);
    fetch_after(from, range);
    return rows;
  }

  const double* points(const Rows& from, Range range, Role role = Role::data) {
    return space_.embed(rows(from, range, role), range.size(), role, point_room(range.size()));
  }

  /// Calls use(Range) on runs that are short enough for fetching the next to overlap the work.
  template <class Use>
  void for_runs(Range range, const Use& use) const {
    const std::size_t run = std::max<std::size_t>(256 / space_.prepared_columns(), 1);
    for (std::size_t first = range.begin; first < range.end; first += run) {
      use(Range{first, std::min(first + run, range.end)});
    }
  }

  /// Calls use(row, point) for each row. A point is a pointer to float or to double.
  template <class Use>
  void for_points(const Rows& from, Range range, const Use& use) {
    const auto each = [&](Range run, const auto* points) {
      const std::size_t columns = space_.point_columns();
      for (std::size_t row = run.begin; row < run.end; ++row, points += columns) use(row, points);
    };
    for_runs(range, [&](Range run) {
      const float* given = space_.points_are_rows() ? as_given<float>(from, run) : nullptr;
      given == nullptr ? each(run, points(from, run)) : each(run, given);
    });
  }

  /// Fills in each probe's row and, for keys between points, its point and margin.
  void load(const Rows& queries, std::span<PreparedQuery> probes, bool embedded) {
    double* row = reserve_aligned(rows_, probes.size() * space_.prepared_columns());
    double* points = embedded ? point_room(probes.size()) : nullptr;
    for (std::size_t i = 0; i < probes.size(); ++i, row += space_.prepared_columns()) {
      PreparedQuery& probe = probes[i];
      space_.load(queries, probe.number, 1, Role::queries, row);
      probe.row = row;
      probe.converter = BoundConverter(space_.traits().min_distance);
      if (!embedded) continue;
      probe.point = space_.points_are_rows()
                        ? row
                        : space_.embed(row, 1, Role::queries, points + i * space_.point_columns());
      probe.converter = space_.converter(row, probe.point);
    }
  }

 private:
  /// The rows in place, if they are valid and need no change; otherwise null.
  template <class T>
  const T* as_given(const Rows& from, Range range) const {
    if (from.element_bytes() != sizeof(T) || !from.is_contiguous() ||
        !space_.takes_rows_as_given()) {
      return nullptr;
    }
    const T* first = static_cast<const T*>(from.values) + range.begin * from.columns;
    fetch_after(from, range);
    return all_finite(first, range.size() * from.columns) ? first : nullptr;
  }

  static void fetch_after(const Rows& from, Range range) {
    from.prefetch(range.end + (from.columns < 512 ? 3 * range.size() : 0), range.size());
  }

  double* point_room(std::size_t count) {
    return reserve_aligned(points_, space_.points_are_rows() ? 0 : count * space_.point_columns());
  }

  const MetricSpace& space_;
  std::vector<double> rows_;
  std::vector<double> points_;
};

/// The rows that a scan searches, which outlive its screens.
struct Dataset {
  MetricSpace space;
  Rows data;

  void measure(const double* query, std::span<const Id> rows, double* distances,
               std::vector<double>& scratch) const {
    const std::size_t columns = data.columns;
    // Rows that lie close together come soon enough by themselves.
    const bool scattered = rows.size() < 32 || rows.back() - rows.front() > 4 * rows.size();
    const std::size_t ahead =
        scattered ? std::clamp<std::size_t>(1024 / columns, 1, 16) : rows.size();
    for (std::size_t i = 0; scattered && i < std::min(ahead, rows.size()); ++i)
      data.prefetch(rows[i]);
    if (data.element == Element::float64 && data.is_contiguous() && !space.traits().prepares) {
      for (std::size_t first = 0; first < rows.size(); first += ahead) {
        const std::size_t end = std::min(first + ahead, rows.size());
        for (std::size_t i = end; columns < 512 && i < std::min(end + ahead, rows.size()); ++i)
          data.prefetch(rows[i]);
        space.metric().distances(query, static_cast<const double*>(data.values), &rows[first],
                                 end - first, distances + first);
      }
      return;
    }
    const auto fetch = [&](std::size_t i, double* row) {
      if (i + ahead < rows.size()) data.prefetch(rows[i + ahead]);
      space.reload(data, rows[i], 1, row);
    };
    space.distances(query, rows.size(), fetch, distances, scratch);
  }

  /// Fewer queries if they are so wide that their rows would crowd the memory.
  std::size_t block_up_to(std::size_t queries) const {
    return std::clamp<std::size_t>((1U << 22U) / space.prepared_columns(), 1, queries);
  }

  /// Rough nanoseconds to read one row as a point, and to measure one that is not in the cache.
  double read_cost() const {
    return 1 + static_cast<double>(space.prepared_columns()) * (space.is_plain() ? 0.12 : 0.3);
  }
  double measure_cost() const {
    return 25 + 2 * read_cost() +
           space.traits().extra_cost * static_cast<double>(space.prepared_columns());
  }
};

}  // namespace nearmost::detail
