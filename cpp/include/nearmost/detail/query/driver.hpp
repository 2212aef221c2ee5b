// The one loop that runs a batch of queries, on any index.
#pragma once

#include "nearmost/detail/query/duplicate_query_cache.hpp"
#include "nearmost/detail/query/index_impl.hpp"
#include "nearmost/detail/result/knn_result_set.hpp"
#include "nearmost/detail/result/radius_result_set.hpp"

namespace nearmost::detail {

/// One thread's searcher of an index. The index divides its queries into numbered blocks that are
/// searched together: one query for a tree, a subtree of them in a dual-tree search, and a block of
/// them for a scan. A scan may also divide its rows into parts, for different threads.
class Searcher : public Interface {
 public:
  /// Reads and checks the queries of a block. They last until the next call.
  virtual std::span<PreparedQuery> prepare(std::size_t block) = 0;

  /// The answer to a block of one query, if the searcher can find it without a result set.
  virtual std::optional<std::span<const Neighbor>> answer_directly() { return {}; }

  /// Pushes to each query's result set every row of the part that may pass its threshold. A null
  /// entry wants nothing. The searcher may set an entry to null, to give up on that query.
  virtual void search(std::span<ResultSet*> results, std::size_t part) = 0;
};

/// How a pass over some queries is divided among threads.
struct Schedule {
  std::size_t blocks;
  std::size_t runs;  ///< of consecutive blocks; a task is one run on one part of the rows
  std::size_t team;
  std::size_t parts = 1;        ///< if above 1, each run is one block
  bool caches_answers = false;  ///< for blocks of one query that suit a DuplicateQueryCache
};

/// For each block, it starts the result sets, has the searcher fill them, repeats the queries whose
/// guessed thresholds failed, and writes the answers.
class QueryDriver {
 public:
  QueryDriver(const IndexImpl& index, Batch& batch, Schedule schedule)
      : index_(index),
        batch_(batch),
        schedule_(schedule),
        partial_(schedule.parts > 1 ? schedule.blocks * schedule.parts : 0) {}

  /// Answers every block, with the searcher that make_searcher(Workspace&) returns on each thread.
  /// Returns the numbers of the queries that a searcher gave up on, in ascending order.
  template <class MakeSearcher>
  std::vector<std::size_t> run(const MakeSearcher& make_searcher) {
    batch_.job.share(schedule_.runs * schedule_.parts, schedule_.team, [&](Job::Tasks& tasks) {
      ThreadScratch<std::unique_ptr<Worker>> cached;
      std::unique_ptr<Worker> worker = *cached ? std::move(*cached) : std::make_unique<Worker>();
      worker->workspace.job = &batch_.job;
      worker->workspace.stats = {};
      auto searcher = make_searcher(worker->workspace);
      run_tasks(tasks, *worker, searcher);
      if (worker->bytes() <= max_cached_bytes) *cached = std::move(worker);
    });
    if (schedule_.parts > 1) merge_parts();
    if (!unanswered_.empty()) std::ranges::sort(unanswered_);
    return std::move(unanswered_);
  }

 private:
  /// One thread's state. The thread keeps it for its next search, which then allocates nothing.
  struct Worker {
    Workspace workspace;
    std::vector<std::unique_ptr<ResultSet>> knn_results;
    std::vector<std::unique_ptr<ResultSet>> radius_results;
    std::vector<ResultSet*> active;      ///< null for each query that the searcher gave up on
    std::vector<ResultSet*> started;     ///< one for each query of the block
    std::vector<ResultSet*> misguessed;  ///< null for each query whose guess held
    std::size_t attached = 0;  ///< how many result sets are attached to the present search
    ArenaChunk chunk;

    /// The memory that the present search has used.
    std::size_t bytes() const {
      std::size_t total = 8 * (workspace.scratch.size() + workspace.query_values.size());
      for (std::size_t i = 0; i < attached; ++i) total += started[i]->bytes();
      return total;
    }
  };

