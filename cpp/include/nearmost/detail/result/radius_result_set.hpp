// Collects, or only counts, the rows within a radius.
#pragma once

#include "nearmost/detail/result/result_set.hpp"

namespace nearmost::detail {

/// Where no distances are returned, a candidate that is certainly inside is not refined.
class RadiusResultSet final : public ResultSet {
 public:
  void bind(const SearchParams& params, const Refiner& refiner, Workspace& workspace) override {
    ResultSet::bind(params, refiner, workspace);
    reserve_pending(capacity);
  }

  void start(const PreparedQuery& query, double limit) override {
    ResultSet::start(query, limit);
    inside_ = query.underestimate == 0 ? query.converter.to_reduced_inside(limit) : not_a_number;
  }

  void absorb(std::size_t count) override {
    pending_ += drop_unwanted(count);
    if (pending_ >= capacity) flush();
  }

  bool finish() override {
    flush();
    workspace_->sorter.top_k({neighbors_.data(), count_}, count_, params_->order, *workspace_->job);
    return true;
  }

  bool is_counting() const { return params_->kind == SearchParams::Kind::count; }
  /// A row whose reduced distance is at most this is within the radius. NaN if that cannot be told.
  double inside() const { return inside_; }

  /// Takes consecutive positions that are all within the radius. Counting them takes constant time
  /// unless a filter or `pairs` rules some rows out.
  [[gnu::noinline]] void push_inside(Range positions) {
    if (is_counting() && !params_->filters_rows() && !params_->pairs) {
      const Id excluded = query_->excluded_id;
      counted_ += positions.size() - (excluded >= positions.begin && excluded < positions.end);
      return;
    }
    const double reduced = needs_distances() ? infinity : inside_;
    for (std::size_t at = positions.begin; at < positions.end;) {
      push([&](CandidateBlock& block) {
        while (at < positions.end && block.size < CandidateBlock::capacity)
          block.add(reduced, at++);
      });
      workspace_->count_work(CandidateBlock::capacity);
    }
  }

 private:
  static constexpr std::size_t capacity = 256;

  bool needs_distances() const { return !is_counting() && params_->distances; }

  [[gnu::noinline]] void flush() {
    if (!needs_distances()) take_certain_candidates();
    if (pending_ > 0) refine(reduced_.data(), positions_.data(), std::exchange(pending_, 0));
    absorb_neighbors();
  }

  void absorb_neighbors() override {
    if (is_counting()) counted_ += std::exchange(count_, 0);
  }

  /// Takes the pending candidates that are certainly within the radius, without refining them.
  void take_certain_candidates() {
    if (is_counting() &&
        count_in_interval(reduced_.data(), pending_, {-infinity, inside_}).inside == pending_) {
      counted_ += std::exchange(pending_, 0);
    }
    Neighbor* neighbors = workspace_->reserve(neighbors_, count_ + pending_);
    CandidateBlock undecided{reduced_.data(), positions_.data()};
    for (std::size_t i = 0; i < pending_; ++i) {
      const bool is_inside = reduced_[i] <= inside_;
      if (is_inside) neighbors[count_++] = {0, refiner_->row_at(positions_[i])};
      undecided.add(reduced_[i], positions_[i], !is_inside);
    }
    pending_ = undecided.size;
  }

  double inside_ = not_a_number;
};

}  // namespace nearmost::detail
