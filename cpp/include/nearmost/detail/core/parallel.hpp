// The parallel loop, with its thread count, progress reports, cancellation and exceptions.
#pragma once

#include <system_error>

#include "nearmost/detail/core/thread_scratch.hpp"
#include "nearmost/detail/core/thread_team.hpp"
#include "nearmost/detail/platform/float_mode.hpp"
#include "nearmost/detail/platform/resources.hpp"

namespace nearmost::detail {

/// The processors that affinity, the cgroup quota and OMP_NUM_THREADS leave this process.
inline int usable_processors() {
  static const double quota = cpu_quota();
  return static_cast<int>(std::clamp<double>(quota, 1, openmp_threads()));
}

/// Whether this thread is running a loop's tasks. A loop inside a loop, as when a metric searches
/// another index, stays on one thread.
inline thread_local bool in_parallel_loop = false;

/// One build or search. It runs parallel loops one after another, and stops all their tasks when
/// one throws.
///
/// The calling thread always works, and helpers join it when they can. Which thread runs a task
/// changes no answer, so the clock may decide how many are asked.
class Job {
 public:
  using Progress = std::function<void(std::size_t done, std::size_t total)>;

  /// `threads` is 0 for the default. `progress` must outlive the job.
  explicit Job(int threads = 0, const Progress* progress = nullptr, std::size_t total = 0)
      : adapts_(threads == 0),
        threads_(static_cast<std::size_t>(threads)),
        progress_(progress != nullptr && *progress ? progress : nullptr),
        total_(total) {
    if (threads < 0) throw std::invalid_argument("threads must be positive, or 0 for the default");
  }

  /// The most threads that a loop uses. Small jobs never ask, which saves them a system call.
  std::size_t threads() {
    if (in_parallel_loop || !openmp_allows_threads()) return 1;
    if (threads_ == 0) threads_ = static_cast<std::size_t>(usable_processors());
    return std::min(threads_, max_threads);
  }

  void use_one_thread() { threads_ = 1; }

  /// The threads that are worth using for this much work.
  std::size_t threads_for(double nanoseconds) {
    const double shares = nanoseconds / cost::min_work_per_thread;
    if (shares < 2 || nanoseconds < min_parallel_work()) return 1;
    return static_cast<std::size_t>(std::min(shares, static_cast<double>(threads())));
  }

  void advance(std::size_t queries) { done_.fetch_add(queries, std::memory_order_relaxed); }
  std::size_t done() const { return done_.load(std::memory_order_relaxed); }
  void reset_progress() { done_ = credited_ = 0; }
  /// Counts work that brings this many queries nearer to their answers, though it completes none.
  /// Progress is reported as the larger of the two counts.
  void credit(std::size_t queries) { credited_.fetch_add(queries, std::memory_order_relaxed); }

  /// Throws if the job was cancelled. Long tasks call it at least every few milliseconds. On the
  /// calling thread it also reports progress, and calls for help if a loop outlasts its estimate.
  void checkpoint() {
    if (failed_.load(std::memory_order_relaxed)) throw Cancelled{};
    if (std::this_thread::get_id() != caller_ || (progress_ == nullptr && loop_ == nullptr)) return;
    const auto now = Clock::now();
    if (loop_ != nullptr && now > loop_->next_review) review(*loop_, now);
    if (progress_ == nullptr) return;
    if (next_report_ == Clock::time_point{}) next_report_ = now + report_period;
    if (now < next_report_) return;
    (*progress_)(std::max(done(), credited_.load(std::memory_order_relaxed)), total_);
    next_report_ = Clock::now() + report_period;
  }

  /// Hands out each task number of a loop once.
  class Tasks {
   public:
    Tasks(Job& job, std::size_t count) : job_(job), count_(count) {}

    bool take(std::size_t& task) {
      task = next_.fetch_add(1, std::memory_order_relaxed);
#ifdef NEARMOST_ON_TASK
      NEARMOST_ON_TASK(task, count_);  // lets a benchmark time each task
#endif
      if (task >= count_) return false;
      if (task > 0) job_.checkpoint();
      return true;
    }

   private:
    Job& job_;
    std::size_t count_;
    std::atomic<std::size_t> next_{0};
  };

  /// Calls worker(Tasks&) once on each thread that takes part in a loop of `count` tasks. `team`
  /// threads are asked at once, and more if the loop turns out to be long.
  [[gnu::noinline]] void share(std::size_t count, std::size_t team, FunctionRef<Tasks&> worker) {
    Tasks tasks(*this, count);
    if (count <= 1 || threads_ == 1 || in_parallel_loop) return worker(tasks);
    const auto work = [&] {
      const StandardFloatMode mode;
      const bool was_inside = std::exchange(in_parallel_loop, true);
      record_first_error([&] { worker(tasks); });
      in_parallel_loop = was_inside;
    };
    Loop loop{work, count};
    ask_for(loop, team);
    loop_ = &loop;
    work();
    loop_ = nullptr;
    if (loop.asked > 1) wait_for_helpers(loop);
    if (failed_.exchange(false)) std::rethrow_exception(std::exchange(error_, nullptr));
  }

