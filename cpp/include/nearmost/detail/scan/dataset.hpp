// The rows of a scan, and reading them and its queries in the forms that a filter needs.
#pragma once

#include "nearmost/detail/core/buffer.hpp"
#include "nearmost/detail/metric/metric_space.hpp"
#include "nearmost/detail/result/prepared_query.hpp"

namespace nearmost::detail {

/// Reads, checks and converts rows. Whatever it returns lasts until its next call.
class RowReader {
 public:
  explicit RowReader(const MetricSpace& space) : space_(space) {}

  /// The prepared rows. It also starts fetching the rows that follow them.
  const double* rows(const Rows& from, Range range, Role role = Role::data) {
    if (const double* given = in_place<double>(from, range)) return given;
    double* rows = rows_.reserve(range.size() * space_.prepared_columns());
    space_.load(from, range.begin, range.size(), role, rows);
    prefetch_after(from, range);
    return rows;
  }

  const double* points(const Rows& from, Range range, Role role = Role::data) {
    return space_.embed(rows(from, range, role), range.size(), role, reserve_points(range.size()));
  }

  /// Calls use(Range) on runs of rows that are short enough for prefetching to overlap the work.
  template <class Use>
  void for_runs(Range range, const Use& use) const {
    const std::size_t run = std::max<std::size_t>(256 / space_.prepared_columns(), 1);
    for (std::size_t first = range.begin; first < range.end; first += run) {
      use(Range{first, std::min(first + run, range.end)});
    }
  }

  /// Calls use(row, point) for each row. The point is a pointer to float or to double.
  template <class Use>
  void for_points(const Rows& from, Range range, const Use& use) {
    const auto each = [&](Range run, const auto* points) {
      const std::size_t columns = space_.point_columns();
      for (std::size_t row = run.begin; row < run.end; ++row, points += columns) use(row, points);
    };
    for_runs(range, [&](Range run) {
      const float* given = space_.points_are_rows() ? as_floats(from, run) : nullptr;
      given == nullptr ? each(run, points(from, run)) : each(run, given);
    });
  }

  /// Fills in each query's row and converter. If the filter's bounds are `embedded`, that is, norms
  /// between points, it fills in the point too. Otherwise they are bounds on the distance itself.
  void load(const Rows& source, std::span<PreparedQuery> queries, bool embedded, Job& job) {
    double* row = rows_.reserve(queries.size() * space_.prepared_columns());
    double* points = embedded ? reserve_points(queries.size()) : nullptr;
    Pacer pacer(job);
    for (std::size_t i = 0; i < queries.size(); ++i, row += space_.prepared_columns()) {
      pacer.add(space_.prepared_columns());
      PreparedQuery& query = queries[i];
      space_.load(source, query.number, 1, Role::queries, row);
      query.row = query.point = row;
      if (embedded && !space_.points_are_rows()) {
        query.point = space_.embed(row, 1, Role::queries, points + i * space_.point_columns());
      }
      query.converter = embedded ? space_.converter(row, query.point)
                                 : BoundConverter(space_.traits().min_distance);
    }
  }

 private:
  /// The rows where they lie, if they are valid and need no conversion. Otherwise null.
  template <class T>
  const T* in_place(const Rows& from, Range range) const {
    if (from.element_bytes() != sizeof(T) || !from.is_contiguous() ||
        !space_.takes_rows_as_given()) {
      return nullptr;
    }
    const T* first = static_cast<const T*>(from.values) + range.begin * from.columns;
    prefetch_after(from, range);
    return all_finite(first, range.size() * from.columns) ? first : nullptr;
  }

  /// The same for rows that float32 holds exactly, which it may copy.
  const float* as_floats(const Rows& from, Range range) {
    if (from.element_bytes() >= sizeof(float) || !space_.takes_rows_as_given())
      return in_place<float>(from, range);
    from.read(range.begin, range.size(), floats_.reserve(range.size() * from.columns),
              from.columns);
    prefetch_after(from, range);
    return all_finite(floats_.data(), range.size() * from.columns) ? floats_.data() : nullptr;
  }

