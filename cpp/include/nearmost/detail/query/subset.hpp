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

/// Answers the chosen queries from a new index of the chosen rows, which ascend and are all
/// allowed. With `checks_groups` the batch's group filter still applies, and otherwise all rows
/// must pass it.
inline Stats search_subset(const IndexImpl& index, const Batch& whole, const RowSubset& queries,
                           std::span<const Id> rows, bool checks_groups) {
  SubBatch part(whole, queries, rows.data());
  Batch& batch = part.batch;
  if (rows.empty()) return write_empty_answers(batch), Stats{};
  batch.params.allowed = {};
  RowGroups groups;
  if (checks_groups) {
    groups.of_row = copy_labels(whole.params.groups.rows->of_row, rows);
    batch.params.groups.rows = &groups;
  } else {
    batch.params.groups = {};
  }
  const Workload expect{batch.count, std::max<std::size_t>(batch.params.k, 1)};
  const auto subset = index.rebuilt(index.rows(batch.job, rows), expect, batch.job);
  const bool is_self_search =
      whole.queries == nullptr && queries && std::ranges::equal(*queries, rows);
  if (is_self_search) return search_wanted_rows(*subset, batch), batch.stats;
  std::vector<Id> excluded;
  if (whole.queries == nullptr || whole.excluded_ids != nullptr) {
    const Buffer<Id> positions = subset->positions();
    for (Id i = 0; i < batch.count; ++i) {
      const Id query = queries ? (*queries)[i] : i;
      const Id position = whole.excluded_id(query);
      const Id own = position == invalid_id ? invalid_id : index.row_at(position);
      const Id row = whole.queries == nullptr ? query : own;
      const auto at = static_cast<std::size_t>(std::ranges::lower_bound(rows, row) - rows.begin());
      excluded.push_back(at < rows.size() && rows[at] == row ? positions[at] : invalid_id);
    }
    batch.excluded_ids = excluded.data();
  }
  const Rows chosen = whole.queries == nullptr ? index.rows(batch.job, queries)
                      : queries                ? copy_rows(*whole.queries, batch.job, queries)
                                               : *whole.queries;
  batch.queries = &chosen;
  search_wanted_rows(*subset, batch);
  return batch.stats;
}

/// The same in a search for pairs. Both rows of a pair must be among the chosen ones, which are
/// some of the queries, so the other queries find nothing.
inline Stats search_pairs_among(const IndexImpl& index, const Batch& whole,
                                std::span<const Id> queries, std::span<const Id> rows,
                                bool checks_groups) {
  std::vector<Id> others;
  std::ranges::set_difference(queries, rows, std::back_inserter(others));
  write_empty_answers(SubBatch(whole, others, nullptr).batch);
  return search_subset(index, whole, rows, rows, checks_groups);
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
  if (!mask || !index.subset_pays(estimate_allowed(mask, index.size(), batch.count), batch.count,
                                  batch.params.k)) {
    return index.search(batch);
  }
  std::vector<Id> rows;
  for (Id row = 0; row < index.size(); ++row) {
    if (mask.allows(row)) rows.push_back(row);
  }
  if (rows.empty()) check_query_values(*index.space(), batch);
  const bool checks_groups = batch.params.groups.rows != nullptr;
  if (batch.params.pairs) {
    std::vector<Id> all(batch.count);
    std::iota(all.begin(), all.end(), Id{0});
    batch.stats += search_pairs_among(index, batch, all, rows, checks_groups);
  } else {
    batch.stats += search_subset(index, batch, {}, rows, checks_groups);
  }
}

}  // namespace nearmost::detail