  /// Calls body(task) for each task in [0, count).
  void for_each(std::size_t count, std::size_t team, FunctionRef<std::size_t> body) {
    share(count, team, [&](Tasks& tasks) {
      for (std::size_t task = 0; tasks.take(task);) body(task);
    });
  }

  /// Calls body(Range) on pieces of [0, count), given the estimated cost of one item.
  [[gnu::noinline]] void for_ranges(std::size_t count, double nanoseconds_each,
                                    FunctionRef<Range> body) {
    const double total = static_cast<double>(count) * nanoseconds_each;
    const std::size_t team = threads_for(total);
    const std::size_t pieces = std::min(count, round_up(cost::tasks_for(total), team));
    for_each(pieces, team, [&](std::size_t piece) { body(Range{0, count}.part(piece, pieces)); });
  }

 private:
  /// GCC's OpenMP ends the process when it cannot start a thread.
  static constexpr std::size_t max_threads = 1024;
  static constexpr std::chrono::milliseconds report_period{20};

  struct Cancelled : std::exception {};

  /// Each calling thread keeps its team between loops, and stops it when it ends or forks.
  using Helpers = std::unique_ptr<ThreadTeam, JoiningDelete<ThreadTeam>>;
  using Team = ThreadScratch<Helpers>;

  struct Loop {
    FunctionRef<> work;
    std::size_t tasks;
    std::size_t asked = 1;  ///< threads, the caller included
    Clock::time_point start = Clock::now();
    Clock::time_point next_review = start + cost::duration(2 * cost::min_work_per_thread);
    Team team = {};
  };

  /// Until this time the machine counts as busy, and by default only long loops use threads.
  // NOLINTNEXTLINE(bugprone-throwing-static-initialization): it is constinit.
  static constinit inline std::atomic<Clock::time_point> busy_until_{};

  double min_parallel_work() const {
    return adapts_ && Clock::now() < busy_until_.load() ? cost::min_parallel_work_when_busy : 0;
  }

  /// Asks for as many threads as the time that the loop has taken so far would have paid for.
  void review(Loop& loop, Clock::time_point now) {
    const std::chrono::duration<double, std::nano> elapsed = now - loop.start;
    loop.next_review = now + (now - loop.start);
    const bool was_inside = std::exchange(in_parallel_loop, false);
    ask_for(loop, threads_for(elapsed.count() * static_cast<double>(loop.asked)));
    in_parallel_loop = was_inside;
  }

  [[gnu::noinline]] void ask_for(Loop& loop, std::size_t team) {
    team = std::min(team, loop.tasks);
    if (team <= loop.asked) return;
    [[maybe_unused]] static const bool stops_at_fork =
        at_each_fork([] { Team()->reset(); }, nullptr);
    Helpers& helpers = *loop.team;
    const std::size_t size = std::min(threads(), std::bit_ceil(loop.tasks)) - 1;
    try {
      if (loop.asked == 1 && (!helpers || helpers->size() < size)) {
        helpers.reset(new ThreadTeam(size));
      }
    } catch (const std::system_error&) {
      return;  // the caller can do all the work itself
    }
    helpers->offer(team - std::exchange(loop.asked, team), loop.work);
  }

  /// A helper that is descheduled in mid-task holds the caller up for a whole time slice. If the
  /// wait is that long, and longer than the caller's own share took, the machine counts as busy for
  /// many times as long, so that such waits stay a small part of the total.
  void wait_for_helpers(Loop& loop) {
    const auto idle_since = Clock::now();
    while (!(*loop.team)->withdraw(report_period)) record_first_error([&] { checkpoint(); });
    const auto now = Clock::now();
    const auto waited = now - idle_since;
    if (waited < std::max<Clock::duration>(cost::min_stall, idle_since - loop.start)) return;
    busy_until_ = now + std::min<Clock::duration>(cost::pause_per_stall * waited, cost::max_pause);
  }

  template <class Work>
  void record_first_error(const Work& work) noexcept {
    try {
      work();
    } catch (...) {
      if (!failed_.exchange(true)) error_ = std::current_exception();
    }
  }

  [[maybe_unused]] StandardFloatMode mode_;
  bool adapts_;
  std::size_t threads_;
  const Progress* progress_;
  std::size_t total_;
  std::thread::id caller_ = std::this_thread::get_id();
  Loop* loop_ = nullptr;  // the loop that the calling thread is working in, if any
  Clock::time_point next_report_;
  std::exception_ptr error_;
  std::atomic<bool> failed_{false};
  alignas(64) std::atomic<std::size_t> done_{0};
  std::atomic<std::size_t> credited_{0};
};

/// Calls Job::checkpoint() for one thread about once a millisecond, however long a row is.
class Pacer {
 public:
  explicit Pacer(Job& job) : job_(job) {}

  /// Counts a step that handled this many values. Any step may miss the cache.
  void add(std::size_t values) {
    values_ += values + 64;
    if (values_ < 1U << 20U) return;
    values_ = 0;
    job_.checkpoint();
  }

 private:
  Job& job_;
  std::size_t values_ = 0;
};

}  // namespace nearmost::detail
