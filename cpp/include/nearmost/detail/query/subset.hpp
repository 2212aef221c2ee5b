// Searches that only some rows can answer, and the choice between skipping the others and indexing
// those rows afresh.
#pragma once

#include "nearmost/detail/query/index_impl.hpp"

namespace nearmost::detail {

/// Some of a batch's queries as a batch of their own, whose rows may be numbered differently too.
/// Its answers go to the whole batch's writer, under their original numbers.
class SubBatch final : ResultWriter {
 public:
  /// `queries` ascend, and are nullopt for all. Row i of an answer becomes rows[i], unless `rows`
  /// is null. The caller replaces `batch.queries` if it has chosen some.
  SubBatch(const Batch& whole, const RowSubset& queries, const Id* rows)
      : batch{whole.queries, queries ? queries->size() : whole.count, whole.params, whole.job,
              *this},
        target_(whole.writer),
        queries_(queries ? queries->data() : nullptr),
        rows_(rows) {
    batch.max_block = whole.max_block;
    batch.advances = whole.advances;
    if (!queries) return;
    const auto select = [&]<class T>(std::span<const T>& values, std::vector<T>& chosen) {
      if (values.size() != whole.count) return;
      for (const Id query : *queries) chosen.push_back(values[query]);
      values = chosen;
    };
    select(batch.params.limits, limits_);
    select(batch.params.groups.of_query, groups_);
  }

  Batch batch;

 private:
  void write(const Answer& answer, ArenaChunk& chunk) override {
    const std::size_t query = queries_ == nullptr ? answer.query : queries_[answer.query];
    if (rows_ == nullptr) return target_.write({query, answer.neighbors, answer.count}, chunk);
    ThreadScratch<std::vector<Neighbor>, SubBatch> renumbered;
    renumbered->clear();
    for (const auto [distance, row] : answer.neighbors)
      renumbered->push_back({distance, rows_[row]});
    target_.write({query, *renumbered, answer.count}, chunk);
    if (renumbered->size() > cost::cached_values) *renumbered = std::vector<Neighbor>();
  }

  void prefetch(std::size_t query) const override {
    target_.prefetch(queries_ == nullptr ? query : queries_[query]);
  }

  ResultWriter& target_;
  const Id* queries_;
  const Id* rows_;
  std::vector<double> limits_;
  std::vector<std::int64_t> groups_;
};

/// Throws for the first query that the metric does not take. A search does this as it goes, so this
/// serves where the queries are renumbered, or are not searched at all.
inline void check_query_values(const MetricSpace& space, const Batch& batch) {
  if (batch.queries == nullptr || batch.params.is_box) return;
  space.check(*batch.queries, Role::queries, batch.job);
}

inline void write_empty_answers(const Batch& batch) {
  ArenaChunk chunk;
  for (std::size_t query = 0; query < batch.count; ++query)
    batch.writer.write({query, {}, 0}, chunk);
  batch.advance(batch.count);
}

inline void search_wanted_rows(const IndexImpl& index, Batch& batch);

/// Answers the chosen queries from a new index of the chosen rows, which ascend and are all wanted.
inline Stats search_subset(const IndexImpl& index, const Batch& whole, const RowSubset& queries,
                           std::span<const Id> rows) {
  SubBatch part(whole, queries, rows.data());
  Batch& batch = part.batch;
  if (rows.empty()) return write_empty_answers(batch), Stats{};
  batch.params.allowed = {};
  batch.params.groups = {};
  const Workload expect{batch.count, std::max<std::size_t>(batch.params.k, 1)};
  const auto subset = index.rebuilt(index.rows(batch.job, rows), expect, batch.job);
  Rows chosen;
  std::vector<Id> excluded;
  const bool is_self_search =
      whole.queries == nullptr && queries && std::ranges::equal(*queries, rows);
  if (is_self_search) return search_wanted_rows(*subset, batch), batch.stats;
  if (whole.queries == nullptr) {
    chosen = index.rows(batch.job, queries);
    excluded.assign(batch.count, invalid_id);
    for (Id position = 0; position < rows.size(); ++position) {
      const Id row = rows[subset->row_at(position)];
      const auto at =
          queries
              ? static_cast<std::size_t>(std::ranges::lower_bound(*queries, row) - queries->begin())
              : row;
      if (!queries || (at < batch.count && (*queries)[at] == row)) excluded[at] = position;
    }
    batch.excluded_ids = excluded.data();
  } else {
    chosen = queries ? copy_rows(*whole.queries, batch.job, queries) : *whole.queries;
  }
  batch.queries = &chosen;
  search_wanted_rows(*subset, batch);
  return batch.stats;
}

/// Samples the mask until it has met a few allowed rows, so that a call with one query does not
/// read it all. Only a mask that allows very few is counted in full.
inline double estimate_allowed(RowMask mask, std::size_t rows, std::size_t queries) {
  const std::size_t enough = std::min<std::size_t>(8 + 4 * queries, 256);
  std::uint32_t fraction = 0;  // a Weyl sequence, which spreads evenly however early it stops
  std::size_t found = 0;
  for (std::size_t tried = 1; tried <= rows / 16; ++tried) {
    fraction += 0x9E3779B9;
    found += mask.allows(fraction * rows >> 32U) ? 1U : 0U;
    if (found == enough) return cost::real(rows * found) / cost::real(tried);
  }
  found = 0;
  for (std::size_t row = 0; row < rows; ++row) found += mask.allows(row) ? 1U : 0U;
  return cost::real(found);
}

/// Calls index.search(), unless so few rows can be in the answers that indexing those is quicker.
inline void search_wanted_rows(const IndexImpl& index, Batch& batch) {
  const Buffer<std::uint8_t> thinned = index.without_repeats(batch);
  if (!thinned.empty()) batch.params.allowed = {thinned.data()};
  const RowMask mask = batch.params.allowed;
  if (!mask || batch.params.pairs || batch.params.groups.match != Match::any ||
      batch.excluded_ids != nullptr ||
      !index.subset_pays(estimate_allowed(mask, index.size(), batch.count), batch.count,
                         batch.params.k)) {
    return index.search(batch);
  }
  std::vector<Id> rows;
  for (Id row = 0; row < index.size(); ++row) {
    if (mask.allows(row)) rows.push_back(row);
  }
  if (rows.empty()) check_query_values(*index.space(), batch);
  batch.stats += search_subset(index, batch, {}, rows);
}

}  // namespace nearmost::detail
