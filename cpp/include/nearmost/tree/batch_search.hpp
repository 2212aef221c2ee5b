// Runs a batch of queries through a tree.
#pragma once

#include <algorithm>

#include <cstddef>
#include <memory>
#include <optional>
#include <type_traits>
#include <vector>

#include "nearmost/tree/dual_walk.hpp"
#include "nearmost/tree/itinerary.hpp"
#include "nearmost/tree/stored_tree.hpp"
#include "nearmost/tree/tree_bounds.hpp"

namespace nearmost::detail {

/// C is a collector.
template <class C>
class TreeSearch {
 public:
  TreeSearch(const StoredTree& engine, const TreeBounds& bounds, Batch& batch)
      : engine_(engine),
        bounds_(bounds),
        space_(*engine.space()),
        tree_(engine.tree()),
        batch_(batch),
        stride_(space_.width() + tree_.columns) {
    // A plain norm's margin does not depend on the query.
    if (space_.is_plain() && space_.traits().key != Traits::Key::bound) {
      shared_margin_.emplace(space_.measure(), Placement{}, 1);
    }
  }

  void run() {
    if (batch_.count == 1 && batch_.queries != nullptr) return search_one();
    if (batch_.goal.allowed != nullptr) vacancies_.emplace(tree_, batch_.goal.allowed);
    if (batch_.queries == nullptr) {
      // The tree's nodes bound its rows as queries only if those have the same points, and each
      // query of a leaf needs a collector.
      const bool dual = batch_.traversal == Traversal::dual_tree &&
                        !space_.traits().moves_queries && tree_.leaf_size <= 256;
      return dual ? search_dual(tree_, 0) : search_self();
    }
    // Enough to order well, and few enough to bound the memory that ordering takes.
    constexpr std::size_t most = 1U << 22U;
    for (std::size_t first = 0; first < batch_.count; first += most) {
      const Range range{first, std::min(first + most, batch_.count)};
      if (batch_.traversal == Traversal::dual_tree) {
        search_dual(build_tree(engine_.algorithm(), space_, *batch_.queries, range, Role::queries,
                               std::min<std::size_t>(tree_.leaf_size, 16), batch_.job),
                    first);
      } else {
        search_ordered(range);
      }
    }
  }

 private:
  /// One thread's state, for a group of queries at a time.
  struct Worker {
    Desk desk;
    std::unique_ptr<C[]> collectors;
    std::vector<Probe> probes;
    std::vector<double> coordinates;
    Sink::Shelf shelf;
  };

  void enlist(Worker& worker, std::size_t group) const {
    worker.desk.job = &batch_.job;
    if (!worker.collectors) worker.collectors = std::make_unique<C[]>(group);
    for (std::size_t i = 0; i < group; ++i)
      worker.collectors[i].aim(batch_.goal, engine_, worker.desk);
    worker.probes.resize(group);
    room(worker.coordinates, group * stride_);
    worker.desk.stats = {};
    worker.shelf = {};
  }

  /// A rough cost, which only decides how the work is shared.
  double nanoseconds_each() const {
    const auto rows =
        static_cast<double>(std::max<std::size_t>(batch_.goal.k, 4) + 8) *
        static_cast<double>(std::size_t{1} << std::min<std::size_t>(tree_.columns, 30));
    return 100 + std::min(rows, static_cast<double>(tree_.size() * tree_.columns) / 8);
  }

  /// Opens slot i for the query with this number or, in a self-search, at this position. It must
  /// have been checked. Fills the probe in place, as copying one stalls for as long as a leaf
  /// takes.
  void open(Worker& worker, std::size_t i, std::size_t which) const {
    Probe& probe = worker.probes[i];
    double* row = &worker.coordinates[i * stride_];
    if (batch_.queries == nullptr) {
      engine_.read(static_cast<Id>(which), row);
      probe.number = tree_.order[which];
      probe.own = static_cast<Id>(which);
    } else {
      batch_.count == 1 ? space_.load(*batch_.queries, which, 1, Role::queries, row)
                        : space_.reload(*batch_.queries, which, 1, row);
      probe.number = which;
      probe.own = batch_.own(which);
    }
    probe.row = row;
    probe.point = space_.embed(row, 1, Role::queries, row + space_.width());
    probe.shortfall = 0;
    if (shared_margin_) {
      probe.margin = *shared_margin_;
    } else {
      probe.margin = space_.margin(row, probe.point);
    }
    worker.collectors[i].open(probe, batch_.goal.limit(probe.number));
  }

  Trail trail_for(Stats& stats) {
    return {stats, vacancies_ ? &*vacancies_ : nullptr, batch_.count == 1};
  }

