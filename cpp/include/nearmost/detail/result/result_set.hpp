// The interface between an index, which proposes candidates, and the answer to one query.
#pragma once

#include "nearmost/detail/result/workspace.hpp"

namespace nearmost::detail {

/// Space for up to `capacity` candidates, with SIMD padding. Each is a position and a lower bound
/// on its reduced distance (see BoundConverter).
struct CandidateBlock {
  static constexpr std::size_t capacity = 128;

  double* reduced = nullptr;
  Id* positions = nullptr;
  std::size_t size = 0;

  /// Appends the candidate if `chosen` is true, without a branch.
  void add(double value, std::size_t position, bool chosen = true) {
    reduced[size] = value;
    positions[size] = static_cast<Id>(position);
    size += chosen ? 1U : 0U;
  }

  /// Appends the chosen lanes of a vector whose positions count up from `first`.
  void add(simd::Doubles values, std::size_t first, std::uint32_t chosen) {
    const simd::Ids ids = simd::lane_numbers<simd::Ids>() + static_cast<Id>(first);
    simd::store(reduced + size, simd::pack(values, chosen));
    simd::store(positions + size, simd::pack(ids, chosen));
    size += simd::count(chosen);
  }

  /// Appends the consecutive positions whose values are at most `threshold`. NaN counts as
  /// infinite. `values` has SIMD padding, and may be this block's own.
  void add(const double* values, Range range, double threshold) {
    for_vectors(range.size(), [&](std::size_t at, std::uint32_t live) {
      const simd::Doubles some = simd::min(simd::load(values + at), simd::splat(infinity));
      add(some, range.begin + at, simd::at_most(some, simd::splat(threshold)) & live);
    });
  }
};

/// Collects the answer to one query at a time. An index reads threshold() and calls push(); the
/// driver calls start() before that and finish() after.
///
/// Invariant: the threshold never rises. Every pushed candidate that can be in the answer is either
/// pending, with only a bound known, or among the neighbours, with its exact distance.
class ResultSet : public Interface {
 public:
  /// A row whose reduced distance is larger than this need not be pushed.
  double threshold() const { return threshold_; }

  /// The same for the rows from `row` on. It is lower if they would lose a tie with the farthest
  /// neighbour, because a tie goes to the lower row.
  double threshold_from(std::size_t row) const {
    if (row <= farthest_row_) return threshold_;
    return std::min(threshold_, query_->converter.to_reduced(std::nextafter(limit_, -infinity)));
  }

  /// Whether no row from `row` on can enter the answer at this distance or a larger one.
  bool loses_tie(double distance, std::size_t row) const {
    return row > farthest_row_ && distance >= limit_;
  }

  /// Calls fill(CandidateBlock&) on an empty block, and takes the candidates that it adds.
  /// `Self` may be this set's final class, which saves a virtual call.
  template <class Self = ResultSet, std::invocable<CandidateBlock&> Fill>
  void push(const Fill& fill) {
    CandidateBlock block{reduced_.data() + pending_, positions_.data() + pending_};
    fill(block);
    if (block.size > 0) static_cast<Self*>(this)->absorb(block.size);
  }

  /// Takes rows whose exact distances are known already.
  void push(std::span<const Neighbor> known) {
    Neighbor* neighbors = workspace_->reserve(neighbors_, count_ + known.size());
    const std::size_t before = count_;
    std::size_t end = before;
    for (const Neighbor& neighbor : known) {
      neighbors[end] = neighbor;
      end += is_within_limit(neighbor.distance) && wants_row(neighbor.row) ? 1U : 0U;
    }
    count_ = end;
    if (end > before) absorb_neighbors();
  }

  /// Returns false if the threshold was guessed too low, so that the search must be repeated.
  virtual bool finish() = 0;

  /// Attaches the set to one batch of queries. The three arguments must outlive that batch.
  virtual void bind(const SearchParams& params, const Refiner& refiner, Workspace& workspace) {
    params_ = &params;
    refiner_ = &refiner;
    workspace_ = &workspace;
  }

  /// Starts on the rows at or within `limit` of a query, which must outlive finish().
  virtual void start(const PreparedQuery& query, double limit) {
    query_ = &query;
    limit_ = limit;
    threshold_ = query.converter.to_reduced(limit);
    farthest_row_ = invalid_id;
    pending_ = count_ = counted_ = wasted_ = 0;
  }

  /// After finish(), the answer in its order. A search that only counts lists none.
  std::span<const Neighbor> neighbors() const { return {neighbors_.data(), count_}; }
  std::size_t count() const { return count_ + counted_; }

  const SearchParams& params() const { return *params_; }
  const PreparedQuery& query() const { return *query_; }
  Workspace& workspace() const { return *workspace_; }
  /// No row of the answer is farther than this.
  double limit() const { return limit_; }
  /// The candidates that were refined and proved too far, which tighter bounds would have spared.
  std::size_t wasted() const { return wasted_; }
  std::size_t bytes() const { return 12 * reduced_.size() + sizeof(Neighbor) * neighbors_.size(); }

