// Adds and removes rows by the logarithmic method of Bentley and Saxe.
#pragma once

#include <mutex>

#include "nearmost/detail/dynamic/snapshot.hpp"

namespace nearmost::detail {

/// A change builds a new snapshot beside the old one, and then publishes it in one step. So a
/// change that throws leaves no trace, and a search never waits for one.
///
/// Invariant: each segment has cost::segment_ratio times as many live rows as all later ones
/// together, and few removed rows. A change that breaks this rebuilds the segments concerned.
class DynamicState {
 public:
  /// Makes an empty index. `data` only gives the columns and the metric's estimated parameters.
  DynamicState(const Rows& data, const Options& options, std::int64_t next_id = 0) {
    if (data.columns == 0) throw_invalid("a dynamic index needs at least one column");
    refuse_sparse(data);
    Job job(options.threads, &options.progress);
    builder_ = std::make_shared<SegmentBuilder>(data, options, job);
    publish(std::make_shared<std::vector<Segment>>(), {}, next_id);
  }

  std::shared_ptr<const Snapshot> snapshot() const {
    const std::scoped_lock lock(publishing_);
    return current_;
  }

  /// The snapshot for a search of these queries, or of the rows themselves if `queries` is null.
  /// Returns null if the caller should use compacted(): a self-search needs that, and so many
  /// queries may have come since the last change that it would have paid.
  std::shared_ptr<const Snapshot> ready_snapshot(const Rows* queries) const {
    auto now = snapshot();
    builder_->expect_queries(queries == nullptr ? now->size() : queries->rows);
    const bool is_ready =
        now->is_compact() || (queries != nullptr && !now->count_queries(queries->rows));
    return is_ready ? now : nullptr;
  }

  /// Merges all the segments into one. It waits for no change, so if one is running, it does not
  /// publish the result.
  std::shared_ptr<const Snapshot> compacted(const Rows* queries, const Progress& progress) {
    auto now = snapshot();
    if (now->is_compact()) return now;
    std::unique_lock lock(changing_, std::try_to_lock);
    const bool may_publish = lock.owns_lock() && now == current_;
    if (!may_publish && queries != nullptr) return now;
    const Progress cancel = [&](std::size_t, std::size_t) {
      progress(0, queries == nullptr ? now->size() : queries->rows);
    };
    Job job(builder_->options().threads, progress ? &cancel : nullptr);
    const Segment all = builder_->build(now->records(job), progress ? cancel : Progress{});
    auto compact = std::make_shared<const Snapshot>(
        builder_, std::make_shared<std::vector<Segment>>(1, all), Tail{}, now->next_id());
    if (may_publish) publish(compact);
    return compact;
  }

  /// `ids` is empty to count up. Returns the first row's id.
  std::int64_t add(const Rows& rows, std::span<const std::int64_t> ids,
                   std::span<const std::int64_t> groups, const Progress& progress) {
    const std::scoped_lock lock(changing_);
    const Snapshot& now = *current_;
    Job job(builder_->options().threads, &progress);
    check_addition(now, rows, ids, groups, job);
    const std::int64_t first = ids.empty() ? now.next_id() : ids[0];
    const std::int64_t next_id = ids.empty() ? first + static_cast<std::int64_t>(rows.rows)
                                             : std::max(now.next_id(), std::ranges::max(ids) + 1);
    const auto write_ids = [&](std::int64_t* out) {
      ids.empty() ? std::iota(out, out + rows.rows, first) : void(std::ranges::copy(ids, out));
    };
    if (rows.rows == 0) return first;
    builder_->types().add(rows.element);
    if (builder_->may_have_small_knn() && groups.empty() &&
        now.tail().size + rows.rows <= cost::max_tail) {
      Tail tail = now.tail();
      if (tail.size == 0)
        tail = {Buffer<double>(cost::max_tail * rows.columns),
                Buffer<std::int64_t>(cost::max_tail)};
      rows.read(0, rows.rows, &tail.values[tail.size * rows.columns], rows.columns);
      write_ids(&tail.ids[tail.size]);
      tail.size += rows.rows;

      publish(now.segments(), std::move(tail), next_id);
      return first;
    }
    std::vector<Records> added;
    if (now.tail().size > 0) added.push_back(now.tail().records(rows.columns));
    added.push_back({copy_rows(rows, job), Buffer<std::int64_t>(rows.rows),
                     Buffer<std::int64_t>::copy_of(groups)});
    write_ids(added.back().ids.data());
    publish(rebalanced(*now.segments(), added, job, progress), {}, next_id);
    return first;
  }

  void remove(std::span<const std::int64_t> ids, const Progress& progress) {
    const std::scoped_lock lock(changing_);
    const Snapshot& now = *current_;
    Job job(builder_->options().threads, &progress);
    std::vector<Segment> segments = *now.segments();
    Tail tail = now.tail();
    const auto is_in_tail = [&](std::int64_t id) {
      return std::count(tail.ids.begin(), tail.ids.begin() + tail.size, id) > 0;
    };
    if (tail.size > 0 && std::ranges::any_of(ids, is_in_tail)) {
      segments.push_back(builder_->build(std::exchange(tail, {}).records(now.columns()), progress));
    }
    std::vector<Place> removed;
    removed.reserve(ids.size());
    try {
      mark_removed(ids, segments, removed, job);
      publish(rebalanced(segments, {}, job, progress), std::move(tail), now.next_id());
    } catch (...) {
      for (const auto& [segment, row] : removed) segments[segment].restore(row);
      throw;
    }
  }

