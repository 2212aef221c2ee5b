// Collects, or only counts, the rows within a radius.
#pragma once

#include <algorithm>
#include <cstddef>
#include <numeric>

#include "nearmost/detail/result/result_set.hpp"

namespace nearmost::detail {

class RadiusResultSet final : public ResultSet {
 public:
  void aim(const SearchParams& params, const Refiner& referee, Workspace& workspace) override {
    attach(params, referee, workspace);
    make_room_for(capacity);
    counting_ = params.kind == SearchParams::Kind::count;
    needs_distances_ = !counting_ && params.distances;
  }

  void open(const PreparedQuery& probe, double limit) override {
    begin(probe, limit);
    inside_ = probe.underestimate == 0 ? probe.converter.to_reduced_inside(limit) : not_a_number;
    count_ = 0;
  }

  void admit(std::size_t count) override {
    size_ += filter(count);
    if (size_ >= capacity) flush();
  }

  bool close() override {
    flush();
    found_ = {.hits = {}, .count = count_ + held_};
    if (counting_) return true;
    found_.hits = {hits_.data(), held_};
    // A scan meets the rows in order.
    if (params_->order != Order::by_row ||
        !std::ranges::is_sorted(found_.hits, {}, &Neighbor::row)) {
      found_.hits = workspace_->sort(found_.hits, params_->order, workspace_->job);
    }
    return true;
  }

  bool is_counting() const { return counting_; }
  /// Rows whose keys are certainly at most this may go to admit_inside().
  double inside() const { return inside_; }

  /// Takes rows that are known to be within the radius.
  [[gnu::noinline]] void admit_inside(Range positions) {
    if (counting_ && params_->allowed == nullptr && !params_->pairs) {
      const bool holds_own = query_->own >= positions.begin && query_->own < positions.end;
      count_ += positions.size() - (holds_own ? 1U : 0U);
      admitted_ += positions.size();
      return;
    }
    // flush() measures a row with an infinite key, and takes one with a key inside unmeasured.
    const double key = needs_distances_ ? infinity : inside_;
    for (std::size_t first = positions.begin; first < positions.end; first += max_block) {
      const std::size_t count = std::min(max_block, positions.end - first);
      std::fill_n(tail().keys, count, key);
      std::iota(tail().positions, tail().positions + count, static_cast<Id>(first));
      admit(count);
      workspace_->pace(count);
    }
  }

  /// Takes equal rows, all or none of which are within the radius.
  [[gnu::noinline]] void admit_copies(Range positions) {
    const auto first = static_cast<Id>(positions.begin);
    double distance = 0;
    refiner_->measure(*query_, {&first, 1}, &distance, workspace_->rows);
    ++workspace_->stats.measured;
    if (distance <= limit_) admit_inside(positions);
  }

 private:
  static constexpr std::size_t capacity = 256;

  [[gnu::noinline]] void flush() {
    if (!needs_distances_) accept_inside();
    if (size_ > 0) {
      measure(keys_.data(), positions_.data(), size_,
              [limit = limit_](double distance) { return distance <= limit; });
    }
    size_ = 0;
    review_hits();
  }

  void review_hits() override {
    if (counting_) count_ += std::exchange(held_, 0);
  }

  /// Settles the waiting candidates that are surely inside, unmeasured.
  void accept_inside() {
    if (counting_) {
      const std::size_t sure = count_in_interval(keys_.data(), size_, {-infinity, inside_}).inside;
      if (sure == size_) count_ += std::exchange(size_, 0);
    }
    Neighbor* hits = workspace_->guarded_room(hits_, held_ + size_);
    std::size_t doubtful = 0;
    for (std::size_t i = 0; i < size_; ++i) {
      if (keys_[i] <= inside_) {
        hits[held_++] = {0, refiner_->row_at(positions_[i])};
      } else {
        keys_[doubtful] = keys_[i];
        positions_[doubtful++] = positions_[i];
      }
    }
    size_ = doubtful;
  }

  bool counting_ = false;
  bool needs_distances_ = true;
  double inside_ = -infinity;
  std::size_t count_ = 0;
};

}  // namespace nearmost::detail
