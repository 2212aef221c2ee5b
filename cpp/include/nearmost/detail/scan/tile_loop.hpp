// The loop of every screened scan: blocks of queries meet tiles of rows, through a cascade of
// screens.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "nearmost/detail/scan/block_scan.hpp"

namespace nearmost::detail {

class TileLoop {
 public:
  /// `queries` are the engine's own rows in a self-search. Unless `rows_are_checked`, some sieve
  /// sees every row.
  TileLoop(const IndexImpl& impl, const Rows& queries, Batch& batch, bool rows_are_checked = true)
      : impl_(impl), queries_(queries), batch_(batch), rows_are_checked_(rows_are_checked) {}

  void run(const Cascade& cascade) {
    // A few queries go first, to show how many hits each collector of a block will have to hold.
    const bool scouts = batch_.params.kind == SearchParams::Kind::within && batch_.count > 96 &&
                        impl_.size() > 4096 && cascade.front()->profile().is_kept();
    for (Range range{0, 0}; range.end < batch_.count;) {
      const std::size_t most = scouts && range.end == 0 ? 24 : 1U << 20U;
      hits_each_ = hits_found_ / (range.end + 1);
      range = {range.end, std::min(range.end + most, batch_.count)};
      answer(errands_for(batch_.params, range), cascade);
    }
  }

  /// Makes one pass, and returns how many queries it left for a screen that costs `next_cost`.
  std::size_t failures_of(const Filter& filter, double next_cost) {
    std::vector<PendingQuery> errands = errands_for(batch_.params, {0, batch_.count});
    pass(filter, next_cost, errands);
    return errands.size();
  }

 private:
  using State = PendingQuery::State;

  /// How an errand fared on some of the rows.
  struct Outcome {
    PendingQuery errand;
    std::vector<Neighbor> hits;
    std::size_t count = 0;
  };

  /// Each task of a pass is one block of the queries on one part of the rows.
  struct Split {
    std::size_t team;
    std::size_t blocks;
    std::size_t steps;  ///< of rows, which the parts share
    std::size_t parts;
  };

  using Screens = std::span<const std::shared_ptr<const Filter>>;

  /// Takes the errands down the screens until none is left.
  void answer(std::vector<PendingQuery> errands, Screens rest) {
    while (!errands.empty()) {
      rest = from_cheapest(rest, errands.size());
      const Filter& filter = *rest.front();
      rest = rest.subspan(1);
      const auto next_cost = [&](std::size_t queries) {
        return rest.empty() ? infinity : from_cheapest(rest, queries).front()->cost(queries);
      };
      const double cost = next_cost(errands.size());
      pass(filter, cost, errands);

      // Those that guessed too low try again here, unless the next screen is cheaper for so few.
      const auto misguessed = std::partition(errands.begin(), errands.end(), [](PendingQuery e) {
        return e.state == State::piled_up;
      });
      std::vector<PendingQuery> again(misguessed, errands.end());
      if (again.empty() || next_cost(again.size()) < filter.cost(again.size())) continue;
      errands.erase(misguessed, errands.end());
      pass(filter, cost, again);
      errands.insert(errands.end(), again.begin(), again.end());
    }
  }

  /// Few queries do not repay a quick screen that has first to convert the rows.
  static Screens from_cheapest(Screens filters, std::size_t queries) {
    const auto cheaper = [&](const auto& a, const auto& b) {
      return a->cost(queries) < b->cost(queries);
    };
    // The first was chosen by trial, and may be worth more than a later one that costs less.
    if (filters.front()->profile().is_kept()) return filters;
    return {std::min_element(filters.begin(), filters.end(), cheaper), filters.end()};
  }

  /// Threads split the queries first, and the rows only if the blocks cannot keep them all busy.
  Split split_for(const Filter& filter, std::size_t queries) const {
    const Filter::Profile& profile = filter.profile();
    const std::size_t steps = divide_up(impl_.size(), profile.row_step);
    // A radius is taken to hold one row in a hundred.
    const std::size_t hits = batch_.params.k > 0 ? batch_.params.k : impl_.size() / 100;
    const double each = static_cast<double>(impl_.size()) * filter.cost(queries) +
                        static_cast<double>(hits + 2) * 100;
    const std::size_t team = batch_.job.threads_for(static_cast<double>(queries) * each);
    const std::size_t largest = BlockScan::largest_block(profile, batch_.params, hits_each_);
    // Each block makes the rows ready again, and each part measures k neighbours of its own.
    const bool blocks_cost_more =
        2 * static_cast<double>(impl_.size()) * profile.row_cost >
        static_cast<double>(queries * batch_.params.k) * profile.measure_cost;
    const std::size_t least = blocks_cost_more ? largest : 12;
    std::size_t blocks = std::max(divide_up(queries, largest), std::min(team, queries / least));
    if (steps < 4 * team || 2 * blocks > team) blocks = std::min(queries, round_up(blocks, team));
    return {team, blocks, steps, std::clamp<std::size_t>(team / blocks, 1, steps)};
  }

