// The fitted costs and thresholds behind the choice of an index, a filter and a number of threads.
// They choose between ways of doing the same work, so none of them can change an answer.
//
// `python -m bench refit` measures the linear costs again. Times are nanoseconds on one thread.
#pragma once

#include <chrono>

#include "nearmost/detail/core/basics.hpp"
#include "nearmost/detail/simd/integers.hpp"

namespace nearmost::detail::cost {

constexpr double real(std::size_t count) { return static_cast<double>(count); }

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

// Steps that only decide how many threads share a loop.
inline constexpr double sort_value = 3;  ///< put one value of a sparse row in order
inline constexpr double count_vote = 3;  ///< add up the weight of one neighbour

// What a metric adds to each column of a distance, by the products that it takes.
inline constexpr Linear column_products{0, 0.1};
inline constexpr double column_pow = 10;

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
inline constexpr std::chrono::microseconds spin_time{500};  ///< before an idle thread sleeps
/// A caller that waits `min_stall` for another thread takes the machine to be busy, for
/// `pause_per_stall` times that wait but at most `max_pause`.
inline constexpr std::chrono::microseconds min_stall{700};
inline constexpr int pause_per_stall = 32;
inline constexpr std::chrono::milliseconds max_pause{500};

inline std::chrono::nanoseconds duration(double nanoseconds) {
  return std::chrono::nanoseconds(static_cast<std::int64_t>(nanoseconds));
}

inline std::size_t tasks_for(double work) {
  return 1 + static_cast<std::size_t>(work / work_per_task);
}

// Sizes.

/// The doubles that stay in one core's second-level cache.
inline constexpr std::size_t cached_values = 1U << 15U;
/// A scan's threads split the rows rather than take blocks of fewer queries than this.
inline constexpr std::size_t min_scan_block = 12;

inline std::size_t default_leaf_size(std::size_t columns) {
  return columns == 1 ? 16 : columns <= 3 ? 24 : columns <= 8 ? 40 : 64;
}

/// The rows that show a filter where the data lies, and those that a projection is fitted to.
inline std::size_t range_sample_size(std::size_t rows, std::size_t columns) {
  return std::clamp<std::size_t>(rows / 32, 48, std::max<std::size_t>(256, 8192 / columns));
}

inline std::size_t projection_sample_size(std::size_t rows) {
  return std::clamp<std::size_t>(rows / 32, 768, 2048);
}

/// How many of the `wanted` dense queries a thread holds at once. Reading the rows is repaid only
/// by a few dozen queries, so even long ones get that many while they fit in 256 MiB.
inline std::size_t scan_block(std::size_t columns, std::size_t wanted) {
  const std::size_t minimum = std::clamp<std::size_t>((1U << 25U) / columns, 1, 32);
  return std::min(wanted, std::max((1U << 23U) / columns, minimum));
}

/// A tile of quantized rows stays in the second-level cache, and one of exact rows in the first.
inline std::size_t quantized_panels(std::size_t panel_bytes, std::size_t panel_rows) {
  return std::clamp<std::size_t>(8 * cached_values / panel_bytes, 1, 4096 / panel_rows);
}

inline std::size_t direct_tile(std::size_t columns) {
  return std::clamp<std::size_t>(3072 / columns / 8 * 8, 8, 256);
}

inline std::size_t bit_tile(std::size_t words) { return 1 + 8000 / words; }
/// A 32-bit sum for each row of a tile of postings stays in the first-level cache.
inline constexpr std::size_t postings_tile = 8192;
inline constexpr std::size_t max_quantized_block = 360;

/// The candidates that a k-NN result set holds at first, and how many more it may make space for.
inline std::size_t pending_candidates(std::size_t k) {
  return k + std::min(2 * k, k / 4 + (1U << 15U)) + 80;
}
inline constexpr std::size_t extra_candidates = 1200;

/// Up to this k, a tree under a plain norm keeps its neighbours in a sorted list.
/// A batch changes to a result set sooner, since it pays for setting that up only once.
inline constexpr std::size_t max_small_k = 16;
inline constexpr std::size_t max_small_k_in_batch = 6;

/// The rows in a leaf of a tree of queries, and in a subtree of them that is searched together.
inline constexpr std::size_t query_leaf_size = 8;
inline constexpr std::size_t query_group_size = 16;
/// A batch of tree queries is cut into at least this many tasks for each thread.
inline constexpr std::size_t tasks_per_thread = 16;
inline constexpr std::size_t min_queries_for_cache = 64;
/// A radius that has met fewer rows than this is unlikely to hold a whole node.
inline constexpr std::size_t min_rows_for_whole_nodes = 64;

inline double project_row(std::size_t columns, std::size_t rank) {
  return real(columns * rank) / (8 * simd::lanes<double>);
}

// Which filters a scan gets.

/// A filter is tried only if, at its best, it could beat the best so far by this factor.
inline constexpr double min_gain_for_trial = 1.1;
inline constexpr double candidates_per_neighbor = 4;
/// One group of the widest quantized kernel.
inline constexpr std::size_t code_trial_queries = simd::vector_bytes == 64 ? 6 : 5;

/// From this many, a batch is not slowed by more than a few percent if some go first as a trial.
inline constexpr std::size_t min_queries_for_pilots = 500;

/// Whether converting the rows for a filter beats one that reads them as they are, at `pair_cost`.
/// Few rows are mostly refined in the end anyway.
inline bool converting_rows_pays(std::size_t rows, std::size_t k, std::size_t queries,
                                 double pair_cost, double read_cost) {
  return rows > 64 + 2 * k && real(queries) * pair_cost > 15 + 3 * read_cost;
}

/// Whether to store the rows' codes. Queries that fit one block read each tile once, so they gain
/// nothing from that. Nor would they, or a small search, repay a trial of 8-bit codes, which long
/// rows often fail.
inline bool storing_codes_pays(std::size_t queries, std::size_t columns, double work) {
  return queries > std::clamp<std::size_t>(columns / 4, 128, 320) && work >= 60e3;
}

/// Projecting a row costs about as much as filtering it for a few hundred queries.
inline bool projection_may_pay(std::size_t rows, std::size_t columns, std::size_t queries) {
  return rows >= 8192 && columns >= 64 && queries >= 1000;
}

/// A projection keeps the fewest components that hold the first share of the variance, and is of no
/// use unless those it can keep hold the second.
inline constexpr double enough_variance = 0.998;
inline constexpr double min_variance = 0.85;

/// How many rows a filter may pass in vain for one query, once it has `seen` some of the `rows`, if
/// the next filter would be cheaper above a share of `max_waste`. Early rows are allowed more,
/// because thresholds start high, and a query that is past the halfway point carries on.
inline double allowed_waste(double max_waste, std::size_t seen, std::size_t rows, std::size_t k) {
  return 2 * seen >= rows ? infinity : max_waste * real(seen + rows / 4) + real(4 * k + 64);
}

/// An embedding whose norm is known only to within `ratio` multiplies the candidates by about
/// ratio^columns. The exponent stops at 16.
inline bool embedding_is_tight(double ratio, std::size_t columns, std::size_t rows) {
  return std::pow(ratio, std::min(real(columns), 16.0)) <= real(rows) / 64;
}

/// Refining a long row takes as long as fetching it, so whole numbers are best stored as bytes.
inline bool storing_bytes_pays(std::size_t columns, bool copies_anyway, std::size_t queries) {
  return columns >= 64 && (copies_anyway || queries >= 1000);
}

/// Whether to build the whole inverted index. One block of queries is better served by indexing
/// only its own columns, if those are few.
inline bool storing_postings_pays(std::size_t rows, std::size_t columns, std::size_t row_size,
                                  std::size_t queries) {
  return queries == 0 || queries > 256 || queries >= rows / 8 || queries * row_size >= columns / 8;
}

/// Whether sparse boolean rows are so empty that an inverted index beats packed bits.
inline bool sets_beat_bits(std::size_t row_size, std::size_t columns) {
  return row_size < columns / 40;
}

inline bool finding_repeats_pays(std::size_t rows, std::size_t queries) {
  return rows >= 2048 && queries >= 32;
}

// Cells, and the symmetric self-search.

inline constexpr std::size_t k_means_rows_per_cell = 32;
inline constexpr int k_means_rounds = 3;

/// Comparing one point with every centroid, and then reading the scores twice.
inline double score_centroids(std::size_t cells, std::size_t columns) {
  return real(cells) * quantized_vector(real(columns) / 2 + 6) / simd::lanes<float>;
}

/// How many cells to make, before rounding. Scoring the rows must cost less than the queries save,
/// and the table, of 8 bytes for each two cells, stays under a sixth of the index's `bytes`.
inline std::size_t cell_count(std::size_t rows, std::size_t queries, std::size_t bytes) {
  return static_cast<std::size_t>(std::min({2.5 * std::sqrt(real(rows)), real(rows) / 96,
                                            real(queries) / 32, std::sqrt(real(bytes) / 48)}));
}

/// The share of the rows that a query will scan, from the share of a few hundred sampled rows whose
/// bisectors with the nearest of them lie within its k-th distance.
inline double cell_share(double sampled_share) { return std::pow(sampled_share, 1.5); }

/// Codes so coarse that a query refines this many rows for each neighbour also reach more cells.
inline double coarse_cell_share(double share, double refined_per_neighbor) {
  return std::min(1.0, share * std::cbrt(std::max(refined_per_neighbor, 1.0)));
}

/// About how many cells a query scans among rows that vary in few directions.
inline constexpr std::size_t cells_per_query = 16;

/// Above this share, a symmetric search or a search for pairs is better off without cells.
inline constexpr double max_cell_share = 0.5;
/// cell_share() can be twice too high, so cells are made and tried up to this prediction.
inline constexpr double max_predicted_cell_share = 0.7;

/// The queries in a block, whose scores take at most 4 MiB.
inline std::size_t cell_block(std::size_t cells) {
  return std::clamp<std::size_t>((1U << 20U) / cells, 32, max_quantized_block);
}

inline bool ordering_queries_pays(std::size_t queries, std::size_t cells) {
  return queries > std::max(max_quantized_block, cells / 2);
}

inline constexpr std::size_t symmetric_trial_queries = 15;
inline constexpr std::size_t matches_per_thread = 3;
/// The steps that a candidate list allows for beyond the proven rounding errors.
inline constexpr double list_margin = 1;

/// A candidate list's capacity, if an ordinary scan refines this many rows for each query.
inline std::size_t list_capacity(std::size_t refined, std::size_t k) {
  return 2 * std::max(refined, k) + 16;
}

/// Whether the products that are saved outweigh keeping the lists. Those may take three times the
/// memory of a k-NN result, or 1 KiB a row.
inline bool symmetry_pays(std::size_t rows, double pair_cost, std::size_t capacity, std::size_t k) {
  return capacity <= std::max<std::size_t>(6 * k, 128) &&
         real(rows) * pair_cost / 2 > 30 * real(capacity);
}

// Whether to index only the allowed rows.

/// A query reads rows / allowed rows for each allowed one if those are evenly spread, and many more
/// if they are not.
inline bool tree_subset_pays(std::size_t rows, double allowed, std::size_t queries, std::size_t k) {
  const double passed = std::min(4 * real(k + 8) * (real(rows) / (allowed + 1) - 1), real(rows));
  return 4 * real(queries) * passed > 2 * real(rows) + 25 * allowed;
}

/// Preparing a row costs as much as filtering it for 150 queries, or for 1,000 if it is sparse.
/// Reading it at all costs as much as for ten.
inline bool scan_subset_pays(std::size_t rows, double allowed, std::size_t queries, bool sparse) {
  return (real(rows) - allowed) * real(queries + 10) > (sparse ? 1000 : 150) * allowed;
}

/// Whether one group has so many of a batch's queries that the threads should share them.
inline bool group_needs_threads(std::size_t own, std::size_t queries, std::size_t threads) {
  return 4 * threads * own > queries;
}

/// How many rows of a mapped file are indexed at a time. Every run takes all the queries, so it is
/// several times their size and that of their answers.
inline std::size_t streamed_rows(std::size_t columns, std::size_t queries, std::size_t k) {
  const double values = std::max(0x1p22, 4 * real(queries) * (real(columns) + 2 * real(k)));
  return static_cast<std::size_t>(std::clamp(values / real(columns), 256.0, 0x1p32));
}

// A dynamic index.

/// Up to this many columns, segments are KD-trees if queries come one at a time.
inline constexpr std::size_t dynamic_tree_columns = 8;
inline constexpr std::size_t max_tail = 64;  ///< the newest rows, which no index holds yet
inline constexpr std::size_t segment_ratio = 4;
inline constexpr double extra_segment = 200;  ///< what a query loses to each segment but the first
inline constexpr double min_compaction = 20e3;
/// A query may meet this many removed rows in subtrees that are not known to be empty.
inline constexpr std::size_t removals_per_reset = 256;

/// Whether a segment with `size` rows, of which some are `live`, need not be rebuilt with the live
/// rows that come `later`.
inline bool segment_may_stay(std::size_t size, std::size_t live, std::size_t later) {
  return 5 * (size - live) <= live && live >= segment_ratio * later;
}

// Whole builds and searches, for the choice between a tree and a scan.

/// The queries that an index is taken to get, if nobody has said.
inline std::size_t assumed_queries(std::size_t rows) { return std::max<std::size_t>(rows, 10'000); }

/// Up to this many columns, a tree prunes well whatever the data.
inline constexpr std::size_t few_columns = 3;

inline std::size_t first_trial_tree(std::size_t rows, std::size_t k) {
  return std::max({std::size_t{1024}, rows / 256, 8 * k});
}
inline constexpr std::size_t tree_trial_queries = 13;
inline constexpr double max_share_for_trials = 1.0 / 8;

/// The work that `threads` threads could do in the time that they take to build a tree. A scan and
/// a tree's searches keep them all busy, but part of a build runs on one.
inline double tree_build(std::size_t rows, std::size_t columns, std::size_t threads) {
  const double levels = std::max(std::log2(real(rows) / 64), 0.0);
  const double work = real(rows) * (copy_row(columns) + levels * split_row(columns));
  return work * (1 + serial_share_of_build * real(threads - 1));
}

/// Searches whose work has been counted. Above 16 columns, refining reads the row again.
inline double tree_search(std::size_t distances, std::size_t leaves, std::size_t refined,
                          std::size_t queries, std::size_t columns) {
  return real(queries) * tree_query(real(refined) / real(queries)) +
         real(distances) * leaf_row(columns) + real(leaves) * visit_leaf(columns) +
         (columns <= 16 ? 0 : real(refined) * split_row(columns));
}

/// One search whose work is not known. This only decides how many threads start on it.
inline double tree_query_guess(std::size_t rows, std::size_t columns, std::size_t k) {
  const double compared =
      std::ldexp(real(k + 8), static_cast<int>(std::min<std::size_t>(columns, 30)));
  return tree_query(0) + std::min(compared, real(rows) * leaf_row(columns));
}

/// The same for a scan, apart from its pairs. A radius is taken to hold one row in a hundred.
inline double scan_query_guess(std::size_t rows, std::size_t k) {
  return scan_query(12 * (k > 0 ? k : rows / 100));
}

/// A scan with the cheapest of exact distances, 8-bit codes and cells. Periodic rows have no codes.
/// Rows that suit a tree vary in few directions, so a large scan would project them if they are
/// wide, and each query would need few of its cells.
inline double scan(std::size_t rows, std::size_t columns, std::size_t queries, std::size_t k,
                   bool is_periodic, bool is_l2) {
  const double pairs = real(queries) * real(rows);
  const double direct =
      pairs * direct_pair(real(columns) / real(columns <= 16 ? 4 : 3 * simd::lanes<double>));
  if (is_periodic) return 2 * direct;
  const bool projects = projection_may_pay(rows, columns, queries);
  const double projecting =
      projects ? real(rows + 20'000) * 64 * gemm_vector(columns) / simd::lanes<float> : 0;
  const double setup = real(rows) * (copy_row(columns) + 2 * quantize_row(columns)) + projecting;
  const std::size_t coded = projects ? 64 : columns;
  const double steps = real(coded) / 4 * simd::byte_dots_cost;
  const double each =
      scan_query(real(k) * std::log2(real(rows) / real(k)) * 0.75) + real(k) * refine_row(columns);
  double filtering = pairs * quantized_vector(steps) / simd::lanes<float>;
  if (const std::size_t cells = is_l2 ? cell_count(rows, queries, SIZE_MAX) : 0; cells >= 64) {
    const double scanned = real(cells_per_query * rows / cells + 4 * k);
    filtering = std::min(filtering, real(2 * (rows + queries)) * score_centroids(cells, coded) +
                                        real(queries) * scanned * score_centroids(1, coded));
  }
  return std::min(direct, setup + real(queries) * each + filtering);
}

}  // namespace nearmost::detail::cost
