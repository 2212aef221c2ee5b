// Finds the rows inside axis-aligned boxes. It runs as a radius search of radius 0, in which a row
// inside the box is at distance 0, and any other is never pushed.
#pragma once

#include "nearmost/detail/query/driver.hpp"

namespace nearmost::detail {

/// One query of such a search: a low for each column, and then a high for each.
struct Box {
  const double* low;
  const double* high;

  /// value(column) gives a row's values.
  template <class Value>
  bool contains(std::size_t columns, const Value& value) const {
    bool inside = true;
    for (std::size_t c = 0; c < columns && (inside || c % 4 != 0); ++c) {
      const double at = value(c);
      inside &= (low[c] <= at) & (at <= high[c]);
    }
    return inside;
  }
};

/// Checks the corners, and joins them into one row a box.
inline Rows boxes_of(const Rows& low, const Rows& high, const IndexImpl& index) {
  const std::size_t columns = index.columns();
  if (low.rows != high.rows) throw_invalid("low has ", low.rows, " rows, but high has ", high.rows);
  check_queries(low, columns);
  check_queries(high, columns);
  require_memory(16 * cost::real(low.rows) * cost::real(columns), "the boxes",
                 "use fewer at a time");
  Buffer<double> sides(low.rows * 2 * columns);
  low.read(0, low.rows, sides.data(), 2 * columns);
  high.read(0, low.rows, sides.data() + columns, 2 * columns);
  for (std::size_t at = 0; at < sides.size() && !index.omits_nan(); ++at) {
    if (!std::isnan(sides[at])) continue;
    throw_invalid("found NaN in ", at / columns % 2 == 0 ? "low" : "high", " at row ",
                  at / columns / 2, ", column ", at % columns,
                  "; use an infinity for an open side");
  }
  return owned_rows(sides, low.rows, 2 * columns);
}

/// Pushes those of the positions for which is_inside(position) holds.
template <class Test>
void push_where(ResultSet& result, Range positions, const Test& is_inside) {
  result.workspace().stats.distances += positions.size();
  for (std::size_t at = positions.begin; at < positions.end;) {
    const std::size_t end = std::min(at + CandidateBlock::capacity, positions.end);
    result.workspace().count_work(end - at);
    result.push([&](CandidateBlock& block) {
      for (; at < end; ++at) block.add(0, at, is_inside(at));
    });
  }
}

/// Answers a batch of boxes with push(box, result set), which takes about `cost` for each.
inline void search_boxes(const IndexImpl& index, Batch& batch, double cost,
                         FunctionRef<Box, ResultSet&> push) {
  struct BoxSearcher final : Searcher {
    BoxSearcher(const Rows& all, FunctionRef<Box, ResultSet&> call)
        : boxes(all), push(call), sides(all.columns) {}

    std::span<PreparedQuery> prepare(std::size_t block) override {
      boxes.read(query.number = block, 1, sides.data(), sides.size());
      return {&query, 1};
    }

    void search(std::span<ResultSet*> results, std::size_t /*part*/) override {
      push({sides.data(), &sides[sides.size() / 2]}, *results[0]);
    }

    const Rows& boxes;
    FunctionRef<Box, ResultSet&> push;
    std::vector<double> sides;
    PreparedQuery query;
  };
  const double work = cost::real(batch.count) * cost;
  const std::size_t team = batch.job.threads_for(work);
  const std::size_t runs =
      std::min(batch.count, cost::tasks_per_thread * team + cost::tasks_for(work));
  QueryDriver(index, batch, {batch.count, runs, team}).run([&](Workspace& /*workspace*/) {
    return BoxSearcher(*batch.queries, push);
  });
}

/// Tests every row against every box. `rows` has the index's rows, by their numbers.
inline void scan_boxes(const IndexImpl& index, const Rows& rows, Batch& batch) {
  batch.stats.record(Plan::direct);
  const std::size_t columns = rows.columns;
  search_boxes(index, batch, cost::real(rows.rows) * cost::read_row(columns),
               [&](Box box, ResultSet& result) {
                 double* values = reserve_values(result.workspace().query_values, columns);
                 push_where(result, {0, rows.rows}, [&](std::size_t position) {
                   rows.read(index.row_at(static_cast<Id>(position)), 1, values, columns);
                   return box.contains(columns, [&](std::size_t c) { return values[c]; });
                 });
               });
}

}  // namespace nearmost::detail