  void walk(C& collector, std::size_t home, Stats& stats) {
    const std::uint64_t before = stats.splits - stats.leaves;
    if (batch_.traversal == Traversal::best_first) {
      Walk(bounds_.geometry(), collector, trail_for(stats)).best_first();
    } else {
      bounds_.depth_first(collector, home, trail_for(stats));
    }
    // The root, and both children of each opened node, were each opened, scanned or pruned.
    stats.pruned += 1 + (stats.splits - stats.leaves - before);
  }

  std::size_t home_of(const Probe& probe) const {
    std::size_t node = 0;
    while (!tree_.is_leaf(node)) node = tree_.child_for(node, probe.point);
    return node;
  }

  /// Closes the first `count` slots, and hands in their answers.
  void deliver(Worker& worker, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) {
      C& collector = worker.collectors[i];
      Probe& probe = worker.probes[i];
      if (!collector.close()) [[unlikely]] {
        probe.shortfall = infinity;
        collector.open(probe, collector.retry_limit());
        walk(collector, home_of(probe), worker.desk.stats);
        collector.close();
      }
      batch_.sink.put(probe.number, collector.found(), worker.shelf);
    }
  }

  /// Reuses the calling thread's last worker, and so allocates nothing.
  void search_one() {
    thread_local std::unique_ptr<Worker> spare;
    std::unique_ptr<Worker> worker = spare ? std::move(spare) : std::make_unique<Worker>();
    enlist(*worker, 1);
    C& collector = worker->collectors[0];
    if constexpr (std::is_same_v<C, Nearest>) collector.reserve();
    open(*worker, 0, 0);
    walk(collector, find_home_ahead(tree_, collector.probe().point), worker->desk.stats);
    deliver(*worker, 1);
    batch_.stats += worker->desk.stats;
    if (std::max(batch_.goal.k, collector.found().hits.size()) <= 1U << 14U)
      spare = std::move(worker);
  }

  /// Answers `count` queries, where start(worker, i, the last home) opens the i-th and returns its
  /// home. Taking several through each stage in turn, to overlap their waits, gains nothing.
  template <class Start>
  void share(std::size_t count, const Start& start) {
    const double total = static_cast<double>(count) * nanoseconds_each();
    const std::size_t team = batch_.job.threads_for(total);
    const std::size_t runs = std::min(count, 8 * team + static_cast<std::size_t>(total / 200e3));
    batch_.job.share(runs, team, [&](Job::Tasks& tasks) {
      Worker worker;
      enlist(worker, 1);
      Stats& stats = worker.desk.stats;
      for (std::size_t run = 0, home = 0; tasks.take(run);) {
        const Range part = Range{0, count}.part(run, runs);
        for (std::size_t i = part.begin; i < part.end; ++i) {
          home = start(worker, i, home);
          walk(worker.collectors[0], home, stats);
          deliver(worker, 1);
        }
        batch_.job.advance(part.size());
      }
      batch_.add(stats);
    });
  }

  static constexpr std::size_t lookahead = 6;

  void search_ordered(Range range) {
    const Buffer<Visit> visits = plan_visits(tree_, space_, *batch_.queries, range, batch_.job);
    share(visits.size(), [&](Worker& worker, std::size_t i, std::size_t /*last*/) {
      const std::size_t soon =
          range.begin + visits[std::min(i + lookahead, visits.size() - 1)].query;
      batch_.queries->prefetch(soon);
      batch_.sink.prefetch(soon);
      open(worker, 0, range.begin + visits[i].query);
      return tree_.first_leaf() + visits[i].leaf;
    });
  }

  void search_self() {
    share(tree_.size(), [&](Worker& worker, std::size_t position, std::size_t last) {
      batch_.sink.prefetch(tree_.order[std::min(position + lookahead, tree_.size() - 1)]);
      open(worker, 0, position);
      // A row's point as a query may lie in another leaf than its own.
      return space_.traits().moves_queries ? home_of(worker.probes[0])
                                           : tree_.leaf_of(position, last);
    });
  }

  /// `queries` holds those from number `first` on. Each task is a subtree of about a hundred.
  void search_dual(const Tree& queries, std::size_t first) {
    const std::size_t level = std::min(queries.depth(), Tree::depth_for(queries.size(), 64));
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
        }
        DualWalk<C>::run(bounds_.geometry(), queries, count - 1 + task,
                         {worker.collectors.get(), range.size()}, trail_for(worker.desk.stats),
                         batch_.job);
        deliver(worker, range.size());
        batch_.job.advance(range.size());
      }
      batch_.add(worker.desk.stats);
    });
  }

  const StoredTree& engine_;
  const TreeBounds& bounds_;
  const Space& space_;
  const Tree& tree_;
  Batch& batch_;
  std::optional<Vacancies> vacancies_;
  std::optional<Margin> shared_margin_;
  std::size_t stride_;  // of a prepared row followed by its point
};

}  // namespace nearmost::detail