  /// Whether this row may be in the answer, given the mask, the groups, the query's own row and
  /// `pairs`.
  bool wants_row(Id row) const {
    const Id excluded = query_->excluded_id;
    return (excluded == invalid_id || row != refiner_->row_at(excluded)) &&
           params_->accepts(query_->number, row) &&
           (!params_->pairs || (row > query_->number && params_->allowed.allows(query_->number)));
  }

  /// A k-NN search without a limit also takes undefined distances.
  bool is_within_limit(double distance) const {
    return (distance <= limit_) | ((limit_ == infinity) & (params_->k > 0));
  }

 protected:
  /// Takes the `count` candidates that follow the pending ones.
  virtual void absorb(std::size_t count) = 0;
  /// Called when push() has appended rows to the neighbours.
  virtual void absorb_neighbors() = 0;

  void reserve_pending(std::size_t count) {
    workspace_->reserve(reduced_, count + CandidateBlock::capacity + simd_padding);
    workspace_->reserve(positions_, count + CandidateBlock::capacity + simd_padding);
  }

  /// Applies wants_row() to the `count` candidates that follow the pending ones, and returns how
  /// many are left.
  std::size_t drop_unwanted(std::size_t count) {
    const bool needs_rows = params_->filters_rows() || params_->pairs;
    if (!needs_rows && query_->excluded_id == invalid_id) return count;
    CandidateBlock block{reduced_.data() + pending_, positions_.data() + pending_};
    for (std::size_t i = 0; i < count; ++i) {
      const Id position = block.positions[i];
      block.add(
          block.reduced[i], position,
          needs_rows ? wants_row(refiner_->row_at(position)) : position != query_->excluded_id);
    }
    return block.size;
  }

  bool reduced_is_exact() const {
    return query_->converter.reduced_is_distance() && query_->underestimate == 0;
  }

  /// Computes the exact distances of some candidates, in place, and appends those within the limit
  /// to the neighbours.
  void refine(double* values, const Id* positions, std::size_t count) {
    if (!reduced_is_exact() || !all_finite(values, count)) {
      const std::size_t row_size = refiner_->row_size();
      // A step is whole vectors, so that its stores do not reach the next step's values.
      const std::size_t step =
          count * row_size < 1U << 20U ? count : round_up(1 + (1U << 20U) / row_size, simd_padding);
      for (std::size_t first = 0; first < count; first += step) {
        const std::span some(positions + first, std::min(step, count - first));
        refiner_->refine(*query_, some, values + first, workspace_->scratch);
        workspace_->count_work(some.size() * row_size);
      }
      workspace_->stats.measured += count;
    }
    Neighbor* neighbors = workspace_->reserve(neighbors_, count_ + count);
    std::size_t end = count_;
    for (std::size_t i = 0; i < count; ++i) {
      neighbors[end] = {values[i], refiner_->row_at(positions[i])};
      end += is_within_limit(values[i]) ? 1U : 0U;
    }
    wasted_ += count_ + count - end;
    count_ = end;
  }

  const SearchParams* params_ = nullptr;
  const Refiner* refiner_ = nullptr;
  Workspace* workspace_ = nullptr;
  const PreparedQuery* query_ = nullptr;
  double limit_ = infinity;
  double threshold_ = infinity;
  Id farthest_row_ = invalid_id;  // the k-th neighbour, once known; its distance is `limit_`
  std::vector<double> reduced_;   // the first `pending_` are the pending candidates
  std::vector<Id> positions_;
  std::size_t pending_ = 0;
  std::vector<Neighbor> neighbors_;  // the first `count_` are in use
  std::size_t count_ = 0;
  std::size_t counted_ = 0;  // neighbours that are not listed
  std::size_t wasted_ = 0;
};

/// Pushes consecutive rows, given their reduced distances with SIMD padding. A row's position must
/// be the row itself.
inline void push_rows(ResultSet& result, const double* reduced, Range rows) {
  for (std::size_t first = rows.begin; first < rows.end; first += CandidateBlock::capacity) {
    const Range some{first, std::min(first + CandidateBlock::capacity, rows.end)};
    result.push([&](CandidateBlock& block) {
      block.add(reduced + (first - rows.begin), some, result.threshold_from(first));
    });
  }
}

/// Pushes rows that are all at one distance: repeated rows, or any rows from a query that is
/// equally far from all. row_at(i) gives them in ascending order. Ties go to the lower row, so a
/// k-NN search needs only the first k that it wants.
template <class RowAt>
void push_ties(ResultSet& result, double distance, Range range, const RowAt& row_at) {
  if (!result.is_within_limit(distance) || result.loses_tie(distance, row_at(range.begin))) return;
  std::array<Neighbor, CandidateBlock::capacity> block;  // NOLINT(*-member-init)
  std::size_t wanted = result.params().k > 0 ? result.params().k : range.size();
  for (std::size_t i = range.begin; i < range.end && wanted > 0;) {
    std::size_t size = 0;
    for (; i < range.end && size < std::min(wanted, block.size()); ++i) {
      block[size] = {distance, row_at(i)};
      size += result.wants_row(block[size].row) ? 1U : 0U;
    }
    result.push(std::span(block).first(size));
    result.workspace().count_work(size);
    wanted -= size;
  }
}

}  // namespace nearmost::detail
