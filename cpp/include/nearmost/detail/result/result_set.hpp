// What every collector shares: it takes blocks of candidates and reports a cutoff.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "nearmost/detail/result/neighbor.hpp"
#include "nearmost/detail/result/prepared_query.hpp"
#include "nearmost/detail/result/workspace.hpp"

namespace nearmost::detail {

/// One query's answer. Lasts until its collector or its desk is used again.
struct Found {
  std::span<const Neighbor> hits;
  std::size_t count = 0;
};

/// Use: aim() once; then for each query open(), any number of tail() and admit(), and close().
/// offer() wraps those two for one key or a run of them, and accept() takes measured rows.
class ResultSet {
 public:
  /// The most that one admit() takes. The tail also has an overhang.
  static constexpr std::size_t max_block = 128;

  struct Tail {
    double* keys;
    Id* positions;
  };

  ResultSet() = default;
  ResultSet(const ResultSet&) = delete;
  ResultSet& operator=(const ResultSet&) = delete;
  virtual ~ResultSet() = default;

  /// All three must outlive the searches.
  virtual void aim(const SearchParams& params, const Refiner& referee, Workspace& workspace) = 0;
  /// Starts a query for rows at or within `limit`. The probe must last until close().
  virtual void open(const PreparedQuery& probe, double limit) = 0;
  /// Takes the first `count` candidates written to the tail.
  virtual void admit(std::size_t count) = 0;
  /// Measures a few candidates now, if that is free or the only way to lower the cutoff.
  virtual void tighten() {}
  /// Once every candidate is in, in ascending order, may measure those before this position. Calls
  /// ascend, and end with one that takes in every position.
  virtual void measure_before(std::size_t /*position*/) {}
  /// False if the cutoff was guessed too low. The search must then be repeated with
  /// `retry_limit()` and a probe whose shortfall is infinite, which cannot fail.
  virtual bool close() = 0;
  /// Whether no later row can enter the answer, whatever its key.
  virtual bool is_settled() const { return false; }

  /// Rows with larger keys need not be offered.
  double threshold() const { return threshold_; }
  /// The same for the distance of any row from this one on, which loses a tie with an earlier row.
  virtual double threshold_from(std::size_t /*row*/) const { return threshold_; }
  Tail tail() { return {keys_.data() + size_, positions_.data() + size_}; }
  Found found() const { return found_; }
  double retry_limit() const { return limit_; }
  /// Candidates that were measured and fell short, which tighter keys would have spared.
  std::size_t wasted() const { return wasted_; }
  /// Candidates that have passed the filter.
  std::size_t admitted() const { return admitted_; }
  std::size_t bytes() const { return 12 * keys_.size() + sizeof(Neighbor) * hits_.size(); }
  const PreparedQuery& probe() const { return *query_; }
  Workspace& workspace() const { return *workspace_; }

  /// Whether the open query may have this row in its answer.
  bool wants(Id position) const {
    if (params_->allowed == nullptr && !params_->pairs) return position != query_->own;
    const Id row = refiner_->row_at(position);
    const bool allowed = params_->allows(row);
    const bool paired =
        !params_->pairs || (row > query_->number && params_->allows(query_->number));
    return (position != query_->own) & allowed & paired;
  }

  void offer(Id position, double key) {
    if (key > threshold_) return;
    *tail().keys = key;
    *tail().positions = position;
    admit(1);
  }

  /// Takes rows that are measured already and within the limit, where positions are rows.
  void accept(std::span<const Neighbor> measured) {
    Neighbor* hits = workspace_->guarded_room(hits_, held_ + measured.size());
    for (const Neighbor& hit : measured) {
      hits[held_] = hit;
      held_ += wants(hit.row) ? 1U : 0U;
    }
    review_hits();
  }

  /// Offers the rows from `first` on, whose keys are `keys`. Reads an overhang past them.
  void offer(const double* keys, std::size_t count, std::size_t first, double most = infinity) {
    for (std::size_t done = 0; done < count; done += max_block) {
      const Range some{first + done, first + std::min(done + max_block, count)};
      const std::size_t kept = keep(keys + done, some, std::min(threshold_, most), tail());
      if (kept > 0) admit(kept);
    }
  }

  /// The same for distances, which may be NaN, and which it overwrites. Positions are rows.
  void offer_distances(double* distances, std::size_t count, std::size_t first) {
    simd::convert(distances, count, distances, []<class V>(V distance, std::size_t) {
      return simd::min(distance, simd::splat<V>(infinity));
    });
    offer(distances, count, first, threshold_from(first));
  }

