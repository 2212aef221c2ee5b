// Runs a batch of queries through a tree.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "nearmost/detail/tree/builder.hpp"
#include "nearmost/detail/tree/dual_tree_traverser.hpp"
#include "nearmost/detail/tree/duplicate_query_cache.hpp"
#include "nearmost/detail/tree/query_order.hpp"
#include "nearmost/detail/tree/stored_tree.hpp"

namespace nearmost::detail {

class TreeSearch {
 public:
  TreeSearch(const StoredTree& impl, Walkers walkers, Batch& batch)
      : impl_(impl),
        walkers_(walkers),
        space_(*impl.space()),
        tree_(impl.tree()),
        batch_(batch),
        is_nearest_(batch.params.kind == SearchParams::Kind::nearest),
        has_one_margin_(space_.is_plain() &&
                        space_.traits().reduced != MetricTraits::Reduced::bound),
        stride_(space_.prepared_columns() + tree_.columns),
        trail_(impl.geometry(), batch.count == 1) {}

  void run() {
    if (batch_.count == 1 && batch_.queries != nullptr) return search_one();
    if (batch_.params.allowed != nullptr) {
      trail_.vacancies = &vacancies_.emplace(tree_, batch_.params.allowed);
    }
    const bool dual =
        is_nearest_ && batch_.traversal == Traversal::dual_tree && DualWalk::suits(tree_);
    if (batch_.queries == nullptr) {
      // The tree's nodes bound its rows as queries only if those have the same points, and each
      // query of a leaf needs a collector.
      if (dual && !space_.traits().moves_queries && tree_.leaf_size <= 256) {
        return search_dual(tree_, 0);
      }
      return search_each({0, tree_.size()});
    }
    // Enough to order well, and few enough to bound the memory that ordering takes.
    constexpr std::size_t most = 1U << 22U;
    for (std::size_t first = 0; first < batch_.count; first += most) {
      const Range range{first, std::min(first + most, batch_.count)};
      if (dual) {
        search_dual(TreeBuilder::build(impl_.kind(), space_, *batch_.queries, range, Role::queries,
                                       8, batch_.job),
                    first);
      } else {
        search_each(range);
      }
    }
  }

 private:
  /// One thread's state, for a group of k-NN queries at a time or for one radius query.
  struct Worker {
    Workspace workspace;
    std::unique_ptr<KnnResultSet[]> nearest;
    RadiusResultSet within;
    std::vector<PreparedQuery> probes;
    std::vector<double> coordinates;
    ResultWriter::ArenaChunk shelf;
  };

  ResultSet& collector_of(Worker& worker, std::size_t slot) const {
    if (is_nearest_) return worker.nearest[slot];
    return worker.within;
  }

  void enlist(Worker& worker, std::size_t group) const {
    worker.workspace.job = &batch_.job;
    if (!worker.nearest) worker.nearest = std::make_unique<KnnResultSet[]>(group);
    for (std::size_t slot = 0; slot < group; ++slot) {
      collector_of(worker, slot).aim(batch_.params, impl_, worker.workspace);
    }
    reserve_values(worker.probes, group);
    if (has_one_margin_) {
      for (PreparedQuery& probe : worker.probes)
        probe.converter = {space_.metric(), QueryBounds{}, 1};
    }
    reserve_values(worker.coordinates, group * stride_);
    worker.workspace.stats = {};
    worker.shelf = {};
  }

  /// A rough cost, which only decides how the work is shared.
  double nanoseconds_each() const {
    const auto rows =
        static_cast<double>(std::max<std::size_t>(batch_.params.k, 4) + 8) *
        static_cast<double>(std::size_t{1} << std::min<std::size_t>(tree_.columns, 30));
    return 100 + std::min(rows, static_cast<double>(tree_.size() * tree_.columns) / 8);
  }

  /// Opens a slot for the query with this number or, in a self-search, at this position. It must
  /// have been checked, unless it is alone. Fills the probe in place, as copying one stalls for as
  /// long as a leaf takes.
  void open(Worker& worker, std::size_t slot, std::size_t which) const {
    PreparedQuery& probe = worker.probes[slot];
    double* row = &worker.coordinates[slot * stride_];
    if (batch_.queries == nullptr) {
      impl_.read(static_cast<Id>(which), row);
      probe.number = tree_.order[which];
      probe.own = static_cast<Id>(which);
    } else {
      batch_.count == 1 ? space_.load(*batch_.queries, which, 1, Role::queries, row)
                        : space_.reload(*batch_.queries, which, 1, row);
      probe.number = which;
      probe.own = batch_.own(which);
    }
    probe.row = row;
    probe.point = space_.embed(row, 1, Role::queries, row + space_.prepared_columns());
    probe.underestimate = 0;
    if (!has_one_margin_) probe.converter = space_.converter(row, probe.point);
    collector_of(worker, slot).open(probe, batch_.params.limit(probe.number));
  }

  void walk(Worker& worker, std::size_t slot, std::size_t home) const {
    if (!is_nearest_) {
      walkers_.within(trail_, worker.within, home);
    } else if (batch_.traversal == Traversal::best_first) {
      Walk(trail_, worker.nearest[slot]).best_first(home);
    } else {
      walkers_.nearest(trail_, worker.nearest[slot], home);
    }
  }

  /// Closes a slot, and hands in its answer.
  void deliver(Worker& worker, std::size_t slot) const {
    ResultSet& result = collector_of(worker, slot);
    PreparedQuery& probe = worker.probes[slot];
    if (!result.close()) [[unlikely]] {
      probe.underestimate = infinity;
      result.open(probe, result.retry_limit());
      walk(worker, slot, find_home(tree_, probe.point));
      result.close();
    }
    batch_.writer.put(probe.number, result.found(), worker.shelf);
  }

