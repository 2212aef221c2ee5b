// Some consecutively added rows of a dynamic index, with an immutable index of them.
#pragma once

#include "nearmost/detail/dynamic/records.hpp"
#include "nearmost/detail/tree/single_tree_traverser.hpp"
#include "nearmost/detail/tree/stored_tree.hpp"

namespace nearmost::detail {

/// Copies share their arrays, and differ in which rows they count as removed.
///
/// A removed row gets a tombstone, as in multiversion concurrency control: the number of the
/// version that removed it. A copy ignores the tombstones of versions after its own. So a change
/// can write them in place while other threads search older copies, to which those rows stay live.
class Segment {
 public:
  Segment(std::shared_ptr<const IndexImpl> index, const Records& records)
      : index_(std::move(index)),
        tree_(dynamic_cast<const StoredTree*>(index_.get())),
        ids_(records.ids),
        groups_(records.groups),
        removed_in_(ids_.size()),
        live_(ids_.size()),
        live_when_cached_(live_) {
    if (tree_ != nullptr && !tree_->suits_small_knn()) tree_ = nullptr;
    std::ranges::fill(removed_in_, never);
    if (std::ranges::is_sorted(ids_)) return;
    by_id_ = Buffer<Id>(size());
    std::iota(by_id_.begin(), by_id_.end(), Id{0});
    std::ranges::sort(by_id_, {}, [&](Id row) { return ids_[row]; });
  }

  const IndexImpl& index() const { return *index_; }
  /// The index, if it is a tree that suits SmallKnnRule, and what a traversal of that needs.
  const StoredTree* small_knn_tree() const { return tree_; }
  TraversalContext context() const { return {tree_->bounds(), empty_subtrees_.get()}; }
  /// With the removed rows.
  std::size_t size() const { return ids_.size(); }
  std::size_t live() const { return live_; }
  std::int64_t id_of(std::size_t row) const { return ids_[row]; }
  RowMask mask() const { return {live_ == size() ? nullptr : removed_in_.data(), version_}; }

  std::size_t bytes() const {
    return index_->bytes() + ids_.bytes() + groups_.bytes() + by_id_.bytes() + removed_in_.bytes();
  }

  /// The live row with this id, or else invalid_id. It is quickest if that is the `likely` row.
  Id find(std::int64_t id, std::size_t likely = 0) const {
    if (likely >= size() || ids_[likely] != id) {
      likely = by_id_.empty()
                   ? static_cast<std::size_t>(std::lower_bound(ids_.begin(), ids_.end() - 1, id) -
                                              ids_.begin())
                   : *std::ranges::lower_bound(by_id_.begin(), by_id_.end() - 1, id, {},
                                               [&](Id row) { return ids_[row]; });
    }
    return ids_[likely] == id && mask().allows(likely) ? static_cast<Id>(likely) : invalid_id;
  }

  Records live_records(Job& job) const {
    if (live_ == size()) return {index_->rows(job), ids_, groups_};
    std::vector<Id> rows;
    rows.reserve(live_);
    for (Id row = 0; row < size(); ++row) {
      if (mask().allows(row)) rows.push_back(row);
    }
    return {index_->rows(job, rows), copy_labels(ids_, rows), copy_labels(groups_, rows)};
  }

  /// Comes before a change's calls of remove(). Versions have 8 bits. When they run out, this copy
  /// gets tombstones of its own, and counts from 0 again.
  void begin_change() {
    if (version_ == never - 1) {
      Buffer<std::uint8_t> fresh(size());
      for (std::size_t row = 0; row < size(); ++row)
        fresh[row] = removed_in_[row] == never ? never : 0;
      removed_in_ = std::move(fresh);
      version_ = 0;
      empty_subtrees_ = nullptr;
      live_when_cached_ = size();
    }
    ++version_;
  }

  /// Comes after them. A subtree that is empty under this mask stays so under every later one, so
  /// later copies can share what searches learn, until they have lost enough rows to start again.
  void end_change() {
    if (tree_ == nullptr || live_when_cached_ - live_ < cost::removals_per_reset) return;
    empty_subtrees_ = std::make_shared<EmptySubtrees>(tree_->tree(), mask());
    live_when_cached_ = live_;
  }

  /// Only the newest copy may remove a row. If the change fails, it must restore() that row.
  void remove(Id row) {
    set_tombstone(row, version_);
    --live_;
  }

  void restore(Id row) noexcept { set_tombstone(row, never); }

 private:
  static constexpr std::uint8_t never = 255;

  void set_tombstone(Id row, std::uint8_t value) noexcept {
    reinterpret_cast<std::atomic<std::uint8_t>&>(removed_in_[row])
        .store(value, std::memory_order_relaxed);
  }

  std::shared_ptr<const IndexImpl> index_;
  const StoredTree* tree_;
  Buffer<std::int64_t> ids_;
  Buffer<std::int64_t> groups_;
  Buffer<Id> by_id_;  // the rows in the order of their ids; empty if that is their own
  Buffer<std::uint8_t> removed_in_;
  std::size_t live_;
  std::shared_ptr<EmptySubtrees> empty_subtrees_;
  std::size_t live_when_cached_;  // when `empty_subtrees_` was made
  std::uint8_t version_ = 0;
};

}  // namespace nearmost::detail
