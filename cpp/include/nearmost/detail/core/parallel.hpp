// The only OpenMP: thread counts, chunks of work, cancellation, progress and exceptions.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <exception>
#include <functional>
#include <stdexcept>
#include <thread>

#ifdef _OPENMP
#include <omp.h>
#include <pthread.h>
#endif

#include "nearmost/detail/core/basics.hpp"
#include "nearmost/detail/platform/float_mode.hpp"
#include "nearmost/detail/platform/resources.hpp"

namespace nearmost {

/// Told how many queries are done, on the calling thread, about 50 times a second during long
/// work. Throwing from it cancels the work; the exception reaches the caller.
using Progress = std::function<void(std::size_t done, std::size_t total)>;

/// The processors that this process may use: affinity, cgroup quota and OMP_NUM_THREADS.
inline int default_threads() {
#ifdef _OPENMP
  static const double quota = detail::cpu_quota();
  const double allowed = std::min(omp_get_max_threads(), omp_get_num_procs());
  return static_cast<int>(std::clamp(quota, 1.0, allowed));
#else
  return 1;
#endif
}

namespace detail {

/// A borrowed function of one argument. Unlike a template parameter, it has the function compiled
/// once and its caller once in all.
template <class Argument>
class Callback {
 public:
  template <class Function>
  Callback(const Function& function)
      : function_(&function), call_([](const void* held, Argument argument) {
          (*static_cast<const Function*>(held))(argument);
        }) {}

  void operator()(Argument argument) const { call_(function_, argument); }

 private:
  const void* function_;
  void (*call_)(const void*, Argument);
};

/// One build or search: runs its tasks, and stops them all when one throws.
class Job {
 public:
  /// `threads` is 0 for the default. `progress` must outlive the job.
  explicit Job(int threads = 0, const Progress* progress = nullptr, std::size_t total = 0)
      : threads_(static_cast<std::size_t>(threads)),
        progress_(progress != nullptr && *progress ? progress : nullptr),
        total_(total) {
    if (threads < 0) throw std::invalid_argument("threads must be positive, or 0 for the default");
  }

  /// Looks the default up on first use, which small jobs never reach.
  std::size_t threads() {
#ifdef _OPENMP
    // libgomp ends the process when it cannot start a thread.
    constexpr std::size_t most = 1024;
    if (threads_ == 0) threads_ = static_cast<std::size_t>(default_threads());
    return std::min(threads_, most);
#else
    return 1;
#endif
  }

  /// The threads worth waking for about `nanoseconds` of work.
  std::size_t threads_for(double nanoseconds) {
    const double worthwhile = nanoseconds / 20e3;
    if (worthwhile < 2) return 1;
    return static_cast<std::size_t>(std::min(worthwhile, static_cast<double>(threads())));
  }

  void advance(std::size_t queries) { done_.fetch_add(queries, std::memory_order_relaxed); }
  std::size_t done() const { return done_.load(std::memory_order_relaxed); }

  /// Forgets the progress and the error of an attempt that was given up.
  void restart() {
    done_ = 0;
    failed_ = false;
    error_ = nullptr;
  }

  /// Throws if the job was cancelled. Long tasks call it every few milliseconds.
  void checkpoint() {
    if (failed_.load(std::memory_order_relaxed)) throw Cancelled{};
    if (progress_ == nullptr || std::this_thread::get_id() != caller_) return;
    const auto now = Clock::now();
    if (next_report_ == Clock::time_point{}) next_report_ = now + report_period;
    if (now < next_report_) return;
    (*progress_)(done(), total_);
    next_report_ = Clock::now() + report_period;
  }

  /// Hands out task numbers.
  class Tasks {
   public:
    Tasks(Job& job, std::size_t count) : job_(job), count_(count) {}

    bool take(std::size_t& task) {
      task = next_.fetch_add(1, std::memory_order_relaxed);
      if (task >= count_) return false;
      if (task > 0) job_.checkpoint();
      return true;
    }

