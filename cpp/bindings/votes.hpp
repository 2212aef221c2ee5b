// Turns each query's neighbours into a class or a mean, in time proportional to their number.
#pragma once

#include "nearmost/detail/core/buffer.hpp"
#include "nearmost/detail/core/checks.hpp"
#include "nearmost/detail/core/parallel.hpp"
#include "nearmost/detail/simd/vectors.hpp"

namespace nearmost::detail {

/// Query q's neighbours are the entries [offsets[q], offsets[q + 1]) of `rows`.
struct NeighborWeights {
  std::span<const std::int64_t> offsets;
  const std::int64_t* rows = nullptr;
  std::size_t row_count = 0;        ///< every row must be below this
  const double* weights = nullptr;  ///< one beside each row, or null if all weigh the same

  std::size_t queries() const { return offsets.size() - 1; }

  double nanoseconds_each() const {
    return cost::count_vote *
           (1 + static_cast<double>(offsets.back()) / cost::real(offsets.size()));
  }

  /// Calls count(row, weight) for each neighbour whose weight is neither 0 nor NaN, and returns the
  /// total. If any weight is infinite, as an exact match's is, only those count, each as 1.
  template <class Count>
  double read(std::size_t query, const Count& count) const {
    const std::int64_t first = offsets[query];
    const std::int64_t last = offsets[query + 1];
    const auto is_exact = [](double weight) { return weight == infinity; };
    const bool exact = weights != nullptr && std::any_of(weights + first, weights + last, is_exact);
    double total = 0;
    for (std::int64_t at = first; at < last; ++at) {
      const double given = weights == nullptr ? 1 : weights[at];
      const double weight = exact ? static_cast<double>(is_exact(given)) : given;
      if (weight == 0 || std::isnan(weight)) continue;
      const auto row = static_cast<std::size_t>(rows[at]);
      if (row >= row_count)
        throw_invalid("row ", rows[at], " is a neighbour, but y has ", row_count, " rows");
      count(row, weight);
      total += weight;
    }
    return total;
  }
};

/// The class of each row, as a number below `classes`.
struct Labels {
  const std::int32_t* codes;
  std::size_t classes;

  std::size_t of(std::size_t row) const {
    const auto code = static_cast<std::size_t>(codes[row]);
    if (code >= classes) throw_invalid("row ", row, " has class ", code, " of only ", classes);
    return code;
  }
};

/// Each query's heaviest class, the first of them on a tie, or -1 if no neighbour counted.
inline Buffer<std::int64_t> weighted_mode(const NeighborWeights& neighbors, Labels labels,
                                          Job& job) {
  Buffer<std::int64_t> winners(neighbors.queries());
  job.for_ranges(neighbors.queries(), 2 * neighbors.nanoseconds_each(), [&](Range part) {
    std::vector<double> tally(labels.classes);
    for (std::size_t query = part.begin; query < part.end; ++query) {
      neighbors.read(query,
                     [&](std::size_t row, double weight) { tally[labels.of(row)] += weight; });
      // A class's tally is read whole at its first neighbour, and cleared for the next query.
      std::int32_t winner = -1;
      double max_votes = -infinity;
      neighbors.read(query, [&](std::size_t row, double /*weight*/) {
        const std::int32_t code = labels.codes[row];
        const double votes = std::exchange(tally[static_cast<std::size_t>(code)], 0);
        // Arithmetic spares a branch that nothing could predict.
        const int leads = static_cast<int>(votes > max_votes) +
                          static_cast<int>(votes == max_votes) * static_cast<int>(code < winner);
        winner += leads * (code - winner);
        max_votes = std::max(max_votes, votes);
      });
      winners[query] = winner;
    }
  });
  return winners;
}

/// Returns `width` weighted means for each query. add(out, row, weight) adds one neighbour to their
/// sums. They are NaN where no neighbour counted.
template <class Add>
Buffer<double> weighted_means(const NeighborWeights& neighbors, std::size_t width, Job& job,
                              const Add& add) {
  require_memory(8 * static_cast<double>(neighbors.queries() * width), "the result",
                 "use fewer queries at a time");
  Buffer<double> means(neighbors.queries() * width);
  const double cost = neighbors.nanoseconds_each() + static_cast<double>(width);
  job.for_ranges(neighbors.queries(), cost, [&](Range part) {
    for (std::size_t query = part.begin; query < part.end; ++query) {
      const std::span out(means.data() + query * width, width);
      std::ranges::fill(out, 0.0);
      const double total =
          neighbors.read(query, [&](std::size_t row, double weight) { add(out, row, weight); });
      for (double& sum : out) sum /= total;
    }
  });
  return means;
}

/// Each class's share of each query's vote.
inline Buffer<double> class_probabilities(const NeighborWeights& neighbors, Labels labels,
                                          Job& job) {
  const auto add = [&](std::span<double> out, std::size_t row, double weight) {
    out[labels.of(row)] += weight;
  };
  return weighted_means(neighbors, labels.classes, job, add);
}

/// Each query's mean of `targets`, which has `outputs` values a row.
inline Buffer<double> weighted_mean(const NeighborWeights& neighbors, const double* targets,
                                    std::size_t outputs, Job& job) {
  const auto add = [&](std::span<double> out, std::size_t row, double weight) {
    for (std::size_t i = 0; i < outputs; ++i) {
      out[i] += simd::unfused(weight * targets[row * outputs + i]);
    }
  };
  return weighted_means(neighbors, outputs, job, add);
}

}  // namespace nearmost::detail
