// A dynamic index at one moment, as an immutable index that every search can use.
#pragma once

#include "nearmost/detail/dynamic/segment_builder.hpp"
#include "nearmost/detail/methods/small_knn_rule.hpp"
#include "nearmost/detail/query/part_merger.hpp"
#include "nearmost/detail/tree/query_order.hpp"

namespace nearmost::detail {

/// The newest few rows, if they were added one by one, which have no index yet. Copies share the
/// arrays, and the newest copy appends to them beyond the size of any other.
struct Tail {
  Buffer<double> values;
  Buffer<std::int64_t> ids;
  std::size_t size = 0;

  Records records(std::size_t columns) const {
    return {owned_rows(Buffer<double>::copy_of({values.data(), size * columns}), size, columns),
            Buffer<std::int64_t>::copy_of({ids.data(), size}),
            {}};
  }
};

/// The live rows, oldest first, are those of the segments and then those of the tail. Its size and
/// a search's mask count only them. Inside a search, a row is numbered by its *slot*, which counts
/// the removed rows too and so has the same order.
class Snapshot final : public IndexImpl {
 public:
  using Segments = std::shared_ptr<const std::vector<Segment>>;

  Snapshot(std::shared_ptr<const SegmentBuilder> builder, Segments segments, Tail tail,
           std::int64_t next_id)
      : IndexImpl(live_rows(*segments) + tail.size, builder->columns()),
        builder_(std::move(builder)),
        segments_(std::move(segments)),
        tail_(std::move(tail)),
        next_id_(next_id) {}

  static std::size_t live_rows(std::span<const Segment> segments) {
    return std::accumulate(
        segments.begin(), segments.end(), std::size_t{0},
        [](std::size_t sum, const Segment& segment) { return sum + segment.live(); });
  }

  const SegmentBuilder& builder() const { return *builder_; }
  const Segments& segments() const { return segments_; }
  const Tail& tail() const { return tail_; }
  /// Above every id that the index has ever held.
  std::int64_t next_id() const { return next_id_; }

  /// Whether its slots are its live rows, in at most one segment. A self-search needs that.
  bool is_compact() const {
    return tail_.size == 0 && (size() == 0 || segments_->front().size() == size()) &&
           segments_->size() <= 1;
  }

  /// Adds to the time that queries have lost because it is not compact, and returns whether
  /// its queries so far would have repaid making it so.
  bool count_queries(std::size_t queries) const {
    const std::size_t extra = segments_->size() + (tail_.size > 0 ? 1 : 0);
    const double lost = cost::real(asked_.fetch_add(queries, std::memory_order_relaxed) + queries) *
                        cost::extra_segment * cost::real(std::max<std::size_t>(extra, 2) - 1);
    return lost > cost::min_compaction + cost::real(size()) * cost::copy_row(columns()) &&
           lost > cost::tree_build(size(), columns(), 1);
  }

  Algorithm algorithm() const override {
    return segments_->empty() ? builder_->options().algorithm
                              : segments_->front().index().algorithm();
  }

  const MetricSpace* space() const override { return &builder_->space(); }
  bool has_ids() const override { return true; }
  bool has_groups() const override {
    return size() == 0 || (tail_.size == 0 && segments_->front().index().has_groups());
  }
  bool omits_nan() const override { return builder_->options().nan_policy == NanPolicy::omit; }

  std::size_t bytes() const override {
    std::size_t total = tail_.values.bytes() + tail_.ids.bytes();
    for (const Segment& segment : *segments_) total += segment.bytes();
    return total;
  }

  /// All the live rows, with their ids and groups.
  Records records(Job& job) const {
    std::vector<Records> parts;
    for (const Segment& segment : *segments_) parts.push_back(segment.live_records(job));
    if (tail_.size > 0 || parts.empty()) parts.push_back(tail_.records(columns()));
    return builder_->types().joined(parts, job);
  }

  Rows rows(Job& job, const RowSubset& chosen = {}) const override {
    return chosen ? copy_rows(records(job).rows, job, chosen) : records(job).rows;
  }

