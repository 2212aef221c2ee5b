// The one loop of every scan: blocks of queries meet tiles of rows, through a cascade of screens.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "nearmost/collect/nearest.hpp"
#include "nearmost/collect/within.hpp"
#include "nearmost/scan/screen.hpp"
#include "nearmost/search/engine.hpp"

namespace nearmost::detail {

class TileLoop {
 public:
  /// `queries` are the engine's own rows in a self-search. Unless `may_stop_early`, some sieve
  /// sees every row.
  TileLoop(const Engine& engine, const Rows& queries, Batch& batch, bool may_stop_early = true)
      : engine_(engine), queries_(queries), batch_(batch), may_stop_early_(may_stop_early) {}

  void run(const Cascade& cascade) {
    constexpr std::size_t most = 1U << 20U;
    for (std::size_t first = 0; first < batch_.count; first += most) {
      std::vector<Errand> errands = errands_for({first, std::min(first + most, batch_.count)});
      for (std::span rest(cascade); !errands.empty();) {
        rest = from_cheapest(rest, errands.size());
        const Screen& screen = *rest.front();
        rest = rest.subspan(1);
        const double next_cost =
            rest.empty() ? infinity
                         : from_cheapest(rest, errands.size()).front()->cost(errands.size());
        pass(screen, next_cost, errands);
        const auto misguessed = std::stable_partition(
            errands.begin(), errands.end(), [](Errand e) { return e.state == State::piled_up; });
        std::vector<Errand> again(misguessed, errands.end());
        errands.erase(misguessed, errands.end());
        if (!again.empty()) pass(screen, next_cost, again);
        errands.insert(errands.end(), again.begin(), again.end());
      }
    }
  }

  /// Makes one pass, and returns how many queries it left for a screen that costs `next_cost`.
  std::size_t try_out(const Screen& screen, double next_cost) {
    std::vector<Errand> errands = errands_for({0, batch_.count});
    pass(screen, next_cost, errands);
    return errands.size();
  }

 private:
  enum class State : std::uint8_t { fresh, done, misguessed, piled_up };

  /// A query that has no answer yet.
  struct Errand {
    std::size_t number = 0;
    double limit = 0;
    State state = State::fresh;
  };

  /// How an errand fared on some of the rows.
  struct Outcome {
    Errand errand;
    std::vector<Hit> hits;
    std::size_t count = 0;
  };

  struct Worker {
    std::unique_ptr<Sieve> sieve;
    Desk desk = {};
    std::vector<std::unique_ptr<Collector>> collectors = {};
    std::vector<Collector*> active = {};
    std::vector<Probe> probes = {};
    Sink::Shelf shelf = {};
  };

  using Screens = std::span<const std::shared_ptr<const Screen>>;

  std::vector<Errand> errands_for(Range queries) const {
    std::vector<Errand> errands(queries.size());
    for (std::size_t i = 0; i < errands.size(); ++i) {
      errands[i] = {queries.begin + i, batch_.goal.limit(queries.begin + i)};
    }
    return errands;
  }

  /// Few queries do not repay a quick screen that has first to convert the rows.
  static Screens from_cheapest(Screens screens, std::size_t queries) {
    const auto cheaper = [&](const auto& a, const auto& b) {
      return a->cost(queries) < b->cost(queries);
    };
    // The first was chosen by trial, and may be worth more than a later one that costs less.
    if (screens.front()->profile().row_cost == 0) return screens;
    return {std::min_element(screens.begin(), screens.end(), cheaper), screens.end()};
  }

