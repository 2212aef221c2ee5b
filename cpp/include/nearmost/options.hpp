// The settings of a build and of a search. Fill them in with designated initializers.
#pragma once

#include "nearmost/detail/platform/push_macros.hpp"

#include "nearmost/detail/metric/metric.hpp"
#include "nearmost/detail/metric/norms.hpp"

namespace nearmost {

/// Is told how many queries are done. Long work calls it on the calling thread, about 50 times a
/// second. Throwing from it cancels the work; the exception reaches the caller.
using Progress = std::function<void(std::size_t done, std::size_t total)>;

#ifdef NEARMOST_COMPILED
// The default metric is compiled once, with the rest of the library.
extern template std::shared_ptr<const detail::FittedMetric> detail::fit_metric(const Euclidean&,
                                                                               const FitData&);
#endif

enum class Algorithm : std::uint8_t { automatic, brute, kd_tree, ball_tree };
enum class Traversal : std::uint8_t { depth_first, best_first, dual_tree };
enum class Order : std::uint8_t { nearest_first, by_row };

/// What to do with a row or a query that has a NaN. If it is omitted, a row keeps its number but is
/// never returned, and a query finds nothing.
enum class NanPolicy : std::uint8_t { raise, omit };
/// Which groups' rows a query wants: all, its own, or all but its own.
enum class Match : std::uint8_t { any, same, other };

enum class Kernel : std::uint8_t { gaussian, tophat, epanechnikov, exponential, linear, cosine };

/// The ways in which a search rules rows out: a tree, or one of a scan's filters.
enum class Plan : std::uint8_t {
  kd_tree,
  ball_tree,
  projected_int8,   ///< 8-bit codes of the leading principal components
  projected_int16,  ///< 16-bit codes of those
  int8,             ///< 8-bit codes of every column
  int16,            ///< 16-bit codes of every column
  gemm_float32,     ///< a matrix product for the middle term of the squared distance
  gemm_float64,
  differences,   ///< plain differences in the rows' own precision
  bits,          ///< popcounts of packed bits
  postings,      ///< an inverted index of sparse rows
  lower_bounds,  ///< the metric's own quick lower bound
  direct,        ///< every exact distance
  cells,         ///< k-means cells of codes, most of which each query skips
  symmetric,     ///< a self-search of codes that takes each product once
};

/// What an index will be asked, so that it prepares only what pays. Changes no answer.
struct Workload {
  static constexpr std::size_t many = std::numeric_limits<std::size_t>::max();

  std::size_t queries = many;
  std::size_t k = 10;
};

struct Options {
  Metric metric = Euclidean{};
  Algorithm algorithm = Algorithm::automatic;  ///< read by Index alone
  /// A leaf holds from this many rows to twice as many. 0 chooses by the column count.
  std::size_t leaf_size = 0;
  std::vector<double> box_size = {};  ///< each column's period, 0 where it is open
  bool copy = true;                   ///< false borrows the data, which must then not change
  int threads = 0;                    ///< 0 for default_threads()
  Progress progress = {};
  Workload expect = {};
  /// For tests and benchmarks: a scan starts with this filter, if it suits the metric and the rows.
  std::optional<Plan> first_filter = {};
  std::span<const std::int64_t> groups = {};  ///< one for each row, or empty; they are copied
  NanPolicy nan_policy = NanPolicy::raise;
};

/// The work that searches did. Each search adds to it.
struct Stats {
  std::uint64_t distances = 0;  ///< pairs compared, by a bound or exactly
  std::uint64_t measured = 0;   ///< pairs that passed a bound, and were measured exactly
  std::uint64_t pruned = 0;     ///< nodes ruled out whole
  std::uint64_t leaves = 0;     ///< leaves scanned
  std::uint64_t splits = 0;     ///< inner nodes opened
  std::uint32_t plans = 0;      ///< a bit for each Plan that ran

  bool ran(Plan plan) const { return ((plans >> static_cast<unsigned>(plan)) & 1U) != 0; }
  void record(Plan plan) { plans |= 1U << static_cast<unsigned>(plan); }

  Stats& operator+=(const Stats& other) {
    distances += other.distances;
    measured += other.measured;
    pruned += other.pruned;
    leaves += other.leaves;
    splits += other.splits;
    plans |= other.plans;
    return *this;
  }
};

struct SearchOptions {
  double max_distance = std::numeric_limits<double>::infinity();  ///< for query(); inclusive
  std::span<const bool> allowed = {};                             ///< one for each row, or empty
  Traversal traversal = Traversal::depth_first;                   ///< for query() on a tree
  Order order = Order::nearest_first;                             ///< for query_radius()
  bool distances = true;  ///< false has radius and pair searches return indices alone, by row
  int threads = 0;
  Stats* stats = nullptr;
  Progress progress = {};
  std::span<const double> max_distances = {};  ///< one for each query, in place of `max_distance`
  Match match = Match::any;
  std::span<const std::int64_t> query_groups = {};  ///< for `match`; a self-search needs none
};

}  // namespace nearmost

#include "nearmost/detail/platform/pop_macros.hpp"
