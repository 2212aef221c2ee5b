// The k nearest of a stream of neighbours, for a small k.
#pragma once

#include "nearmost/detail/result/neighbor.hpp"
#include "nearmost/detail/result/prepared_query.hpp"

namespace nearmost::detail {

/// A sorted list, kept by insertion. No distance may be NaN.
class SortedNeighbors {
 public:
  /// `storage` has space for k. The list takes only rows at or within `limit`.
  SortedNeighbors(Neighbor* storage, std::size_t k, double limit)
      : list_(storage), k_(k), farthest_{limit, invalid_id} {}

  std::size_t size() const { return size_; }
  /// No farther row can enter the list.
  double limit() const { return farthest_.distance; }
  bool admits(Neighbor found) const { return is_before(found, farthest_); }

  /// Takes a neighbour that it admits(). Returns whether the list is full.
  bool insert(Neighbor found) {
    std::size_t at = std::min(size_, k_ - 1);
    size_ = at + 1;
    for (; at > 0 && is_before(found, list_[at - 1]); --at) list_[at] = list_[at - 1];
    list_[at] = found;
    if (size_ < k_) return false;
    farthest_ = {list_[k_ - 1].distance, list_[k_ - 1].row};
    return true;
  }

  void offer(Neighbor found) {
    if (found.distance <= limit() && admits(found)) insert(found);
  }

 private:
  static bool is_before(Neighbor a, Neighbor b) {
    return (a.distance < b.distance) | ((a.distance == b.distance) & (a.row < b.row));
  }

  Neighbor* list_;
  std::size_t k_;
  std::size_t size_ = 0;
  Neighbor farthest_;  // a row must come before this to enter the list
};

}  // namespace nearmost::detail
