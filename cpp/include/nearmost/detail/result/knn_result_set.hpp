// Collects the k nearest rows.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "nearmost/detail/result/kth_smallest.hpp"
#include "nearmost/detail/result/result_set.hpp"

namespace nearmost::detail {

/// Most candidates are overtaken by later ones, so measuring waits until the end. Meanwhile the
/// cutoff is guessed from the k-th lowest key. close() checks that every guess was at least the
/// reach of the k-th distance found, which proves that no neighbour was passed over.
class KnnResultSet final : public ResultSet {
 public:
  void aim(const SearchParams& params, const Refiner& referee, Workspace& workspace) override {
    k_ = params.k;
    attach(params, referee, workspace);
    make_room(least_capacity());
  }

  /// Makes room for the worst case, so that no query allocates.
  void reserve() {
    make_room(largest_capacity());
    reserve_values(hits_, k_ + keys_.size());
    workspace_->sort.reserve(hits_.size());
  }

  void open(const PreparedQuery& probe, double limit) override {
    begin(probe, limit);

    guess_ = BoundConverter::Guess(probe.converter, probe.underestimate);
    lowest_guess_ = infinity;
    measured_ = 0;
    capacity_ = least_capacity();
    listing_ = k_ <= KthSmallest::most;
    if (listing_) lowest_.clear(k_);
    review_at_ = listing_ ? capacity_ : k_;
  }

  [[gnu::flatten]] void admit(std::size_t count) override {
    count = filter(count);
    if (listing_) {
      lowest_.insert(keys_.data() + size_, count);
      guess_from(lowest_.kth());
    }
    size_ += count;

    if (size_ >= review_at_) review();
  }

  void tighten() override {
    if ((guess_.is_useful() && !keys_are_exact()) || held_ + size_ < k_) return;
    if (keys_are_exact()) {
      // Then the cutoff is as low as it can be, and hits would only break ties.
      drop_beyond_cutoff();
      if (size_ < 2 * k_ + 8) return;
    }
    // Only keys among the k lowest so far are likely to improve on the hits.
    measure_up_to(listing_ ? lowest_.kth() : key_of_rank(k_));
  }

  void measure_before(std::size_t position) override {
    if (!guess_.is_useful()) return;
    if (measured_ == 0) drop_overtaken();
    const Id* first = positions_.data() + measured_;
    const Id* last = positions_.data() + size_;
    const auto count = static_cast<std::size_t>(std::lower_bound(first, last, position) - first);
    if (count == 0) return;
    measure(keys_.data() + measured_, first, count,
            [limit = limit_](double distance) { return is_within(distance, limit); });
    measured_ += count;
    if (measured_ < size_) return;
    size_ = measured_ = 0;
    review_hits();
  }

  [[gnu::flatten]] bool close() override {
    if (query_->converter.is_equidistant()) take_first_rows();
    drop_overtaken();
    for (std::size_t batch = k_; size_ > 0; batch = 2 * batch + 8) measure_lowest(batch);
    found_ = {{hits_.data(), held_}, held_};
    if (held_ == k_ && hits_[k_ - 1].distance <= limit_) {
      limit_ = hits_[k_ - 1].distance;
      return reach_of_hits_ <= lowest_guess_;
    }
    return query_->converter.to_reduced(limit_) <= lowest_guess_;
  }

  bool is_settled() const override {
    return query_->converter.is_equidistant() ||
           (held_ == k_ && hits_[k_ - 1].distance <= query_->converter.min_distance());
  }

  double threshold_from(std::size_t row) const override {
    if (held_ < k_ || hits_[k_ - 1].row >= row) return threshold_;
    return simd::min(std::nextafter(hits_[k_ - 1].distance, -infinity), threshold_);
  }

  std::size_t k() const { return k_; }

 private:
  /// A scan has a collector for each query of a block, so each starts small.
  std::size_t least_capacity() const { return 3 * k_ + 80; }
  std::size_t largest_capacity() const { return 3 * k_ + 1280; }

  void make_room(std::size_t capacity) {
    make_room_for(capacity);
    const std::size_t most = capacity + max_block + simd_padding;
    workspace_->guarded_room(workspace_->values, 2 * most);
    workspace_->guarded_room(workspace_->positions, most);
  }

  /// An infinite limit lets NaN in too.
  static bool is_within(double distance, double limit) {
    return (distance <= limit) | (limit == infinity);
  }

  /// The answer when every row is equally far.
  [[gnu::noinline]] void take_first_rows() {
    const double distance = query_->converter.min_distance();
    const Id own = query_->own == invalid_id ? invalid_id : refiner_->row_at(query_->own);
    Neighbor* hits = reserve_values(hits_, k_);
    size_ = held_ = 0;
    if (!is_within(distance, limit_)) return;
    for (Id row = 0; row < refiner_->size() && held_ < k_; ++row) {
      if (row != own && params_->allows(row)) hits[held_++] = {distance, row};
    }
  }

