// Every constant that was fitted to a machine. They choose between ways of doing the same work, so
// none of them can change an answer.
//
// `python -m bench refit` measures the linear costs again. Times are nanoseconds on one thread.
#pragma once

#include <chrono>

#include "nearmost/detail/core/basics.hpp"

namespace nearmost::detail::cost {

/// The time that one step takes, as a function of its size.
struct Linear {
  double fixed;
  double per_unit;

  template <class Number>
  constexpr double operator()(Number units) const {
    return fixed + per_unit * static_cast<double>(units);
  }
};

// Steps on one row, by its number of values.
inline constexpr Linear copy_row{2, 0.5};        ///< move it to fresh memory
inline constexpr Linear read_row{1, 0.12};       ///< stream it in and check it
inline constexpr Linear embed_row{0, 0.18};      ///< turn it into a point, if it is not one
inline constexpr Linear refine_row{27, 0.24};    ///< fetch it from memory and compute its distance
inline constexpr Linear quantize_row{10, 0.12};  ///< round it to integers
inline constexpr Linear centre_row{5, 0.3};      ///< prepare it for a matrix product
inline constexpr Linear post_row{20, 5};         ///< add a sparse row to an inverted index
inline constexpr Linear merge_rows{60, 2};       ///< compute the distance between two sparse rows

// A filter's comparison of one query with one vector of rows, by the kernel's steps.
inline constexpr Linear quantized_vector{0.385, 0.154};
inline constexpr Linear gemm_vector{2.9, 0.18};
inline constexpr Linear bit_vector{1.5, 0.5};
inline constexpr Linear lower_bound_vector{3, 0.4};

// A filter's comparison of one query with one row, by the vectors or list entries that it reads.
inline constexpr Linear difference_pair{0.9, 0.16};
inline constexpr Linear direct_pair{2.5, 0.4};
inline constexpr Linear posting_pair{0.03, 0.5};

// Trees. The first three are by columns, and the last by the candidates that are refined.
inline constexpr Linear split_row{0.5, 1.1};  ///< move a row down one level during the build
inline constexpr Linear visit_leaf{25, 1};
inline constexpr Linear leaf_row{0.1, 0.13};
inline constexpr Linear tree_query{100, 15};

/// A scan's work for one query apart from its pairs, by the candidates that pass its filter.
inline constexpr Linear scan_query{350, 8};

// Threads.
inline constexpr double min_work_per_thread = 20e3;
inline constexpr double work_per_task = 200e3;
/// On a busy machine, a loop must be many time slices long to gain from threads.
inline constexpr double min_parallel_work_when_busy = 50e6;
/// The part of a tree's build that runs on one thread.
inline constexpr double serial_share_of_build = 0.02;
inline constexpr std::chrono::microseconds spin_time{500};
inline constexpr std::chrono::microseconds min_stall{700};
inline constexpr int pause_per_stall = 32;
inline constexpr std::chrono::milliseconds max_pause{500};

inline std::chrono::nanoseconds duration(double nanoseconds) {
  return std::chrono::nanoseconds(static_cast<std::int64_t>(nanoseconds));
}

inline std::size_t tasks_for(double work) {
  return 1 + static_cast<std::size_t>(work / work_per_task);
}

/// The work that `threads` threads could do in the time that they take to build a tree.
inline double tree_build(double rows, std::size_t columns, std::size_t threads) {
  const double levels = std::max(std::log2(rows / 64), 0.0);
  const double work = rows * (copy_row(columns) + levels * split_row(columns));
  return work * (1 + serial_share_of_build * static_cast<double>(threads - 1));
}

// Sizes.
/// The doubles that stay in one core's second-level cache.
inline constexpr std::size_t cached_values = 1U << 15U;

inline std::size_t default_leaf_size(std::size_t columns) {
  return columns == 1 ? 16 : columns <= 3 ? 24 : columns <= 8 ? 40 : 64;
}

}  // namespace nearmost::detail::cost