  Buffer<std::int64_t> ids() const {
    Buffer<std::int64_t> all(size());
    std::int64_t* out = all.data();
    for (const Segment& segment : *segments_) {
      for (std::size_t row = 0; row < segment.size(); ++row) {
        if (segment.mask().allows(row)) *out++ = segment.id_of(row);
      }
    }
    std::copy_n(tail_.ids.data(), tail_.size, out);
    return all;
  }

  /// The segment that has a live row with this id, and that row. The tail counts as one more
  /// segment. The row is invalid_id if there is none.
  std::pair<std::size_t, Id> find(std::int64_t id) const {
    for (std::size_t s = 0; s < segments_->size() && id < next_id_; ++s) {
      if (const Id row = (*segments_)[s].find(id); row != invalid_id) return {s, row};
    }
    const std::span ids(tail_.ids.data(), tail_.size);
    const auto found = std::ranges::find(ids, id);
    return {segments_->size(),
            found == ids.end() ? invalid_id : static_cast<Id>(found - ids.begin())};
  }

  bool contains(std::int64_t id) const { return find(id).second != invalid_id; }

  /// Row-major.
  Buffer<double> rows_with_ids(std::span<const std::int64_t> ids) const {
    Job job(builder_->options().threads);
    Buffer<double> values(ids.size() * columns());
    double* out = values.data();
    std::vector<std::vector<Id>> rows(segments_->size() + 1);
    std::vector<std::vector<double*>> targets(rows.size());
    for (const std::int64_t id : ids) {
      const auto [segment, row] = find(id);
      if (row == invalid_id) throw_unknown(id);
      rows[segment].push_back(row);
      targets[segment].push_back(std::exchange(out, out + columns()));
    }
    for (std::size_t s = 0; s < rows.size(); ++s) {
      if (rows[s].empty()) continue;
      const Rows found =
          s < segments_->size()
              ? (*segments_)[s].index().rows(job, rows[s])
              : copy_rows(Rows::dense(tail_.values.data(), tail_.size, columns()), job, rows[s]);
      for (std::size_t i = 0; i < found.rows; ++i) found.read(i, 1, targets[s][i], columns());
    }
    return values;
  }

  [[noreturn]] static void throw_unknown(std::int64_t id) {
    throw_invalid("no row has the id ", id, ": it was never added, was removed, or is given twice");
  }

  void name_rows(std::span<std::int64_t> slots) const override {
    for (std::int64_t& slot : slots) {
      if (slot == no_id) continue;
      auto row = static_cast<std::size_t>(slot);
      auto segment = segments_->begin();
      for (; segment != segments_->end() && row >= segment->size(); ++segment)
        row -= segment->size();
      slot = segment == segments_->end() ? tail_.ids[row] : segment->id_of(row);
    }
  }

  void refine(const PreparedQuery& /*query*/, std::span<const Id> /*positions*/, double* /*values*/,
              std::vector<double>& /*scratch*/) const override {}

  void search(Batch& batch) const override {
    if (size() == 0) {
      if (!batch.params.is_box) builder_->check(*batch.queries, Role::queries, batch.job);
      return write_empty_answers(batch);
    }
    if (is_compact()) {
      batch.params.k = std::min(batch.params.k, size());
      return search_wanted_rows(segments_->front().index(), batch);
    }
    const SearchParams& params = batch.params;
    if (params.k > 0 && params.k <= cost::max_small_k && !params.filters_rows() &&
        batch.count <= max_rows && has_small_knn())
      return search_one_by_one(batch);
    std::vector<Segment> all = *segments_;
    if (tail_.size > 0) all.push_back(builder_->build(tail_.records(columns()), {}));
    // The oldest segment is the largest. A k-NN search takes it first, for a tight limit. Any other
    // takes it last, so that its answers need not be held.
    PartMerger merger(batch);
    for (std::size_t step = 0; step < all.size(); ++step) {
      const std::size_t s = params.k > 0 ? step : all.size() - 1 - step;
      std::size_t first = 0;
      for (std::size_t i = 0; i < s; ++i) first += all[i].size();
      Buffer<std::uint8_t> storage;
      const RowMask mask =
          joint_mask(all[s], params.allowed, live_rows(std::span(all).first(s)), storage);
      merger.search(all[s].index(), first, mask, step + 1 == all.size(), s == 0);
    }
  }