  static void prefetch_after(const Rows& from, Range range) {
    from.prefetch(range.end + (from.columns < 512 ? 3 * range.size() : 0), range.size());
  }

  double* reserve_points(std::size_t count) {
    return points_.reserve(space_.points_are_rows() ? 0 : count * space_.point_columns());
  }

  const MetricSpace& space_;
  Buffer<double> rows_;
  Buffer<double> points_;
  Buffer<float> floats_;
};

/// The rows that a scan searches. They outlive its filters.
struct Dataset {
  Dataset(MetricSpace metric_space, Rows rows)
      : space(std::move(metric_space)),
        data(std::move(rows)),
        sparse_metric(space.sparse_metric_for(data)) {}

  MetricSpace space;
  Rows data;
  std::optional<SparseMetric> sparse_metric;  ///< set if the rows are never made dense

  /// Throws for a value that the metric does not take.
  void check(Range rows, Job& job) const {
    if (sparse_metric) return check_sparse_rows(data, rows, Role::data);
    if (data.is_packed() && !space.traits().restricts_values) return;
    RowReader reader(space);
    reader.for_runs(rows, [&](Range run) {
      if (run.begin % (1 + cost::cached_values / data.columns) < run.size()) job.checkpoint();
      reader.rows(data, run);
    });
  }

  /// The exact distances from a query to these rows.
  void distances(const PreparedQuery& query, std::span<const Id> rows, double* out,
                 std::vector<double>& scratch) const {
    if (sparse_metric) return sparse_metric->distances(*query.sparse, data, rows, out, scratch);
    // The processor prefetches rows that lie close together by itself.
    const bool is_scattered = rows.size() < 32 || rows.back() - rows.front() > 4 * rows.size();
    const std::size_t ahead =
        is_scattered ? std::clamp<std::size_t>(1024 / data.columns, 1, 16) : rows.size();
    for (std::size_t i = 0; is_scattered && i < std::min(ahead, rows.size()); ++i)
      data.prefetch(rows[i]);
    if (data.element == Element::float64 && data.is_contiguous() && !space.traits().prepares) {
      for (std::size_t first = 0; first < rows.size(); first += ahead) {
        const std::size_t end = std::min(first + ahead, rows.size());
        for (std::size_t i = end; data.columns < 512 && i < std::min(end + ahead, rows.size());
             ++i) {
          data.prefetch(rows[i]);
        }
        space.metric().distances(query.row, static_cast<const double*>(data.values), &rows[first],
                                 end - first, out + first);
      }
      return;
    }
    const auto fetch = [&](std::size_t i, double* row) {
      if (i + ahead < rows.size()) data.prefetch(rows[i + ahead]);
      space.reload(data, rows[i], 1, row);
    };
    space.distances(query.row, rows.size(), fetch, out, scratch);
  }

  /// Whether the rows came in a type that is chosen to save memory, so that a filter may store at
  /// most about one byte a value.
  bool is_compact() const { return data.element >= Element::float16; }

  /// The cost of reading one row as a point.
  double read_cost() const {
    if (sparse_metric) return cost::copy_row(data.stored_values() / data.rows);
    const std::size_t columns = space.prepared_columns();
    return cost::read_row(columns) + (space.is_plain() ? 0 : cost::embed_row(columns));
  }

  /// The cost of one exact distance, to a row that is not in the cache.
  double refine_cost() const {
    if (sparse_metric) return cost::merge_rows(2 * data.stored_values() / data.rows);
    const std::size_t columns = space.prepared_columns();
    return cost::refine_row(columns) + (space.is_plain() ? 0 : 2 * cost::embed_row(columns)) +
           space.traits().extra_cost * static_cast<double>(columns);
  }
};

}  // namespace nearmost::detail
