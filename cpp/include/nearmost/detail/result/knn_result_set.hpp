// Collects the k nearest rows.
#pragma once

#include "nearmost/detail/result/kth_smallest.hpp"
#include "nearmost/detail/result/result_set.hpp"

namespace nearmost::detail {

/// Most early candidates are displaced by nearer ones, so this puts off refining them, which is to
/// compute their exact distances. Meanwhile they are pending, and it guesses the threshold from the
/// k-th smallest lower bound that it has seen.
///
/// A guess may be too low. finish() compares the lowest guess with the reduced form of the k-th
/// exact distance. If the guess is not smaller, no row that was passed over can be a neighbour.
class KnnResultSet final : public ResultSet {
 public:
  void bind(const SearchParams& params, const Refiner& refiner, Workspace& workspace) override {
    ResultSet::bind(params, refiner, workspace);
    k_ = params.k;
    reserve_pending(min_capacity());
  }

  /// Allocates for the worst case, so that no query needs to, unless k is large.
  void reserve_all() {
    if (is_large()) return;
    const std::size_t max_count = max_capacity() + CandidateBlock::capacity;
    reserve_pending(max_capacity());
    reserve_values(neighbors_, max_count + 2 * k_);
    reserve_values(workspace_->scratch, max_count);
    workspace_->sorter.reserve(max_count + 2 * k_);
  }

  void start(const PreparedQuery& query, double limit) override {
    ResultSet::start(query, limit);
    guess_ = BoundConverter::Guess(query.converter, query.underestimate);
    proven_threshold_ = threshold_;
    lowest_guess_ = infinity;
    capacity_ = min_capacity();
    merged_ = 0;
    if (is_streaming()) kth_smallest_.clear(k_);
    schedule_pruning();
  }

  [[gnu::flatten]] void absorb(std::size_t count) override {
    count = drop_unwanted(count);
    if (is_streaming()) {
      kth_smallest_.insert(reduced_.data() + pending_, count);
      guess_from(kth_smallest_.kth());
    }
    pending_ += count;
    if (pending_ >= prune_at_) prune_pending();
  }

  [[gnu::flatten]] bool finish() override {
    drop_beyond_threshold();
    if (!is_streaming() && pending_ > k_ + k_ / 8) {
      guess_from(bound_of_rank(k_));
      drop_beyond_threshold();
    }
    refine_down_to(0);
    if (count_ > merged_) merge_pushed_neighbors();
    return proven_threshold_ <= lowest_guess_;
  }

 private:
  /// Whether k is small enough to track the k-th smallest bound at every push.
  bool is_streaming() const { return k_ <= KthSmallest::max_k; }

  /// Whether k is so large that the lists must grow no more than they need to.
  bool is_large() const { return k_ > 1U << 14U; }

  /// The pending list starts small, because a scan has one for each query of its block.
  std::size_t min_capacity() const { return cost::pending_candidates(k_); }
  std::size_t max_capacity() const { return min_capacity() + cost::extra_candidates; }

  void guess_from(double kth_bound) {
    lowest_guess_ = std::min(lowest_guess_, guess_(kth_bound + query_->squared_underestimate));
    threshold_ = std::min(threshold_, lowest_guess_);
  }

  /// Lowers the threshold, and drops or refines pending candidates to make space for more.
  [[gnu::noinline]] void prune_pending() {
    const double kth_bound = is_streaming() ? kth_smallest_.kth() : bound_of_rank(k_);
    guess_from(kth_bound);
    drop_beyond_threshold();
    // Without a guess, only exact distances lower the threshold. If the bounds are the distances,
    // refining is free, and lets threshold_from() reject the rows that tie with the k-th.
    if (!guess_.is_useful() || (reduced_is_exact() && pending_ > 2 * k_)) refine_up_to(kth_bound);
    if (2 * pending_ > capacity_) {
      capacity_ = std::clamp(4 * pending_, capacity_, max_capacity());
      reserve_pending(capacity_);
    }
    refine_down_to(k_ + (capacity_ - k_) * 5 / 8);
    schedule_pruning();
  }

  /// Unless every push lowers the threshold, prunes again once the list has grown by a quarter.
  void schedule_pruning() {
    const std::size_t soon = pending_ + pending_ / 4 + (guess_.is_useful() ? 1 : k_ + 8);
    prune_at_ = is_streaming() && guess_.is_useful() ? capacity_ : std::clamp(soon, k_, capacity_);
  }