  std::optional<std::size_t> search_one(const Rows& query, const SearchParams& params,
                                        Neighbor* neighbors, Stats& stats) const override {
    if (!has_small_knn()) return {};
    double row[max_ordered_columns];
    space()->load(query, 0, 1, Role::queries, row);
    return nearest(row, params.k, params.limit(0), 0, neighbors, stats);
  }

 private:
  bool has_small_knn() const {
    const auto is_tree = [](const Segment& segment) { return segment.small_knn_tree() != nullptr; };
    return builder_->may_have_small_knn() && std::ranges::all_of(*segments_, is_tree);
  }

  /// Takes one query through every segment and the tail, each time within the k-th distance so far.
  /// `leaf` is its own in the first segment, or 0. Returns the number of neighbours.
  std::size_t nearest(const double* row, std::size_t k, double limit, std::size_t leaf,
                      Neighbor* neighbors, Stats& stats) const {
    SortedNeighbors list(neighbors, k, limit);
    SearchParams params{.k = k, .limits = {&limit, 1}};
    Id first = 0;
    for (const Segment& segment : *segments_) {
      Neighbor found[cost::max_small_k];
      limit = list.limit();
      params.allowed = segment.mask();
      stats.record(segment.small_knn_tree()->plan());
      const std::size_t count =
          SmallKnnRule::search(*segment.small_knn_tree(), segment.context(),
                               {row, params, 0, invalid_id, found}, std::exchange(leaf, 0), stats);
      for (const auto [distance, number] : std::span(found, count))
        list.offer({distance, first + number});
      first += static_cast<Id>(segment.size());
    }
    double distances[cost::max_tail];
    if (tail_.size > 0)
      space()->metric().distances(row, tail_.values.data(), nullptr, tail_.size, distances);
    for (Id i = 0; i < tail_.size; ++i) list.offer({distances[i], first + i});
    stats.distances += tail_.size;
    return list.size();
  }

  /// Unlike a PartMerger, this holds no partial answers. The queries go in the order of their
  /// leaves in the first segment, and so are near each other in the other segments too.
  void search_one_by_one(Batch& batch) const {
    const Rows& queries = *batch.queries;
    const std::size_t k = batch.params.k;
    const Tree* tree = segments_->empty() ? nullptr : &segments_->front().small_knn_tree()->tree();
    const Buffer<OrderedQuery> order =
        tree == nullptr ? Buffer<OrderedQuery>()
                        : query_order(*tree, *space(), queries, {0, batch.count}, batch.job);
    std::mutex mutex;
    batch.job.for_ranges(
        batch.count, cost::tree_query_guess(size(), columns(), k), [&](Range part) {
          Stats stats;
          ArenaChunk chunk;
          double row[max_ordered_columns];
          Neighbor found[cost::max_small_k];
          for (std::size_t at = part.begin; at < part.end; ++at) {
            const std::size_t query = order.empty() ? at : order[at].query;
            const std::size_t leaf = order.empty() ? 0 : tree->first_leaf() + order[at].leaf;
            space()->load(queries, query, 1, Role::queries, row);
            batch.writer.prefetch(query);
            const std::size_t count =
                nearest(row, k, batch.params.limit(query), leaf, found, stats);
            batch.writer.write({query, {found, count}, count}, chunk);
          }
          batch.advance(part.size());
          const std::scoped_lock lock(mutex);
          batch.stats += stats;
        });
  }

  /// The segment's live rows that `allowed` allows, if its first live row is live row `rank`.
  static RowMask joint_mask(const Segment& segment, RowMask allowed, std::size_t rank,
                            Buffer<std::uint8_t>& storage) {
    const RowMask live = segment.mask();
    if (!allowed || !live) return allowed ? RowMask{allowed.bytes + rank} : live;
    storage = Buffer<std::uint8_t>(segment.size());
    for (std::size_t row = 0; row < storage.size(); ++row)
      storage[row] = live.allows(row) && allowed.allows(rank++);
    return {storage.data()};
  }

  std::shared_ptr<const SegmentBuilder> builder_;
  Segments segments_;  // none is without a live row
  Tail tail_;
  std::int64_t next_id_;
  mutable std::atomic<std::size_t> asked_{0};  // the queries that it has been asked
};

}  // namespace nearmost::detail