  /// Writes the live lanes that pass `cutoff` at `at` in the tail, and counts them.
  static std::size_t keep(simd::Doubles keys, std::uint32_t live, std::size_t first,
                          double threshold, Tail out, std::size_t at) {
    const std::uint32_t chosen = simd::at_most(keys, simd::splat(threshold)) & live;
    const simd::Ids positions = simd::lane_numbers<simd::Ids>() + static_cast<Id>(first);
    simd::store(out.keys + at, simd::pack(keys, chosen));
    simd::store(out.positions + at, simd::pack(positions, chosen));
    return simd::count(chosen);
  }

  /// The same for the keys of consecutive positions, which may already lie at `out`.
  static std::size_t keep(const double* keys, Range positions, double threshold, Tail out) {
    std::size_t kept = 0;
    for_vectors(positions.size(), [&](std::size_t at, std::uint32_t live) {
      kept += keep(simd::load(keys + at), live, positions.begin + at, threshold, out, kept);
    });
    return kept;
  }

 protected:
  /// Called when there are new hits.
  virtual void review_hits() = 0;

  void attach(const SearchParams& params, const Refiner& referee, Workspace& workspace) {
    params_ = &params;
    refiner_ = &referee;
    workspace_ = &workspace;
  }

  /// For this many waiting candidates, and a tail.
  void make_room_for(std::size_t capacity) {
    workspace_->guarded_room(keys_, capacity + max_block + simd_padding);
    workspace_->guarded_room(positions_, capacity + max_block + simd_padding);
  }

  void begin(const PreparedQuery& probe, double limit) {
    query_ = &probe;
    limit_ = limit;
    // A flat query needs no candidate, unless every row is within its radius.
    const bool is_decided =
        probe.converter.is_equidistant() && (params_->kind == SearchParams::Kind::nearest ||
                                             !(probe.converter.min_distance() <= limit));
    threshold_ = is_decided ? 0 : probe.converter.to_reduced(limit);
    size_ = admitted_ = wasted_ = held_ = 0;
    filters_ = probe.own != invalid_id || params_->allowed != nullptr;
  }

  /// Drops unwanted candidates from the first `count` of the tail, and returns how many are left.
  std::size_t filter(std::size_t count) {
    admitted_ += count;
    if (!filters_) return count;
    const auto [keys, positions] = tail();
    std::size_t kept = 0;
    for (std::size_t i = 0; i < count; ++i) {
      const Id position = positions[i];
      keys[kept] = keys[i];
      positions[kept] = position;
      kept += wants(position) ? 1U : 0U;
    }
    admitted_ -= count - kept;
    return kept;
  }

  bool keys_are_exact() const {
    return query_->converter.reduced_is_distance() && query_->underestimate == 0;
  }

  /// Turns `keys` into distances, and adds those that `qualifies` to the hits.
  template <class Qualifies>
  void measure(double* keys, const Id* positions, std::size_t count, Qualifies qualifies) {
    if (!keys_are_exact() || !all_finite(keys, count)) {
      for (std::size_t first = 0; first < count; first += 512) {
        const std::size_t some = std::min<std::size_t>(512, count - first);
        refiner_->resolve(*query_, {positions + first, some}, keys + first, workspace_->rows);
        workspace_->pace(16 * some);
      }
      workspace_->stats.measured += count;
    }
    Neighbor* hits = workspace_->guarded_room(hits_, held_ + count);
    std::size_t held = held_;
    for (std::size_t i = 0; i < count; ++i) {
      hits[held] = {keys[i], refiner_->row_at(positions[i])};
      held += qualifies(keys[i]) ? 1U : 0U;
    }
    wasted_ += held_ + count - held;
    held_ = held;
  }

  const SearchParams* params_ = nullptr;
  const Refiner* refiner_ = nullptr;
  Workspace* workspace_ = nullptr;
  const PreparedQuery* query_ = nullptr;
  double limit_ = infinity;
  double threshold_ = infinity;
  bool filters_ = false;
  std::vector<double> keys_;  // the first size_ are candidates not yet measured
  std::vector<Id> positions_;
  std::size_t size_ = 0;
  std::vector<Neighbor> hits_;  // the first held_ count
  std::size_t held_ = 0;
  std::size_t admitted_ = 0;
  std::size_t wasted_ = 0;
  Found found_;
};

}  // namespace nearmost::detail