 private:
  using Place = std::pair<std::size_t, Id>;  ///< a segment, and a row of it

  static void refuse_sparse(const Rows& rows) {
    if (rows.is_sparse())
      throw_invalid("a dynamic index takes only dense rows; make them dense, or use Index");
  }

  void check_addition(const Snapshot& now, const Rows& rows, std::span<const std::int64_t> ids,
                      std::span<const std::int64_t> groups, Job& job) const {
    refuse_sparse(rows);
    if (rows.columns != now.columns())
      throw_invalid("the rows have ", rows.columns, " columns, but the index has ", now.columns());
    if (rows.rows > max_dynamic_rows - now.size())
      throw_invalid("a dynamic index holds at most ", max_dynamic_rows, " rows");
    if (!groups.empty()) check_groups(groups, rows.rows);
    if (now.size() > 0 && rows.rows > 0 && groups.empty() == now.has_groups()) {
      throw_invalid("the rows of this index have ", groups.empty()
                                                        ? "groups, so new rows need them too"
                                                        : "no groups, so new rows cannot have any");
    }
    builder_->check(rows, Role::data, job);
    if (ids.empty()) {
      if (rows.rows <= static_cast<std::size_t>(no_id - now.next_id())) return;
      throw_invalid("the ids cannot count up any further; give each new row its own");
    }
    if (ids.size() != rows.rows)
      throw_invalid("there are ", ids.size(), " ids for ", rows.rows, " rows");
    std::vector<std::int64_t> sorted(ids.begin(), ids.end());
    std::ranges::sort(sorted);
    Pacer pacer(job);
    for (std::size_t i = 0; i < sorted.size(); ++i) {
      const std::int64_t id = sorted[i];
      pacer.add(0);
      if (id < 0 || id == no_id) throw_invalid("an id must be from 0 to 2^63 - 2, but one is ", id);
      if (i > 0 && id == sorted[i - 1]) throw_invalid("the id ", id, " is given twice");
      if (now.contains(id)) throw_invalid("a row already has the id ", id);
    }
  }

  /// Rows often leave in the order in which they came, so this first tries the one after `last`.
  static Place locate(std::int64_t id, std::span<const Segment> segments, Place last) {
    for (std::size_t step = 0; step < segments.size(); ++step) {
      const std::size_t s = (last.first + step) % segments.size();
      const Id row = segments[s].find(id, last.second + std::size_t{1});
      if (row != invalid_id) return {s, row};
    }
    Snapshot::throw_unknown(id);
  }

  /// Removes the rows with these ids from the segments, and lists them.
  static void mark_removed(std::span<const std::int64_t> ids, std::vector<Segment>& segments,
                           std::vector<Place>& removed, Job& job) {
    std::vector<bool> has_begun(segments.size());
    Pacer pacer(job);
    for (const std::int64_t id : ids) {
      pacer.add(0);
      const auto [s, row] = locate(id, segments, removed.empty() ? Place{} : removed.back());
      if (!has_begun[s]) segments[s].begin_change();
      has_begun[s] = true;
      segments[s].remove(row);
      removed.emplace_back(s, row);
    }
    for (Segment& segment : segments) segment.end_change();
  }

  /// Restores the invariant. The first segment that breaks it is rebuilt, together with all later
  /// ones and the added rows.
  Snapshot::Segments rebalanced(std::vector<Segment> segments, const std::vector<Records>& added,
                                Job& job, const Progress& progress) const {
    std::erase_if(segments, [](const Segment& segment) { return segment.live() == 0; });
    std::size_t later = Snapshot::live_rows(segments);
    for (const Records& records : added) later += records.rows.rows;
    const auto broken = std::ranges::find_if(segments, [&](const Segment& segment) {
      later -= segment.live();
      return !cost::segment_may_stay(segment.size(), segment.live(), later);
    });
    std::vector<Records> parts;
    for (auto segment = broken; segment != segments.end(); ++segment)
      parts.push_back(segment->live_records(job));
    parts.insert(parts.end(), added.begin(), added.end());
    segments.erase(broken, segments.end());
    if (!parts.empty()) {
      const Records all = builder_->types().joined(parts, job);
      parts.clear();
      segments.push_back(builder_->build(all, progress));
    }
    // This is the last chance to cancel, so a request that came since the last report is heard.
    if (progress) progress(0, 0);
    return std::make_shared<std::vector<Segment>>(std::move(segments));
  }

  void publish(Snapshot::Segments segments, Tail tail, std::int64_t next_id) {
    publish(
        std::make_shared<const Snapshot>(builder_, std::move(segments), std::move(tail), next_id));
  }

  /// The old snapshot is freed after the lock is released.
  void publish(std::shared_ptr<const Snapshot> next) {
    const std::scoped_lock lock(publishing_);
    current_.swap(next);
  }

  /// With its removed rows, the index then still has fewer slots than an Id can number.
  static constexpr std::size_t max_dynamic_rows = 3'000'000'000;

  std::shared_ptr<const SegmentBuilder> builder_;
  std::mutex changing_;  // is held for a whole change
  // This guards `current_`, which a holder of `changing_` may read anyway.
  mutable std::mutex publishing_;
  std::shared_ptr<const Snapshot> current_;
};

}  // namespace nearmost::detail