  /// Answers what it can, and leaves the other errands with the reason in their state.
  void pass(const Filter& filter, double next_cost, std::vector<PendingQuery>& errands) {
    const Filter::Profile& profile = filter.profile();
    const std::size_t count = errands.size();
    const Split split = split_for(filter, count);
    const std::size_t parts = split.parts;
    const double patience = next_cost / profile.measure_cost;
    std::vector<Outcome> outcomes(parts > 1 ? count * parts : 0);
    const Filter::SieveMaker make_sieve = filter.workers(count);
    batch_.job.share(split.blocks * parts, split.team, [&](Job::Tasks& tasks) {
      BlockScan sweep(impl_, queries_, batch_, rows_are_checked_, make_sieve());
      ResultWriter::ArenaChunk shelf;
      for (std::size_t task = 0; tasks.take(task);) {
        const Range block = Range{0, count}.part(task / parts, split.blocks);
        const Range part = Range{0, split.steps}.part(task % parts, parts);
        sweep.open(std::span(errands).subspan(block.begin, block.size()));
        const Range rows{part.begin * profile.row_step,
                         std::min(part.end * profile.row_step, impl_.size())};
        sweep.run(profile, patience, rows);
        std::size_t answered = 0;
        std::size_t hits = 0;
        for (std::size_t i = 0; i < block.size(); ++i) {
          PendingQuery errand = errands[block.begin + i];
          const Found found = sweep.close(i, errand);
          hits += found.hits.size();
          if (parts > 1) {
            outcomes[(block.begin + i) * parts + task % parts] = {
                errand, {found.hits.begin(), found.hits.end()}, found.count};
          } else {
            answered += deliver(errands[block.begin + i] = errand, found, shelf);
          }
        }
        batch_.job.advance(answered);
        hits_found_ += hits;
      }
      batch_.add(sweep.stats());
    });
    if (parts > 1) merge(outcomes, errands);
    std::erase_if(errands, [](const PendingQuery& errand) { return errand.state == State::done; });
  }

  /// Returns how many queries that answered: one or none.
  std::size_t deliver(const PendingQuery& errand, Found found,
                      ResultWriter::ArenaChunk& shelf) const {
    if (errand.state != State::done) return 0;
    batch_.writer.put(errand.number, found, shelf);
    return 1;
  }

  /// Joins each errand's outcomes on the parts of the rows.
  void merge(const std::vector<Outcome>& outcomes, std::vector<PendingQuery>& errands) const {
    const std::size_t parts = outcomes.size() / errands.size();
    const double each = static_cast<double>(parts * (outcomes[0].hits.size() + 4)) * 10;
    batch_.job.for_ranges(errands.size(), each, [&](Range some) {
      NeighborSorter sort;
      ResultWriter::ArenaChunk shelf;
      for (std::size_t i = some.begin; i < some.end; ++i) {
        Outcome all{{errands[i].number, errands[i].limit, State::done}, {}};
        for (const Outcome& part : std::span(outcomes).subspan(i * parts, parts)) {
          all.errand.state = std::max(all.errand.state, part.errand.state);
          all.errand.limit = std::min(all.errand.limit, part.errand.limit);
          all.hits.insert(all.hits.end(), part.hits.begin(), part.hits.end());
          all.count += part.count;
        }
        std::span<Neighbor> hits = sort(all.hits, batch_.params.order, &batch_.job);
        if (batch_.params.kind == SearchParams::Kind::nearest) {
          // Every part gives the same rows to a query that is equally far from all.
          const auto end = std::unique(hits.begin(), hits.end(),
                                       [](Neighbor a, Neighbor b) { return a.row == b.row; });
          all.count = std::min(static_cast<std::size_t>(end - hits.begin()), batch_.params.k);
          hits = hits.first(all.count);
        }
        batch_.job.advance(deliver(errands[i] = all.errand, {hits, all.count}, shelf));
      }
    });
  }

  const IndexImpl& impl_;
  const Rows& queries_;
  Batch& batch_;
  bool rows_are_checked_;
  std::size_t hits_each_ = 0;
  std::atomic<std::size_t> hits_found_{0};
};

}  // namespace nearmost::detail
