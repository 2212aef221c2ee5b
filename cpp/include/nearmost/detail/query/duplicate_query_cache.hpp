// Reuses the answer of a recent equal k-NN query.
#pragma once

#include "nearmost/detail/result/result_set.hpp"

namespace nearmost::detail {

/// Where rows repeat, so do queries, and each of them has many ties to rank. A tree visits equal
/// queries close together, so a small direct-mapped cache finds most of them.
///
/// The queries must share one max_distance and ask for no group, under a metric that puts equal
/// rows at distance 0. In a self-search, an entry holds a query's answer plus the query's own row,
/// so that it can serve an equal query that leaves out another row.
class DuplicateQueryCache {
 public:
  DuplicateQueryCache(const Refiner& index, std::size_t columns, std::size_t k)
      : index_(index),
        columns_(columns),
        k_(k),
        entries_(std::min<std::size_t>(std::bit_floor(1 + (1U << 14U) / (k + columns)), 128)) {}

  /// The query's answer, which lasts until the next call. If that is not known, the result is null,
  /// and the caller searches and then calls remember().
  const std::vector<Neighbor>* recall(const PreparedQuery& query) {
    const std::span row(query.row, columns_);
    std::uint64_t hash = 0;
    for (const double value : row) {
      hash = std::rotl((hash + std::bit_cast<std::uint64_t>(value)) * 0x9E3779B97F4A7C15, 16);
    }
    entry_ = &entries_[hash & (entries_.size() - 1)];
    if (std::exchange(entry_->hash, hash) != hash) [[likely]]
      return nullptr;
    stores_left_ = 64;
    if (!std::ranges::equal(row, entry_->row)) return nullptr;
    const Id excluded =
        query.excluded_id == invalid_id ? invalid_id : index_.row_at(query.excluded_id);
    answer_ = entry_->neighbors;
    const auto itself = std::ranges::find(answer_, excluded, &Neighbor::row);
    if (itself != answer_.end()) {
      if (answer_.size() == k_) return nullptr;  // the row that would take its place is not known
      answer_.erase(itself);
    }
    answer_.resize(std::min(answer_.size(), k_));
    return &answer_;
  }

  /// Stores a finished answer, but only if queries have repeated lately. So a batch without repeats
  /// pays for nothing but the hashes.
  void remember(const PreparedQuery& query, std::span<const Neighbor> answer,
                const SearchParams& params) {
    if (stores_left_ == 0) return;
    --stores_left_;

    std::vector<Neighbor>& neighbors = entry_->neighbors;
    entry_->row.assign(query.row, query.row + columns_);
    neighbors.assign(answer.begin(), answer.end());
    if (query.excluded_id == invalid_id) return;
    const Neighbor itself{0, index_.row_at(query.excluded_id)};
    if (!params.allowed.allows(itself.row)) return;
    const auto place = std::ranges::lower_bound(neighbors, itself, nearer);
    // After a full answer, an unknown row may come before this one.
    if (place != neighbors.end() || neighbors.size() < k_) neighbors.insert(place, itself);
  }

  void clear() {
    for (Entry& entry : entries_) entry.hash = 0, entry.row.clear();
    stores_left_ = 0;
  }

 private:
  struct Entry {
    std::uint64_t hash = 0;  ///< of the last query that came here, whether or not it was stored
    std::vector<double> row;
    std::vector<Neighbor> neighbors;
  };

  const Refiner& index_;
  std::size_t columns_;
  std::size_t k_;
  std::vector<Neighbor> answer_;
  std::vector<Entry> entries_;
  Entry* entry_ = nullptr;       // of the present query
  std::size_t stores_left_ = 0;  // how many more answers are worth storing
};

}  // namespace nearmost::detail