  /// Answers what it can, and leaves the other errands with the reason in their state.
  void pass(const Screen& screen, double next_cost, std::vector<Errand>& errands) {
    const Screen::Profile& profile = screen.profile();
    const std::size_t count = errands.size();
    const std::size_t steps = divide_up(engine_.size(), profile.row_step);
    const double each = static_cast<double>(engine_.size()) * screen.cost(count) +
                        static_cast<double>(batch_.goal.k + 2) * 100;
    const std::size_t team = batch_.job.threads_for(static_cast<double>(count) * each);
    // A collector takes about 64 bytes for each of its k, and a block should stay in the cache.
    const std::size_t largest =
        std::clamp<std::size_t>((1U << 16U) / (batch_.goal.k + 1), 1, profile.largest_block);
    const std::size_t least = profile.row_cost > 0 ? 128 : 12;
    std::size_t blocks = std::max(divide_up(count, largest), std::min(team, count / least));
    if (steps < 4 * team || 2 * blocks > team) blocks = std::min(count, round_up(blocks, team));
    const std::size_t parts = std::clamp<std::size_t>(team / blocks, 1, steps);
    const double patience = next_cost / profile.measure_cost;
    std::vector<Outcome> outcomes(parts > 1 ? count * parts : 0);
    const Screen::SieveMaker make_sieve = screen.sieves(count);
    batch_.job.share(blocks * parts, team, [&](Job::Tasks& tasks) {
      Worker worker{make_sieve(), {&batch_.job}};
      for (std::size_t task = 0; tasks.take(task);) {
        const Range block = Range{0, count}.part(task / parts, blocks);
        const Range part = Range{0, steps}.part(task % parts, parts);
        open(worker, std::span(errands).subspan(block.begin, block.size()));
        const Range rows{part.begin * profile.row_step,
                         std::min(part.end * profile.row_step, engine_.size())};
        sweep(worker, profile, patience, rows);
        measure_together(worker, rows);
        for (std::size_t i = 0; i < block.size(); ++i) {
          Errand errand = errands[block.begin + i];
          const Found found = close(worker, i, errand);
          if (parts > 1) {
            outcomes[(block.begin + i) * parts + task % parts] = {
                errand, {found.hits.begin(), found.hits.end()}, found.count};
          } else {
            deliver(errands[block.begin + i] = errand, found, worker.shelf);
          }
        }
      }
      batch_.add(worker.desk.stats);
    });
    if (parts > 1) merge(outcomes, errands);
    std::erase_if(errands, [](const Errand& errand) { return errand.state == State::done; });
  }

  void open(Worker& worker, std::span<const Errand> errands) const {
    while (worker.collectors.size() < errands.size()) {
      if (batch_.goal.kind == Goal::Kind::nearest) {
        worker.collectors.push_back(std::make_unique<Nearest>());
      } else {
        worker.collectors.push_back(std::make_unique<Within>());
      }
      worker.collectors.back()->aim(batch_.goal, engine_, worker.desk);
    }
    worker.probes.clear();
    worker.active.clear();
    for (const Errand& errand : errands) {
      const Id own =
          batch_.queries == nullptr ? static_cast<Id>(errand.number) : batch_.own(errand.number);
      worker.probes.push_back({.number = errand.number, .own = own});
    }
    worker.sieve->aim(queries_, worker.probes);
    for (std::size_t i = 0; i < errands.size(); ++i) {
      if (errands[i].state == State::misguessed) worker.probes[i].shortfall = infinity;
      worker.collectors[i]->open(worker.probes[i], errands[i].limit);
      worker.active.push_back(worker.collectors[i].get());
    }
  }

