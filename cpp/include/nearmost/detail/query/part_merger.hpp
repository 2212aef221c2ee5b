// Answers a batch from several indexes, each of which holds some consecutive rows.
#pragma once

#include "nearmost/detail/query/subset.hpp"

namespace nearmost::detail {

/// It holds each query's answer so far, and writes it with that of the last part. A k-NN search of
/// a later part is limited to the k-th distance so far.
class PartMerger final : ResultWriter {
 public:
  /// The batch must have queries of its own.
  explicit PartMerger(Batch& batch)
      : whole_(batch), held_(batch.count), counts_(batch.count), limits_(batch.count) {
    for (std::size_t query = 0; query < batch.count; ++query)
      limits_[query] = batch.params.limit(query);
  }

  /// The part's rows are numbered from `first` on. Only a part that `advances` counts as progress.
  void search(const IndexImpl& part, std::size_t first, RowMask mask, bool is_last, bool advances) {
    Batch batch{whole_.queries, whole_.count, whole_.params, whole_.job, *this};
    batch.advances = advances && whole_.advances;
    batch.params.allowed = mask;
    batch.params.k = std::min(batch.params.k, part.size());
    if (batch.params.k > 0 && has_begun_) batch.params.limits = limits_;
    first_ = static_cast<Id>(first);
    is_last_ = is_last;
    has_begun_ = true;
    search_wanted_rows(part, batch);
    whole_.stats += batch.stats;
  }

 private:
  void write(const Answer& answer, ArenaChunk& chunk) override {
    std::vector<Neighbor>& held = held_[answer.query];
    const std::size_t k = whole_.params.k;
    if (!answer.neighbors.empty()) merge(held, answer.neighbors);
    counts_[answer.query] += answer.count;
    if (k > 0 && held.size() >= k) {
      held.resize(counts_[answer.query] = k);
      limits_[answer.query] = simd::min(held.back().distance, infinity);
    }
    if (!is_last_) return;
    whole_.writer.write({answer.query, held, counts_[answer.query]}, chunk);
    held = std::vector<Neighbor>();
  }

  /// Merges from the back, so that it needs no other memory.
  void merge(std::vector<Neighbor>& held, std::span<const Neighbor> more) {
    if (whole_.params.k == 0 && !is_last_) check_memory(more.size());
    const bool by_row = whole_.params.order == Order::by_row;
    std::size_t old = held.size();
    held.resize(old + more.size());
    for (std::size_t added = more.size(); added > 0;) {
      const Neighbor next{more[added - 1].distance, more[added - 1].row + first_};
      const bool old_is_last =
          old > 0 && (by_row ? next.row < held[old - 1].row : nearer(next, held[old - 1]));
      held[old + added - 1] = old_is_last ? held[old - 1] : next;
      --(old_is_last ? old : added);
    }
  }

  void check_memory(std::size_t neighbors) {
    constexpr auto step = static_cast<std::size_t>(unchecked_bytes) / sizeof(Neighbor);
    const std::size_t before = total_.fetch_add(neighbors, std::memory_order_relaxed);
    if (before / step == (before + neighbors) / step) return;
    require_radius_result(before + neighbors, bytes_per_neighbor(whole_.params), "over ");
  }

  Batch& whole_;
  std::vector<std::vector<Neighbor>> held_;
  std::vector<std::size_t> counts_;
  std::vector<double> limits_;
  std::atomic<std::size_t> total_{0};  // of the neighbours that a radius search holds
  Id first_ = 0;
  bool is_last_ = false;
  bool has_begun_ = false;
};

}  // namespace nearmost::detail