  /// A value that at least `rank` pending bounds do not exceed, and seldom many more. A few
  /// bisection steps that only count are far quicker than an exact selection.
  [[gnu::noinline]] double bound_of_rank(std::size_t rank) {
    if (rank > pending_) return infinity;
    Interval range = min_max(reduced_.data(), pending_);
    std::size_t covered = pending_;
    for (int step = 0; step < 8 && covered > rank + rank / 16 + 1; ++step) {
      const double middle = range.low / 2 + range.high / 2;
      const auto count = count_in_interval(reduced_.data(), pending_, {-infinity, middle}).inside;
      range = count < rank ? Interval{middle, range.high} : Interval{range.low, middle};
      covered = count < rank ? covered : count;
    }
    if (covered <= rank + std::min(rank, (capacity_ - k_) / 2) + 8) return range.high;
    double* copy = reserve_values(workspace_->scratch, pending_);
    std::copy_n(reduced_.data(), pending_, copy);
    std::nth_element(copy, copy + rank - 1, copy + pending_);
    return copy[rank - 1];
  }

  void drop_beyond_threshold() {
    double* reduced = reduced_.data();
    Id* positions = positions_.data();
    const simd::Doubles threshold = simd::splat(threshold_);
    std::size_t kept = 0;
    for_vectors(pending_, [&](std::size_t at, std::uint32_t live) {
      const simd::Doubles some = simd::load(reduced + at);
      const std::uint32_t chosen = simd::at_most(some, threshold) & live;
      simd::store(positions + kept, simd::pack(simd::load<simd::Ids>(positions + at), chosen));
      simd::store(reduced + kept, simd::pack(some, chosen));
      kept += simd::count(chosen);
    });
    pending_ = kept;
  }

  /// Refines until at most `remaining` candidates are pending. Loose bounds are taken smallest
  /// first, in growing batches, since each batch may rule the others out.
  void refine_down_to(std::size_t remaining) {
    const bool is_tight = query_->underestimate == 0 && query_->converter.is_tight();
    for (std::size_t batch = k_; pending_ > remaining; batch = 2 * batch + 8) {
      if (!is_tight && pending_ > batch + batch / 2 + 4) {
        refine_up_to(bound_of_rank(batch));
      } else if (is_large()) {
        refine_up_to(infinity);
      } else {
        const std::size_t before = count_;
        refine(reduced_.data(), positions_.data(), std::exchange(pending_, 0));
        if (count_ > before) merge_neighbors(false);
      }
    }
  }

  /// Refines the pending candidates whose bounds are at most `bound`, a block at a time.
  [[gnu::noinline]] void refine_up_to(double bound) {
    double reduced[CandidateBlock::capacity + simd_padding];
    Id positions[CandidateBlock::capacity];
    CandidateBlock rest{reduced_.data(), positions_.data()};
    bool has_grown = false;
    neighbors_.reserve(is_large() ? max_capacity() + CandidateBlock::capacity : 0);
    for (std::size_t i = 0; i < pending_;) {
      CandidateBlock chosen{reduced, positions};
      for (; i < pending_ && chosen.size < CandidateBlock::capacity; ++i) {
        chosen.add(reduced_[i], positions_[i], reduced_[i] <= bound);
        rest.add(reduced_[i], positions_[i], !(reduced_[i] <= bound));
      }
      const std::size_t before = count_;
      refine(reduced, positions, chosen.size);
      has_grown |= count_ > before;
      if (count_ > max_capacity()) merge_neighbors(false);
    }
    pending_ = rest.size;
    if (has_grown) merge_neighbors(false);
    drop_beyond_threshold();
  }

  /// A merge takes time in proportion to k, so it waits until it can lower the threshold, and then
  /// for k / 16 more rows each time. Otherwise many small pushes would take quadratic time.
  void absorb_neighbors() override {
    if (count_ >= k_ + (merged_ == k_ ? k_ / 16 : 0)) merge_pushed_neighbors();
  }

  /// Tied rows are pushed in ascending order, so they often need no sorting.
  [[gnu::noinline]] void merge_pushed_neighbors() {
    merge_neighbors(std::is_sorted(neighbors_.data(), neighbors_.data() + count_,
                                   [](const auto& a, const auto& b) { return nearer(a, b); }));
  }

  /// Keeps the k nearest neighbours in order, and lowers the threshold to the k-th.
  void merge_neighbors(bool are_sorted) {
    if (!are_sorted)
      workspace_->sorter.top_k({neighbors_.data(), count_}, k_, Order::nearest_first,
                               *workspace_->job);
    merged_ = count_ = std::min(count_, k_);
    if (count_ < k_ || std::isnan(neighbors_[k_ - 1].distance)) return;
    limit_ = neighbors_[k_ - 1].distance;
    farthest_row_ = neighbors_[k_ - 1].row;
    proven_threshold_ = query_->converter.to_reduced(limit_);
    threshold_ = std::min(threshold_, proven_threshold_);
  }

  std::size_t k_ = 1;
  std::size_t capacity_ = 0;  // of the pending list
  std::size_t prune_at_ = 0;  // the number of pending candidates that calls for pruning
  std::size_t merged_ = 0;    // the neighbours that the last merge left
  BoundConverter::Guess guess_;
  double lowest_guess_ = infinity;
  double proven_threshold_ = infinity;  // the reduced form of `limit_`
  KthSmallest kth_smallest_;
};

}  // namespace nearmost::detail
