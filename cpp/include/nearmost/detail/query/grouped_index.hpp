// An index whose rows belong to groups, so that a query can ask for its own group or for the
// others.
#pragma once

#include <mutex>

#include "nearmost/detail/query/subset.hpp"

namespace nearmost::detail {

/// A query skips the rows of the wrong groups, and in a tree whole subtrees of them. Where that
/// would be slow, the queries of one group get an index of only the rows that they want.
class GroupedIndex final : public WrappingIndex {
 public:
  GroupedIndex(const std::shared_ptr<const IndexImpl>& index, Buffer<std::int64_t> groups)
      : WrappingIndex(index, index->size()), groups_{std::move(groups), {}} {}

  const Buffer<std::int64_t>& groups() const { return groups_.of_row; }
  bool has_groups() const override { return true; }
  std::size_t bytes() const override { return inner().bytes() + groups().bytes(); }

  Rows rows(Job& job, const RowSubset& chosen = {}) const override {
    return inner().rows(job, chosen);
  }

  void search(Batch& batch) const override {
    GroupFilter& filter = batch.params.groups;
    if (filter.match == Match::any) return search_wanted_rows(inner(), batch);
    filter.rows = &groups_;
    if (batch.queries == nullptr) filter.of_query = groups();
    // Only a built-in metric can index a subset.
    if ((batch.params.pairs && (filter.match == Match::other || space() == nullptr)) ||
        batch.count > max_rows)
      return search_wanted_rows(inner(), batch);
    const Buffer<Id> queries = sorted_by_group(filter.of_query);
    std::vector<std::span<const Id>> small;  // each is one group's queries, which get an index
    std::vector<std::span<const Id>> large;
    std::vector<Id> rest;
    for (std::span<const Id> left = queries; !left.empty();) {
      const std::span own = members(left, filter.of_query, filter.of_query[left[0]]);
      left = left.subspan(own.size());
      const std::size_t same = rows_of(filter.of_query[own[0]]).size();
      const std::size_t wanted = filter.match == Match::same ? same : size() - same;
      // A pair is known by its rows' numbers, so the queries of a search for pairs cannot go alone.
      if (batch.params.pairs ||
          inner().subset_pays(cost::real(wanted), own.size(), batch.params.k)) {
        (cost::group_needs_threads(own.size(), batch.count, batch.job.threads()) ? large : small)
            .push_back(own);
      } else {
        rest.insert(rest.end(), own.begin(), own.end());
      }
    }
    if (rest.size() == batch.count) return search_wanted_rows(inner(), batch);
    check_query_values(*space(), batch);
    for (const std::span own : large) batch.stats += search_group(batch, own);
    std::mutex mutex;
    const double work = cost::real(batch.count) * cost::tree_query(batch.params.k);
    batch.job.for_each(small.size(), batch.job.threads_for(work), [&](std::size_t i) {
      const Stats done = search_group(batch, small[i]);
      const std::scoped_lock lock(mutex);
      batch.stats += done;
    });
    if (!rest.empty()) search_rest(batch, rest);
  }

 private:
  /// The indices of the groups, in the order of those and then in their own.
  static Buffer<Id> sorted_by_group(std::span<const std::int64_t> groups) {
    Buffer<Id> order(groups.size());
    const auto [low, high] = std::ranges::minmax(groups);
    if (low >= 0 && static_cast<std::size_t>(high) < std::min(2 * groups.size(), max_rows)) {
      std::vector<Id> starts(static_cast<std::size_t>(high) + 2);
      counting_sort(std::vector<Id>(groups.begin(), groups.end()), starts, order);
    } else {
      std::iota(order.begin(), order.end(), Id{0});
      std::ranges::sort(order, {}, [&](Id i) { return std::pair(groups[i], i); });
    }
    return order;
  }

  /// The part of such an order that is in one group.
  static std::span<const Id> members(std::span<const Id> order,
                                     std::span<const std::int64_t> groups, std::int64_t group) {
    const auto group_of = [&](Id i) { return groups[i]; };
    return {std::ranges::lower_bound(order, group, {}, group_of),
            std::ranges::upper_bound(order, group, {}, group_of)};
  }

  std::span<const Id> rows_of(std::int64_t group) const {
    return members(by_group_.get([&] { return sorted_by_group(groups()); }), groups(), group);
  }

  Stats search_group(const Batch& batch, std::span<const Id> queries) const {
    const SearchParams& params = batch.params;
    std::vector<Id> rows;
    const auto consider = [&](Id row) {
      if (params.accepts(queries[0], row)) rows.push_back(row);
    };
    if (params.groups.match == Match::same) {
      std::ranges::for_each(rows_of(params.groups.of_query[queries[0]]), consider);
    } else {
      for (Id row = 0; row < size(); ++row) consider(row);
    }
    return params.pairs ? search_pairs_among(inner(), batch, queries, rows, false)
                        : search_subset(inner(), batch, queries, rows, false);
  }

  /// Searches the whole index for these queries.
  void search_rest(Batch& batch, std::vector<Id>& queries) const {
    std::ranges::sort(queries);
    SubBatch part(batch, queries, nullptr);
    const Rows chosen = batch.queries == nullptr ? rows(batch.job, queries)
                                                 : copy_rows(*batch.queries, batch.job, queries);
    std::vector<Id> excluded;
    if (batch.queries == nullptr) {
      const Buffer<Id> positions = inner().positions();
      for (const Id row : queries) excluded.push_back(positions[row]);
      part.batch.excluded_ids = excluded.data();
    }
    part.batch.queries = &chosen;
    search_wanted_rows(inner(), part.batch);
    batch.stats += part.batch.stats;
  }

  RowGroups groups_;
  Lazy<Buffer<Id>> by_group_;
};

}  // namespace nearmost::detail
