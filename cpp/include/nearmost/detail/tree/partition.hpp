// The stable, branch-free partition that moves a node's points to its children.
#pragma once

#include "nearmost/detail/core/buffer.hpp"
#include "nearmost/detail/core/parallel.hpp"
#include "nearmost/detail/core/rows.hpp"
#include "nearmost/detail/core/selection.hpp"

namespace nearmost::detail {

/// A column-major table of points, with their row numbers.
struct Columns {
  Columns(std::size_t capacity, std::size_t columns)
      // An odd number of cache lines keeps the columns out of each other's cache sets.
      : stride(round_up(capacity, 16) + simd_padding), values(stride * columns), rows(stride) {}

  double* column(std::size_t c, std::size_t position) {
    return values.data() + c * stride + position;
  }

  std::size_t stride;
  Buffer<double> values;
  Buffer<Id> rows;
};

/// Marks the values below `median` and the first `ties` that equal it, in one byte of bits for each
/// vector of values. Returns how many it marked.
inline std::size_t mark_left(const double* values, std::size_t count, double median,
                             std::size_t ties, std::uint8_t* marks) {
  std::size_t marked = 0;
  for_vectors(count, [&](std::size_t at, std::uint32_t live) {
    const simd::Doubles some = simd::load_live(values + at, live);
    std::uint32_t left = simd::below(some, simd::splat(median)) & live;
    if (ties > 0) {
      std::uint32_t equal = simd::at_most(some, simd::splat(median)) & live & ~left;
      while (simd::count(equal) > ties) equal -= std::bit_floor(equal);
      ties -= simd::count(equal);
      left |= equal;
    }
    marks[at / simd::lanes<double>] = static_cast<std::uint8_t>(left);
    marked += simd::count(left);
  });
  return marked;
}

/// Some consecutive positions, and where their marked and unmarked points go.
struct Move {
  Range from;
  Range left;
  Range right;
};

/// Makes the move, and calls extents(column, left, right) with the range of the values that went
/// each way.
[[gnu::flatten, gnu::noinline]] inline void partition(
    Columns& from, Columns& to, std::size_t columns, const Move& move, const std::uint8_t* marks,
    Pacer& pacer, FunctionRef<std::size_t, Interval, Interval> extents) {
  const auto scatter = [&]<class V, class T>(const T* source, T* left, T* right,
                                             const auto& visit) {
    const T* left_end = left + move.left.size();
    const T* right_end = right + move.right.size();
    for_vectors(move.from.size(), [&](std::size_t at, std::uint32_t live) {
      const V some = simd::load_live<V>(source + at, live);
      const std::uint32_t marked = marks[at / simd::lanes<double>];
      left = simd::append(left, left_end, some, marked);
      right = simd::append(right, right_end, some, marked ^ live);
      visit(some, marked, marked ^ live);
    });
  };
  for (std::size_t c = 0; c < columns; ++c) {
    simd::Doubles low[2] = {simd::splat(infinity), simd::splat(infinity)};
    simd::Doubles high[2] = {-low[0], -low[0]};
    scatter.template operator()<simd::Doubles>(
        from.column(c, move.from.begin), to.column(c, move.left.begin),
        to.column(c, move.right.begin),
        [&](simd::Doubles some, std::uint32_t left, std::uint32_t right) {
          low[0] = simd::blend(left, simd::min(low[0], some), low[0]);
          high[0] = simd::blend(left, simd::max(high[0], some), high[0]);
          low[1] = simd::blend(right, simd::min(low[1], some), low[1]);
          high[1] = simd::blend(right, simd::max(high[1], some), high[1]);
        });
    extents(c, Interval{simd::lowest(low[0]), simd::highest(high[0])},
            Interval{simd::lowest(low[1]), simd::highest(high[1])});
    pacer.add(move.from.size());
  }
  scatter.template operator()<simd::Ids>(&from.rows[move.from.begin], &to.rows[move.left.begin],
                                         &to.rows[move.right.begin], [](auto...) {});
}

}  // namespace nearmost::detail
