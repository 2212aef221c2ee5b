// One pass of some queries through one filter, and how it is divided among threads.
#pragma once

#include "nearmost/detail/query/driver.hpp"
#include "nearmost/detail/scan/dataset.hpp"
#include "nearmost/detail/scan/filter.hpp"
#include "nearmost/detail/scan/stored_codes.hpp"

namespace nearmost::detail {

class ScanPass {
 public:
  /// For all the batch's queries. The next filter takes `next_cost` a pair, which is infinite if
  /// there is none.
  ScanPass(const IndexImpl& scan, const Dataset& rows, Batch& queries, const Filter& through,
           double next_cost)
      : index(scan),
        dataset(rows),
        batch(queries),
        filter(through),
        max_waste(next_cost / rows.refine_cost()),
        schedule(schedule_for(batch.count)) {}

  /// The same pass for only these queries, or for all if there are none.
  ScanPass of(std::span<const std::size_t> numbers) const {
    ScanPass pass = *this;
    pass.pending = numbers;
    if (!numbers.empty()) pass.schedule = schedule_for(numbers.size());
    return pass;
  }

  /// Searches with a Scan(pass, workspace, arguments...) on each thread. Returns the queries that
  /// they gave up on.
  template <class Scan, class... Arguments>
  std::vector<std::size_t> run(const Arguments&... arguments) const {
    return QueryDriver(index, batch, schedule).run([&](Workspace& workspace) {
      return Scan(*this, workspace, arguments...);
    });
  }

  const IndexImpl& index;
  const Dataset& dataset;
  Batch& batch;
  const Filter& filter;
  /// The scan gives up on a query once more than this share of its rows have passed the filter but
  /// proved too far, since the next filter would then be cheaper.
  double max_waste;
  Schedule schedule;
  std::span<const std::size_t> pending;  ///< the numbers of the queries, or empty for all
  /// Whether every row must be read, because no one has checked them yet.
  bool checks_rows = false;
  std::optional<Plan> forced;  ///< Options::first_filter

 private:
  /// Threads split the queries first, and the rows only if the blocks cannot keep them all busy.
  Schedule schedule_for(std::size_t queries) const {
    const Filter::Profile& profile = filter.profile();
    const std::size_t k = batch.params.k;
    const auto rows = static_cast<double>(index.size());
    const double each = rows * filter.cost(queries) + cost::scan_query_guess(index.size(), k);
    const std::size_t team = batch.job.threads_for(static_cast<double>(queries) * each);
    // The result sets of a block should stay in the cache.
    const std::size_t max_block =
        std::clamp<std::size_t>(2 * cost::cached_values / std::max<std::size_t>(k, 1), 1,
                                std::min(profile.max_block, batch.max_block));
    // Each block converts the rows again, and each part refines k candidates of its own.
    const bool blocks_cost_more =
        2 * rows * profile.row_cost > static_cast<double>(queries * k) * dataset.refine_cost();
    const std::size_t min_block = blocks_cost_more ? max_block : cost::min_scan_block;
    std::size_t blocks =
        std::max(divide_up(queries, max_block), std::min(team, queries / min_block));
    const std::size_t max_parts =
        std::min({divide_up(index.size(), profile.row_step), 1 + index.size() / (8 * k + 1),
                  batch.splits_rows ? profile.max_parts : 1});
    if (max_parts < 4 * team || 2 * blocks > team)
      blocks = std::min(queries, round_up(blocks, team));
    return {blocks, blocks, team, std::clamp<std::size_t>(team / blocks, 1, max_parts)};
  }
};

/// A filter that may choose which rows each query meets, and so runs its own passes.
class SelfDrivenFilter : public Filter {
 public:
  /// Returns the queries that it gave up on, in ascending order.
  virtual std::vector<std::size_t> run(ScanPass pass) const = 0;
  /// Null if it stores none.
  virtual const StoredCodes* stored_codes() const = 0;
};

}  // namespace nearmost::detail