  /// A query's answer among one part of the rows.
  struct PartialAnswer {
    std::size_t query = 0;
    std::vector<Neighbor> neighbors;
    std::size_t count = 0;
    bool is_answered = false;
  };

  static constexpr std::size_t max_cached_bytes = 1U << 22U;

  void run_tasks(Job::Tasks& tasks, Worker& worker, Searcher& searcher) {
    worker.attached = 0;
    worker.chunk = {};
    std::optional<DuplicateQueryCache> cache;
    if (schedule_.caches_answers) cache.emplace(index_, index_.columns(), batch_.params.k);
    for (std::size_t task = 0; tasks.take(task);) {
      const bool is_only_task = schedule_.runs * schedule_.parts == 1;  // which saves the divisions
      const Range all{0, schedule_.blocks};
      const Range run = is_only_task ? all : all.part(task / schedule_.parts, schedule_.runs);
      const std::size_t part = is_only_task ? 0 : task % schedule_.parts;
      if (cache) cache->clear();  // or the counters would depend on which thread takes which task
      std::size_t answered = 0;
      for (std::size_t block = run.begin; block < run.end; ++block) {
        answered += answer_block(worker, searcher, cache ? &*cache : nullptr, block, part);
      }
      batch_.advance(answered);
    }
    const std::scoped_lock lock(mutex_);
    batch_.stats += worker.workspace.stats;
  }

  /// Returns how many answers it wrote.
  std::size_t answer_block(Worker& worker, Searcher& searcher, DuplicateQueryCache* cache,
                           std::size_t block, std::size_t part) {
    const std::span queries = searcher.prepare(block);
    if (const auto* known = cache == nullptr ? nullptr : cache->recall(queries[0])) {
      batch_.writer.write({queries[0].number, *known, known->size()}, worker.chunk);
      return 1;
    }
    if (const auto found = searcher.answer_directly()) {
      batch_.writer.write({queries[0].number, *found, found->size()}, worker.chunk);
      if (cache != nullptr) cache->remember(queries[0], *found, batch_.params);
      return 1;
    }
    if (worker.attached < queries.size()) bind_results(worker, queries.size());
    const std::span results(worker.started.data(), queries.size());
    const std::span active(worker.active.data(), queries.size());
    for (std::size_t i = 0; i < queries.size(); ++i) {
      results[i]->start(queries[i], batch_.params.limit(queries[i].number));
      active[i] = queries[i].converter.is_equidistant() ? nullptr : results[i];
    }
    searcher.search(active, part);

    if (schedule_.parts > 1) partial_[block * schedule_.parts + part].resize(queries.size());
    worker.misguessed.clear();
    for (std::size_t i = 0; i < queries.size(); ++i) {
      if (queries[i].converter.is_equidistant()) [[unlikely]] {
        if (part == 0) push_all_rows(*results[i]);
        active[i] = results[i];
      }
      if (active[i] != nullptr && !results[i]->finish()) [[unlikely]] {
        reserve_values(worker.misguessed, queries.size())[i] = results[i];
      }
    }
    if (!worker.misguessed.empty()) search_without_guessing(worker, searcher, queries, part);
    std::size_t answered = 0;
    for (std::size_t i = 0; i < queries.size(); ++i) {
      answered += deliver(worker, queries[i].number, active[i], block * schedule_.parts + part, i);
    }
    if (cache != nullptr) cache->remember(queries[0], results[0]->neighbors(), batch_.params);
    return answered;
  }

  [[gnu::noinline]] void bind_results(Worker& worker, std::size_t count) const {
    const bool is_knn = batch_.params.kind == SearchParams::Kind::knn;
    auto& results = is_knn ? worker.knn_results : worker.radius_results;
    while (results.size() < count) {
      results.emplace_back(is_knn ? new KnnResultSet
                                  : static_cast<ResultSet*>(new RadiusResultSet));
    }
    reserve_values(worker.active, count);
    reserve_values(worker.started, count);
    worker.misguessed.reserve(count);
    for (; worker.attached < count; ++worker.attached) {
      worker.started[worker.attached] = results[worker.attached].get();
      results[worker.attached]->bind(batch_.params, index_, worker.workspace);
    }
    if (is_knn && batch_.count == 1) static_cast<KnnResultSet&>(*results[0]).reserve_all();
  }