   private:
    Job& job_;
    std::size_t count_;
    std::atomic<std::size_t> next_{0};
  };

  /// Calls worker(Tasks&) once on each of up to `team` threads, which share `count` tasks.
  /// One thread opens no OpenMP region.
  [[gnu::noinline]] void share(std::size_t count, std::size_t team, Callback<Tasks&> worker) {
    Tasks tasks(*this, count);
    if (std::min(count, team) <= 1) return worker(tasks);
    run_team(std::min(count, team), worker, tasks);
  }

  /// Calls body(task) for each task in [0, count).
  void for_each(std::size_t count, std::size_t team, Callback<std::size_t> body) {
    share(count, team, [&](Tasks& tasks) {
      for (std::size_t task = 0; tasks.take(task);) body(task);
    });
  }

  /// Calls body(Range) on pieces of [0, count), given the rough cost of one item.
  [[gnu::noinline]] void for_ranges(std::size_t count, double nanoseconds_each,
                                    Callback<Range> body) {
    const double total = static_cast<double>(count) * nanoseconds_each;
    const std::size_t team = threads_for(total);
    const std::size_t pieces =
        std::min(count, round_up(1 + static_cast<std::size_t>(total / 200e3), team));
    for_each(pieces, team, [&](std::size_t piece) { body(Range{0, count}.part(piece, pieces)); });
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds report_period{20};
  struct Cancelled : std::exception {};

  template <class Work>
  void keeping_first_error(const Work& work) noexcept {
    try {
      work();
    } catch (...) {
      if (!failed_.exchange(true)) error_ = std::current_exception();
    }
  }

  void run_team([[maybe_unused]] std::size_t team, Callback<Tasks&> worker, Tasks& tasks) {
#ifdef _OPENMP
    // A forked child has none of the pool's threads, and libgomp would wait for them forever.
    [[maybe_unused]] static const int fork_handler =
        pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);
    std::atomic<int> finished{0};
#pragma omp parallel num_threads(static_cast<int>(team))
    {
      const StandardFloatMode mode;
      keeping_first_error([&] { worker(tasks); });
      ++finished;
      if (omp_get_thread_num() == 0 && progress_ != nullptr) {
        keeping_first_error([&] { report_until(finished, omp_get_num_threads()); });
      }
    }
    if (error_) std::rethrow_exception(error_);
#else
    worker(tasks);
#endif
  }

  /// The caller cannot hear a cancellation inside OpenMP's barrier, so it waits here instead.
  void report_until(const std::atomic<int>& finished, int team) {
    const auto spin_until = Clock::now() + std::chrono::milliseconds(2);
    while (finished.load() < team) {
      checkpoint();
      if (Clock::now() > spin_until) std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
  }

  [[maybe_unused]] StandardFloatMode mode_;
  [[maybe_unused]] std::size_t threads_;  // without OpenMP
  const Progress* progress_;
  std::size_t total_;
  std::thread::id caller_ = std::this_thread::get_id();
  Clock::time_point next_report_;
  std::exception_ptr error_;
  std::atomic<bool> failed_{false};
  alignas(64) std::atomic<std::size_t> done_{0};
};

/// While it lives, libraries that open their own OpenMP regions on this thread (Eigen, some BLAS
/// builds) use one thread. Read Job::threads() first.
class SerialLibraries {
 public:
#ifdef _OPENMP
  SerialLibraries() { omp_set_num_threads(1); }
  ~SerialLibraries() { omp_set_num_threads(before_); }
#else
  SerialLibraries() {}  // NOLINT(modernize-use-equals-default): keeps it from reading as unused
  ~SerialLibraries() = default;
#endif
  SerialLibraries(const SerialLibraries&) = delete;
  SerialLibraries& operator=(const SerialLibraries&) = delete;

#ifdef _OPENMP
 private:
  int before_ = omp_get_max_threads();
#endif
};

}  // namespace detail
}  // namespace nearmost
