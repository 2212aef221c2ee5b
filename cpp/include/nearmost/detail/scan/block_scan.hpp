// One thread's pass of a block of queries over some of the rows, a tile at a time.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "nearmost/detail/query/index_impl.hpp"
#include "nearmost/detail/result/result_set_pool.hpp"
#include "nearmost/detail/scan/filter.hpp"

namespace nearmost::detail {

/// A query that has no answer yet.
struct PendingQuery {
  /// Of several parts' states, the last in this order is the query's.
  enum class State : std::uint8_t { fresh, done, misguessed, piled_up };

  std::size_t number = 0;
  double limit = 0;
  State state = State::fresh;
};

inline std::vector<PendingQuery> errands_for(const SearchParams& params, Range queries) {
  std::vector<PendingQuery> errands(queries.size());
  for (std::size_t i = 0; i < errands.size(); ++i)
    errands[i] = {queries.begin + i, params.limit(queries.begin + i)};
  return errands;
}

/// Use: for each block, open(), run(), and close() for each of its errands.
class BlockScan {
 public:
  /// Unless `rows_are_checked`, a query that is settled early still sees every row.
  BlockScan(const IndexImpl& impl, const Rows& queries, const Batch& batch, bool rows_are_checked,
            std::unique_ptr<FilterWorker> sieve)
      : impl_(impl),
        queries_(queries),
        batch_(batch),
        rows_are_checked_(rows_are_checked),
        sieve_(std::move(sieve)),
        workspace_{&batch.job},
        collectors_(batch.params, impl, workspace_) {}

  /// A collector takes about 64 bytes for each of its k, and a block should stay in the cache. The
  /// hits within a radius need not, but fresh memory costs more than finding them.
  static std::size_t largest_block(const Filter::Profile& profile, const SearchParams& params,
                                   std::size_t hits_each) {
    const std::size_t fitting =
        params.k > 0 ? (1U << 16U) / params.k : 12 + (1U << 17U) / (hits_each + 1);
    return std::clamp<std::size_t>(fitting, 1, profile.largest_block);
  }

  const Stats& stats() const { return workspace_.stats; }

  void open(std::span<const PendingQuery> errands) {
    collectors_.enlist(errands.size());
    probes_.reserve(errands.size());
    active_.reserve(errands.size());
    probes_.clear();
    active_.clear();
    for (const PendingQuery& errand : errands) {
      const Id own =
          batch_.queries == nullptr ? static_cast<Id>(errand.number) : batch_.own(errand.number);
      probes_.push_back({.number = errand.number, .own = own});
    }
    sieve_->aim(queries_, probes_);
    for (std::size_t i = 0; i < errands.size(); ++i) {
      if (errands[i].state == State::misguessed) probes_[i].underestimate = infinity;
      collectors_[i].open(probes_[i], errands[i].limit);
      active_.push_back(&collectors_[i]);
    }
  }

  /// A query gives up once it wastes more than `patience` measurements a row, which is when the
  /// next screen would be cheaper. Early rows count for more, as cutoffs start high.
  void run(const Filter::Profile& profile, double patience, Range rows) {
    if (batch_.params.pairs) {
      const std::size_t first = std::ranges::min(probes_, {}, &PreparedQuery::number).number;
      rows.begin = std::max(rows.begin, first / profile.row_step * profile.row_step);
    }
    std::size_t remaining = active_.size();
    for (ResultSet*& result : active_) {
      if (patience == infinity || !result->probe().is_remote) continue;
      result = nullptr;
      --remaining;
    }
    const std::size_t largest_tile = largest_tile_of(profile);
    std::size_t tighten_at = 0;
    for (Range tile{rows.begin, rows.begin}; tile.end < rows.end && remaining > 0;) {
      const std::size_t size = std::clamp(tile.end - rows.begin, profile.first_tile, largest_tile);
      tile = {tile.end, std::min(tile.end + size, rows.end)};
      batch_.job.checkpoint();
      sieve_->scan_tile(tile, active_);
      workspace_.stats.distances += remaining * tile.size();
      const std::size_t seen = tile.end - rows.begin;
      const bool tightens = seen >= tighten_at && tile.end < rows.end;
      if (tightens) tighten_at = 2 * seen;
      const double allowance = patience * static_cast<double>(seen + rows.size() / 4) +
                               static_cast<double>(4 * batch_.params.k + 64);
      for (ResultSet*& result : active_) {
        if (result == nullptr) continue;
        if (tightens) result->tighten();
        const bool piled_up =
            static_cast<double>(result->wasted()) > allowance && 2 * seen < rows.size();
        if (piled_up || (rows_are_checked_ && result->is_settled())) {
          result = nullptr;
          --remaining;
        }
      }
    }
    measure_together(rows);
  }

  /// Sets the errand's state and limit. What it found counts only if it is done.
  Found close(std::size_t i, PendingQuery& errand) {
    ResultSet& result = collectors_[i];
    if (active_[i] == nullptr && !(rows_are_checked_ && result.is_settled())) {
      errand.state = State::piled_up;
      return {};
    }
    errand.state = result.close() ? State::done : State::misguessed;
    errand.limit = result.retry_limit();
    return result.found();
  }

 private:
  using State = PendingQuery::State;

  /// A radius search measures as it goes, so a tile's rows must stay in the cache for the next
  /// query.
  std::size_t largest_tile_of(const Filter::Profile& profile) const {
    if (batch_.params.kind == SearchParams::Kind::nearest) return profile.largest_tile;
    const std::size_t cached = round_up(1 + (1U << 15U) / impl_.columns(), profile.row_step);
    return std::clamp(cached, profile.first_tile, profile.largest_tile);
  }

  /// Where most rows are among the neighbours of several queries of the block, measures them a
  /// cacheful at a time, so that each comes from memory once.
  void measure_together(Range rows) {
    const std::size_t run = 1 + (1U << 15U) / impl_.columns();
    // Postings offer their rows out of order.
    if (queries_.is_sparse() || probes_[0].sparse != nullptr ||
        active_.size() * batch_.params.k < 2 * rows.size() || rows.size() < 8 * run ||
        run * batch_.params.k < rows.size() / 2) {
      return;
    }
    for (std::size_t first = rows.begin; first < rows.end; first += run) {
      batch_.job.checkpoint();
      for (ResultSet* result : active_) {
        if (result != nullptr) result->measure_before(first + run);
      }
    }
  }

  const IndexImpl& impl_;
  const Rows& queries_;
  const Batch& batch_;
  bool rows_are_checked_;

  std::unique_ptr<FilterWorker> sieve_;
  Workspace workspace_;
  ResultSetPool collectors_;
  std::vector<ResultSet*> active_;  // null once a query is settled or has given up
  std::vector<PreparedQuery> probes_;
};

}  // namespace nearmost::detail
