// One thread's pass of a block of queries over some of the rows, a tile at a time.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "nearmost/collect/collectors.hpp"
#include "nearmost/scan/screen.hpp"
#include "nearmost/search/engine.hpp"

namespace nearmost::detail {

/// A query that has no answer yet.
struct Errand {
  /// Of several parts' states, the last in this order is the query's.
  enum class State : std::uint8_t { fresh, done, misguessed, piled_up };

  std::size_t number = 0;
  double limit = 0;
  State state = State::fresh;
};

inline std::vector<Errand> errands_for(const Goal& goal, Range queries) {
  std::vector<Errand> errands(queries.size());
  for (std::size_t i = 0; i < errands.size(); ++i)
    errands[i] = {queries.begin + i, goal.limit(queries.begin + i)};
  return errands;
}

/// Use: for each block, open(), run(), and close() for each of its errands.
class Sweep {
 public:
  /// Unless `rows_are_checked`, a query that is settled early still sees every row.
  Sweep(const Engine& engine, const Rows& queries, const Batch& batch, bool rows_are_checked,
        std::unique_ptr<Sieve> sieve)
      : engine_(engine),
        queries_(queries),
        batch_(batch),
        rows_are_checked_(rows_are_checked),
        sieve_(std::move(sieve)),
        desk_{&batch.job},
        collectors_(batch.goal, engine, desk_) {}

  /// A collector takes about 64 bytes for each of its k, and a block should stay in the cache. The
  /// hits within a radius need not, but fresh memory costs more than finding them.
  static std::size_t largest_block(const Screen::Profile& profile, const Goal& goal,
                                   std::size_t hits_each) {
    const std::size_t fitting =
        goal.k > 0 ? (1U << 16U) / goal.k : 12 + (1U << 17U) / (hits_each + 1);
    return std::clamp<std::size_t>(fitting, 1, profile.largest_block);
  }

  const Stats& stats() const { return desk_.stats; }

  void open(std::span<const Errand> errands) {
    collectors_.enlist(errands.size());
    probes_.reserve(errands.size());
    active_.reserve(errands.size());
    probes_.clear();
    active_.clear();
    for (const Errand& errand : errands) {
      const Id own =
          batch_.queries == nullptr ? static_cast<Id>(errand.number) : batch_.own(errand.number);
      probes_.push_back({.number = errand.number, .own = own});
    }
    sieve_->aim(queries_, probes_);
    for (std::size_t i = 0; i < errands.size(); ++i) {
      if (errands[i].state == State::misguessed) probes_[i].shortfall = infinity;
      collectors_[i].open(probes_[i], errands[i].limit);
      active_.push_back(&collectors_[i]);
    }
  }

  /// A query gives up once it wastes more than `patience` measurements a row, which is when the
  /// next screen would be cheaper. Early rows count for more, as cutoffs start high.
  void run(const Screen::Profile& profile, double patience, Range rows) {
    if (batch_.goal.pairs) {
      const std::size_t first = std::ranges::min(probes_, {}, &Probe::number).number;
      rows.begin = std::max(rows.begin, first / profile.row_step * profile.row_step);
    }
    std::size_t remaining = active_.size();
    for (Collector*& collector : active_) {
      if (patience == infinity || !collector->probe().is_remote) continue;
      collector = nullptr;
      --remaining;
    }
    const std::size_t largest_tile = largest_tile_of(profile);
    std::size_t tighten_at = 0;
    for (Range tile{rows.begin, rows.begin}; tile.end < rows.end && remaining > 0;) {
      const std::size_t size = std::clamp(tile.end - rows.begin, profile.first_tile, largest_tile);
      tile = {tile.end, std::min(tile.end + size, rows.end)};
      batch_.job.checkpoint();
      sieve_->sift(tile, active_);
      desk_.stats.distances += remaining * tile.size();
      const std::size_t seen = tile.end - rows.begin;
      const bool tightens = seen >= tighten_at && tile.end < rows.end;
      if (tightens) tighten_at = 2 * seen;
      const double allowance = patience * static_cast<double>(seen + rows.size() / 4) +
                               static_cast<double>(4 * batch_.goal.k + 64);
      for (Collector*& collector : active_) {
        if (collector == nullptr) continue;
        if (tightens) collector->tighten();
        const bool piled_up =
            static_cast<double>(collector->wasted()) > allowance && 2 * seen < rows.size();
        if (piled_up || (rows_are_checked_ && collector->is_settled())) {
          collector = nullptr;
          --remaining;
        }
      }
    }
    measure_together(rows);
  }

  /// Sets the errand's state and limit. What it found counts only if it is done.
  Found close(std::size_t i, Errand& errand) {
    Collector& collector = collectors_[i];
    if (active_[i] == nullptr && !(rows_are_checked_ && collector.is_settled())) {
      errand.state = State::piled_up;
      return {};
    }
    errand.state = collector.close() ? State::done : State::misguessed;
    errand.limit = collector.retry_limit();
    return collector.found();
  }

 private:
  using State = Errand::State;

  /// A radius search measures as it goes, so a tile's rows must stay in the cache for the next
  /// query.
  std::size_t largest_tile_of(const Screen::Profile& profile) const {
    if (batch_.goal.kind == Goal::Kind::nearest) return profile.largest_tile;
    const std::size_t cached = round_up(1 + (1U << 15U) / engine_.columns(), profile.row_step);
    return std::clamp(cached, profile.first_tile, profile.largest_tile);
  }

  /// Where most rows are among the neighbours of several queries of the block, measures them a
  /// cacheful at a time, so that each comes from memory once.
  void measure_together(Range rows) {
    const std::size_t run = 1 + (1U << 15U) / engine_.columns();
    // Postings offer their rows out of order.
    if (queries_.is_sparse() || probes_[0].sparse != nullptr ||
        active_.size() * batch_.goal.k < 2 * rows.size() || rows.size() < 8 * run ||
        run * batch_.goal.k < rows.size() / 2) {
      return;
    }
    for (std::size_t first = rows.begin; first < rows.end; first += run) {
      batch_.job.checkpoint();
      for (Collector* collector : active_) {
        if (collector != nullptr) collector->measure_before(first + run);
      }
    }
  }

  const Engine& engine_;
  const Rows& queries_;
  const Batch& batch_;
  bool rows_are_checked_;

  std::unique_ptr<Sieve> sieve_;
  Desk desk_;
  Collectors collectors_;
  std::vector<Collector*> active_;  // null once a query is settled or has given up
  std::vector<Probe> probes_;
};

}  // namespace nearmost::detail