  /// Finishes the open query of the first slot. `echoes` may be null.
  void answer(Worker& worker, std::size_t home, DuplicateQueryCache* echoes) const {
    const PreparedQuery& probe = worker.probes[0];
    const Id own = probe.own == invalid_id ? invalid_id : static_cast<Id>(probe.number);
    if (echoes != nullptr) {
      const std::span hits = echoes->recall(probe.point, own);
      if (!hits.empty()) return batch_.writer.put(probe.number, {hits, hits.size()}, worker.shelf);
    }
    walk(worker, 0, home);
    deliver(worker, 0);
    if (echoes != nullptr) echoes->remember(probe.point, own, worker.nearest[0].found().hits);
  }

  /// Reuses the calling thread's last worker, and so allocates nothing.
  void search_one() const {
    ThreadScratch<std::unique_ptr<Worker>> spare;
    std::unique_ptr<Worker> worker = *spare ? std::move(*spare) : std::make_unique<Worker>();
    enlist(*worker, 1);
    if (is_nearest_) worker->nearest[0].reserve();
    open(*worker, 0, 0);
    answer(*worker, find_home_ahead(tree_, worker->probes[0].point), nullptr);
    batch_.stats += worker->workspace.stats;
    const std::size_t hits = collector_of(*worker, 0).found().hits.size();
    if (std::max(batch_.params.k, hits) <= 1U << 14U) *spare = std::move(worker);
  }

  static constexpr std::size_t lookahead = 6;

  /// Opens the row at a position as a query, and returns its home leaf, which is often the last's.
  std::size_t open_row(Worker& worker, std::size_t position, std::size_t last_home) const {
    batch_.writer.prefetch(tree_.order[std::min(position + lookahead, tree_.size() - 1)]);
    open(worker, 0, position);
    // A row's point as a query may lie in another leaf than its own.
    if (space_.traits().moves_queries) return find_home(tree_, worker.probes[0].point);
    return tree_.leaf_of(position, last_home);
  }

  /// The same for the i-th of the visits, which count their queries from `first`.
  std::size_t open_visit(Worker& worker, const Buffer<Visit>& visits, std::size_t first,
                         std::size_t i) const {
    const std::size_t soon = first + visits[std::min(i + lookahead, visits.size() - 1)].query;
    batch_.queries->prefetch(soon);
    batch_.writer.prefetch(soon);
    open(worker, 0, first + visits[i].query);
    return tree_.first_leaf() + visits[i].leaf;
  }

  /// Answers these queries in the order of their home leaves, or else the rows at these positions.
  /// Taking several through each stage in turn, to overlap their waits, gains nothing.
  void search_each(Range range) const {
    const Rows* queries = batch_.queries;
    const Buffer<Visit> visits = queries == nullptr
                                     ? Buffer<Visit>()
                                     : plan_visits(tree_, space_, *queries, range, batch_.job);
    const std::size_t count = range.size();
    const double total = static_cast<double>(count) * nanoseconds_each();
    const std::size_t team = batch_.job.threads_for(total);
    const std::size_t runs = std::min(count, 8 * team + static_cast<std::size_t>(total / 200e3));
    batch_.job.share(runs, team, [&](Job::Tasks& tasks) {
      Worker worker;
      enlist(worker, 1);
      std::optional<DuplicateQueryCache> echoes;
      if (count >= 64 && is_nearest_ && has_one_margin_ && batch_.params.allowed == nullptr &&
          batch_.owns == nullptr) {
        echoes.emplace(tree_.columns, batch_.params.k);
      }
      for (std::size_t run = 0, home = 0; tasks.take(run);) {
        const Range part = Range{0, count}.part(run, runs);
        if (echoes) echoes->forget();  // or the counters would depend on who takes which run
        for (std::size_t i = part.begin; i < part.end; ++i) {
          home = queries == nullptr ? open_row(worker, i, home)
                                    : open_visit(worker, visits, range.begin, i);
          answer(worker, home, echoes ? &*echoes : nullptr);
        }
        batch_.job.advance(part.size());
      }
      batch_.add(worker.workspace.stats);
    });
  }

  /// `queries` holds those from number `first` on. Each task is a subtree of a few dozen, whose
  /// collectors stay in the cache.
  void search_dual(const Tree& queries, std::size_t first) const {
    const std::size_t level = std::min(queries.depth(), Tree::depth_for(queries.size(), 16));
    const std::size_t count = std::size_t{1} << level;
    const double total = static_cast<double>(queries.size()) * nanoseconds_each();
    batch_.job.share(count, batch_.job.threads_for(total), [&](Job::Tasks& tasks) {
      Worker worker;
      enlist(worker, divide_up(queries.size(), count));
      for (std::size_t task = 0; tasks.take(task);) {
        const Range range = queries.nodes[count - 1 + task].range();
        for (std::size_t at = range.begin; at < range.end; ++at) {
          open(worker, at - range.begin,
               batch_.queries == nullptr ? at : first + queries.order[at]);
          batch_.writer.prefetch(worker.probes[at - range.begin].number);
        }
        DualWalk::run(trail_, queries, count - 1 + task, {worker.nearest.get(), range.size()});
        for (std::size_t slot = 0; slot < range.size(); ++slot) deliver(worker, slot);
        batch_.job.advance(range.size());
      }
      batch_.add(worker.workspace.stats);
    });
  }

  const StoredTree& impl_;
  Walkers walkers_;
  const MetricSpace& space_;
  const Tree& tree_;
  Batch& batch_;
  bool is_nearest_;
  bool has_one_margin_;  // as a plain norm does, whatever the query
  std::size_t stride_;   // of a prepared row followed by its point
  std::optional<EmptySubtrees> vacancies_;

  Trail trail_;
};

}  // namespace nearmost::detail