  /// A query gives up once it wastes more than `patience` measurements a row, which is when the
  /// next screen would be cheaper. Early rows count for more, as cutoffs start high.
  void sweep(Worker& worker, const Screen::Profile& profile, double patience, Range rows) const {
    if (batch_.goal.pairs) {
      const std::size_t first = std::ranges::min(worker.probes, {}, &Probe::number).number;
      rows.begin = std::max(rows.begin, first / profile.row_step * profile.row_step);
    }
    std::size_t remaining = worker.active.size();
    for (Collector*& collector : worker.active) {
      if (patience == infinity || !collector->probe().is_remote) continue;
      collector = nullptr;
      --remaining;
    }
    std::size_t tighten_at = 0;
    for (Range tile{rows.begin, rows.begin}; tile.end < rows.end && remaining > 0;) {
      const std::size_t size =
          std::clamp(tile.end - rows.begin, profile.first_tile, profile.largest_tile);
      tile = {tile.end, std::min(tile.end + size, rows.end)};
      batch_.job.checkpoint();
      worker.sieve->sift(tile, worker.active);
      worker.desk.stats.distances += remaining * tile.size();
      const std::size_t seen = tile.end - rows.begin;
      const bool tightens = seen >= tighten_at && tile.end < rows.end;
      if (tightens) tighten_at = 2 * seen;
      const double allowance = patience * static_cast<double>(seen + rows.size() / 4) +
                               static_cast<double>(4 * batch_.goal.k + 64);
      for (Collector*& collector : worker.active) {
        if (collector == nullptr) continue;
        if (tightens) collector->tighten();
        const bool piled_up =
            static_cast<double>(collector->wasted()) > allowance && 2 * seen < rows.size();
        if (piled_up || (may_stop_early_ && collector->is_settled())) {
          collector = nullptr;
          --remaining;
        }
      }
    }
  }

  /// Where most rows are among the neighbours of several queries of the block, measures them a
  /// cacheful at a time, so that each comes from memory once.
  void measure_together(Worker& worker, Range rows) const {
    const std::size_t run = 1 + (1U << 15U) / engine_.columns();
    // Postings offer their rows out of order.
    if (queries_.is_sparse() || worker.probes[0].sparse != nullptr ||
        worker.active.size() * batch_.goal.k < 2 * rows.size() || rows.size() < 8 * run ||
        run * batch_.goal.k < rows.size() / 2) {
      return;
    }
    for (std::size_t first = rows.begin; first < rows.end; first += run) {
      batch_.job.checkpoint();
      for (Collector* collector : worker.active) {
        if (collector != nullptr) collector->measure_before(first + run);
      }
    }
  }

  Found close(Worker& worker, std::size_t i, Errand& errand) const {
    Collector& collector = *worker.collectors[i];
    if (worker.active[i] == nullptr && !(may_stop_early_ && collector.is_settled())) {
      errand.state = State::piled_up;
      return {};
    }
    errand.state = collector.close() ? State::done : State::misguessed;
    errand.limit = collector.retry_limit();
    return collector.found();
  }

  void deliver(const Errand& errand, Found found, Sink::Shelf& shelf) const {
    if (errand.state != State::done) return;
    batch_.sink.put(errand.number, found, shelf);
    batch_.job.advance(1);
  }

  /// Joins each errand's outcomes on the parts of the rows.
  void merge(const std::vector<Outcome>& outcomes, std::vector<Errand>& errands) const {
    const std::size_t parts = outcomes.size() / errands.size();
    const double each = static_cast<double>(parts * (outcomes[0].hits.size() + 4)) * 10;
    batch_.job.for_ranges(errands.size(), each, [&](Range some) {
      HitSorter sort;
      Sink::Shelf shelf;
      for (std::size_t i = some.begin; i < some.end; ++i) {
        Outcome all{{errands[i].number, errands[i].limit, State::done}, {}};
        for (const Outcome& part : std::span(outcomes).subspan(i * parts, parts)) {
          all.errand.state = std::max(all.errand.state, part.errand.state);
          all.errand.limit = std::min(all.errand.limit, part.errand.limit);
          all.hits.insert(all.hits.end(), part.hits.begin(), part.hits.end());
          all.count += part.count;
        }
        if (batch_.goal.kind == Goal::Kind::nearest) all.count = std::min(all.count, batch_.goal.k);
        const std::span<const Hit> hits = sort(all.hits, batch_.goal.order);
        deliver(errands[i] = all.errand, {hits.first(std::min(all.count, hits.size())), all.count},
                shelf);
      }
    });
  }

  const Engine& engine_;
  const Rows& queries_;
  Batch& batch_;
  bool may_stop_early_;
};

}  // namespace nearmost::detail