  /// Answers a query that is equally far from every row, such as a zero vector under cosine.
  [[gnu::noinline]] void push_all_rows(ResultSet& result) const {
    push_ties(result, result.query().converter.min_distance(), {0, index_.size()},
              [](std::size_t row) { return static_cast<Id>(row); });
  }

  /// Repeats the queries whose result sets guessed their thresholds too low, together, since a scan
  /// may have to convert every row again. The second search makes no guess, so it cannot fail.
  [[gnu::noinline]] static void search_without_guessing(Worker& worker, Searcher& searcher,
                                                        std::span<PreparedQuery> queries,
                                                        std::size_t part) {
    for (std::size_t i = 0; i < queries.size(); ++i) {
      if (worker.misguessed[i] == nullptr) continue;
      queries[i].underestimate = infinity;
      std::exchange(worker.active[i], nullptr)->start(queries[i], worker.started[i]->limit());
    }
    searcher.search(worker.misguessed, part);
    for (std::size_t i = 0; i < queries.size(); ++i) {
      if (worker.misguessed[i] != nullptr) (worker.active[i] = worker.misguessed[i])->finish();
    }
  }

  /// `result` is null if the searcher gave up. Returns 1 if that completed the query, and else 0.
  std::size_t deliver(Worker& worker, std::size_t query, const ResultSet* result, std::size_t task,
                      std::size_t i) {
    if (schedule_.parts == 1 && result != nullptr) [[likely]] {
      batch_.writer.write({query, result->neighbors(), result->count()}, worker.chunk);
      return 1;
    }
    if (schedule_.parts == 1) {
      give_up(query);
    } else if (result == nullptr) {
      partial_[task][i].query = query;
    } else {
      const std::span neighbors = result->neighbors();
      partial_[task][i] = {query, {neighbors.begin(), neighbors.end()}, result->count(), true};
    }
    return 0;
  }

  void give_up(std::size_t query) {
    const std::scoped_lock lock(mutex_);
    unanswered_.push_back(query);
  }

  /// Joins each query's answers from the parts of the rows. There are few such queries, or else
  /// the threads would have split the queries instead.
  void merge_parts() {
    const std::size_t parts = schedule_.parts;
    const std::size_t k = batch_.params.k > 0 ? batch_.params.k : index_.size();
    batch_.job.for_each(schedule_.blocks, 1, [&](std::size_t block) {
      NeighborSorter sorter;
      ArenaChunk chunk;
      for (std::size_t i = 0; i < partial_[block * parts].size(); ++i) {
        PartialAnswer all = std::move(partial_[block * parts][i]);
        for (std::size_t part = 1; part < parts; ++part) {
          const PartialAnswer more = std::move(partial_[block * parts + part][i]);
          all.neighbors.insert(all.neighbors.end(), more.neighbors.begin(), more.neighbors.end());
          all.count += more.count;
          all.is_answered = all.is_answered && more.is_answered;
        }
        if (!all.is_answered) {
          give_up(all.query);
          continue;
        }
        sorter.top_k(all.neighbors, k, batch_.params.order, batch_.job);
        all.neighbors.resize(std::min(all.neighbors.size(), k));
        batch_.writer.write({all.query, all.neighbors, std::min(all.count, k)}, chunk);
        batch_.advance(1);
      }
    });
  }

  const IndexImpl& index_;
  Batch& batch_;
  Schedule schedule_;
  std::vector<std::vector<PartialAnswer>> partial_;  // for each block and part
  std::vector<std::size_t> unanswered_;
  std::mutex mutex_;
};

}  // namespace nearmost::detail
