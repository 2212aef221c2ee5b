// Answers a k-NN query that equals a recent one without searching again.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "nearmost/detail/result/result_set.hpp"

namespace nearmost::detail {

/// Where rows repeat, so do queries, and each has many ties to rank. Equal queries share a leaf and
/// so come close together. For one thread, a plain norm, one limit and no forbidden rows.
///
/// Use: for each query recall(), and if that fails, remember().
class DuplicateQueryCache {
 public:
  DuplicateQueryCache(std::size_t columns, std::size_t k)
      : columns_(columns),
        k_(k),
        mask_(std::min(std::bit_floor(1 + (1U << 14U) / (k + columns)), slots_.size()) - 1) {}

  /// `own` is the row that the query is, and leaves out; or nobody. Returns no hits if it must be
  /// searched for.
  std::span<const Neighbor> recall(const double* point, Id own) {
    std::uint64_t hash = 0;
    for (const double value : std::span(point, columns_)) {
      hash = std::rotl((hash + std::bit_cast<std::uint64_t>(value)) * 0x9E3779B97F4A7C15, 16);
    }
    place_ = hash & mask_;
    Slot& slot = slots_[place_];
    if (slot.hash != hash) [[likely]] {
      slot = {hash, 0, invalid_id};
      return {};
    }
    patience_ = 64;
    if (slot.count == 0 || !std::equal(point, point + columns_, &points_[place_ * columns_]))
      return {};
    if (own < slot.own) return {};
    const std::span hits(&hits_[place_ * k_], slot.count);
    if (own != invalid_id) exchange_own(hits, std::exchange(slot.own, own), own);
    return hits;
  }

  /// Keeps the answer only if queries have repeated lately, so that others cost next to nothing.
  void remember(const double* point, Id own, std::span<const Neighbor> hits) {
    if (patience_ == 0 || (own != invalid_id && hits.size() < k_)) return;
    --patience_;
    std::copy_n(point, columns_,
                reserve_values(points_, (mask_ + 1) * columns_) + place_ * columns_);
    std::ranges::copy(hits, reserve_values(hits_, (mask_ + 1) * k_) + place_ * k_);
    slots_[place_].count = static_cast<Id>(hits.size());
    slots_[place_].own = own;
  }

  void forget() {
    slots_.fill({});
    patience_ = 0;
  }

 private:
  struct Slot {
    std::uint64_t hash = 0;
    Id count = 0;
    Id own = invalid_id;
  };

  /// Turns the k hits of a row into those of a later copy of it. The earlier ranks before the
  /// later, so it pushes that out if it is there, and otherwise the last hit, unless it comes after
  /// that.
  static void exchange_own(std::span<Neighbor> hits, Id earlier, Id later) {
    const auto place_of = [&](Id row) {
      return std::lower_bound(hits.begin(), hits.end(), Neighbor{0, row}, nearer);
    };
    const auto in = place_of(earlier);
    if (in == hits.end()) return;
    const auto out = std::min(place_of(later), hits.end() - 1);
    std::shift_right(in, out + 1, 1);
    *in = {0, earlier};
  }

  std::size_t columns_;
  std::size_t k_;
  std::array<Slot, 128> slots_{};
  std::size_t mask_;
  std::vector<double> points_;
  std::vector<Neighbor> hits_;
  std::size_t place_ = 0;
  std::size_t patience_ = 0;  // how many more answers are worth keeping
};

}  // namespace nearmost::detail