  void drop_overtaken() {
    drop_beyond_cutoff();
    if (listing_ || size_ <= k_ + k_ / 8) return;
    guess_from(key_of_rank(k_));
    drop_beyond_cutoff();
  }

  void guess_from(double kth_key) {
    lowest_guess_ = std::min(lowest_guess_, guess_(kth_key));
    threshold_ = std::min(threshold_, lowest_guess_);
  }

  /// A key that at least `rank` of those waiting do not exceed, and seldom many more: a few passes
  /// that only count are far quicker than an exact selection.
  [[gnu::noinline]] double key_of_rank(std::size_t rank) {
    if (rank > size_) return infinity;
    Interval range = min_max(keys_.data(), size_);
    std::size_t under = size_;
    for (int pass = 0; pass < 8 && under > rank + rank / 16 + 1; ++pass) {
      const double middle = range.low / 2 + range.high / 2;
      const std::size_t count = count_in_interval(keys_.data(), size_, {-infinity, middle}).inside;
      range = count < rank ? Interval{middle, range.high} : Interval{range.low, middle};
      under = count < rank ? under : count;
    }
    if (under <= 2 * rank + 8) return range.high;
    return select(keys_.data(), size_, rank - 1, min_max(keys_.data(), size_),
                  workspace_->values.data());
  }

  /// Keeps the waiting candidates whose keys are in (above, cutoff].
  template <bool Bounded = false>
  void drop_beyond_cutoff(double above = 0) {
    double* keys = keys_.data();
    Id* positions = positions_.data();
    const simd::Doubles threshold = simd::splat(threshold_);
    std::size_t kept = 0;
    for_vectors(size_, [&](std::size_t at, std::uint32_t live) {
      const simd::Doubles some = simd::load(keys + at);
      std::uint32_t chosen = simd::at_most(some, threshold) & live;
      if constexpr (Bounded) chosen &= simd::below(simd::splat(above), some);
      simd::store(positions + kept, simd::pack(simd::load<simd::Ids>(positions + at), chosen));
      simd::store(keys + kept, simd::pack(some, chosen));
      kept += simd::count(chosen);
    });
    size_ = kept;
  }

  [[gnu::noinline]] void review() {
    if (!listing_) guess_from(key_of_rank(k_));
    drop_beyond_cutoff();
    if (2 * size_ > capacity_) make_room(capacity_ = std::min(4 * size_, largest_capacity()));
    for (std::size_t batch = k_; size_ > capacity_ * 3 / 4; batch = 2 * batch + 8) {
      measure_lowest(batch);
    }
    review_at_ = listing_ ? capacity_ : std::min(capacity_, std::max(size_ + size_ / 4, k_));
  }

  void measure_lowest(std::size_t batch) {
    // Keys that fall short by no more than rounding were already told apart, but for ties.
    const bool tight = query_->underestimate == 0 && query_->converter.is_tight();
    if (!tight && size_ > batch + batch / 2 + 4) return measure_up_to(key_of_rank(batch));
    take(keys_.data(), positions_.data(), size_);
    size_ = 0;
  }

  [[gnu::noinline]] void measure_up_to(double key) {
    const Tail chosen{workspace_->values.data(), workspace_->positions.data()};
    std::size_t count = 0;
    for (std::size_t i = 0; i < size_; ++i) {
      chosen.keys[count] = keys_[i];
      chosen.positions[count] = positions_[i];
      count += keys_[i] <= key ? 1U : 0U;
    }
    if (count > 0) take(chosen.keys, chosen.positions, count);
    drop_beyond_cutoff<true>(key);
  }

  /// Measures candidates, and keeps the best k of them and the hits so far.
  void take(double* keys, const Id* positions, std::size_t count) {
    const std::size_t before = held_;
    const double worst = held_ == k_ ? simd::min(hits_[k_ - 1].distance, limit_) : limit_;
    measure(keys, positions, count,
            [worst](double distance) { return is_within(distance, worst); });
    if (held_ > before) review_hits();
  }

  void review_hits() override {
    const std::span<const Neighbor> sorted =
        workspace_->sort({hits_.data(), held_}, Order::nearest_first, workspace_->job);
    held_ = std::min(held_, k_);
    for (std::size_t i = 0; i < held_; ++i) hits_[i] = {sorted[i].distance, sorted[i].row};
    if (held_ < k_) return;
    reach_of_hits_ = query_->converter.to_reduced(hits_[k_ - 1].distance);
    threshold_ = std::min(threshold_, reach_of_hits_);
  }

  std::size_t k_ = 1;
  std::size_t capacity_ = 0;
  std::size_t review_at_ = 0;

  std::size_t measured_ = 0;  // of those waiting, by measure_before()
  bool listing_ = true;       // otherwise k is too large for `lowest_`, and review() selects
  BoundConverter::Guess guess_;
  double lowest_guess_ = infinity;
  double reach_of_hits_ = infinity;
  KthSmallest lowest_;
};

}  // namespace nearmost::detail
