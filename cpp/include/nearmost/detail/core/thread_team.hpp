// The OpenMP threads that help one calling thread. This is the only file that uses OpenMP.
#pragma once

#ifdef _OPENMP
#include <omp.h>
#endif

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "nearmost/detail/core/cost_model.hpp"

namespace nearmost::detail {

using Clock = std::chrono::steady_clock;

/// A borrowed function. Unlike a template parameter, it lets its caller be compiled only once.
template <class... Arguments>
class FunctionRef {
 public:
  template <class Function>
  FunctionRef(const Function& function)
      : function_(&function), call_([](const void* held, Arguments... arguments) {
          (*static_cast<const Function*>(held))(arguments...);
        }) {}

  void operator()(Arguments... arguments) const { call_(function_, arguments...); }

 private:
  const void* function_;
  void (*call_)(const void*, Arguments...);
};

#ifdef _OPENMP
inline int openmp_threads() { return std::min(omp_get_max_threads(), omp_get_num_procs()); }

/// False inside a program's own parallel region, unless it has enabled nesting.
inline bool openmp_allows_threads() { return omp_get_active_level() < omp_get_max_active_levels(); }

/// Calls work() on `count` threads. If OMP_PROC_BIND is set, thread 0 shares a processor with the
/// thread that created it, so it stays idle and one more is started.
inline void run_openmp_region(std::size_t count, FunctionRef<> work) {
  const int idle = omp_get_proc_bind() == omp_proc_bind_false ? 0 : 1;
#pragma omp parallel num_threads(static_cast<int>(count) + idle)
  if (omp_get_thread_num() >= idle) work();
}

/// Sets the size of the regions that this thread opens, and returns the previous size.
inline int exchange_openmp_threads(int count) {
  const int before = omp_get_max_threads();
  omp_set_num_threads(count);
  return before;
}
#else
inline int openmp_threads() { return 1; }
inline bool openmp_allows_threads() { return false; }
inline void run_openmp_region(std::size_t /*count*/, FunctionRef<> /*work*/) {}
inline int exchange_openmp_threads(int count) { return count; }
#endif

/// While it lives, libraries that open OpenMP regions on this thread (Eigen, some BLAS builds) use
/// one thread. The setting belongs to this thread alone.
class SerialLibraries {
 public:
  SerialLibraries() = default;
  SerialLibraries(const SerialLibraries&) = delete;
  SerialLibraries& operator=(const SerialLibraries&) = delete;
  ~SerialLibraries() { exchange_openmp_threads(before_); }

 private:
  int before_ = exchange_openmp_threads(1);
};

/// One long-lived parallel region whose threads join in the work that their owner offers.
///
/// The region is opened by a thread of its own, not by the owner, for two reasons. The owner never
/// meets an OpenMP barrier, so on a busy machine it does not wait for threads that have yet to be
/// scheduled. And GCC's OpenMP keeps a pool for each thread that opens regions: in a forked child
/// the forking thread's pool is dead, whichever library made it, and using it would hang.
///
/// Invariant: a helper reads `work_` only after it has raised `working_` and then taken one of the
/// `openings_`. So once the owner has set those to 0 and seen `working_` at 0, no helper uses it.
class ThreadTeam {
 public:
  /// Throws std::system_error if no thread can be started.
  explicit ThreadTeam(std::size_t size)
      : size_(size), host_([this] { run_openmp_region(size_, [this] { help(); }); }) {}

  ThreadTeam(const ThreadTeam&) = delete;
  ThreadTeam& operator=(const ThreadTeam&) = delete;

  ~ThreadTeam() {
    openings_ = disbanded;
    wake(offered_, size_);
    host_.join();
  }

  std::size_t size() const { return size_; }

  /// Lets up to `helpers` more threads call work(), which must not throw and must return only when
  /// nothing is left to do. Every offer until withdraw() succeeds must be of the same work.
  void offer(std::size_t helpers, const FunctionRef<>& work) {
    work_ = &work;
    openings_ += static_cast<int>(helpers);
    wake(offered_, 1);
  }

  /// Lets no more helpers start. Returns whether those that started were done within the timeout.
  bool withdraw(Clock::duration timeout) {
    openings_ = 0;
    const auto done = [this] { return working_ == 0; };
    if (spin_until(done)) return true;
    std::unique_lock lock(mutex_);
    return finished_.wait_for(lock, timeout, done);
  }

 private:
  static constexpr int disbanded = -1;

  /// Waits briefly without sleeping, since waking a thread takes tens of microseconds. Yielding
  /// leaves the processor to any other thread that wants it.
  template <class Condition>
  static bool spin_until(const Condition& condition) {
    for (const auto end = Clock::now() + cost::spin_time; !condition(); std::this_thread::yield()) {
      if (Clock::now() > end) return false;
    }
    return true;
  }

  void wake(std::condition_variable& sleepers, std::size_t count) {
    // Taking the lock keeps a thread from falling asleep between its test and this notification.
    std::unique_lock{mutex_}.unlock();
    while (count-- > 0) sleepers.notify_one();
  }

  void help() {
    const auto has_news = [this] { return openings_ != 0; };
    for (;;) {
      if (!spin_until(has_news)) {
        std::unique_lock lock(mutex_);
        offered_.wait(lock, has_news);
      }
      int openings = openings_;
      if (openings == disbanded) return;
      ++working_;
      if (openings > 0 && openings_.compare_exchange_strong(openings, openings - 1)) {
        if (openings > 1) wake(offered_, 2);  // helpers wake each other, as a binary tree
        (*work_.load())();
        openings_ = 0;
      }
      if (--working_ == 0) wake(finished_, 1);
    }
  }

  std::size_t size_;
  std::atomic<const FunctionRef<>*> work_{nullptr};
  std::atomic<int> openings_{0};  // how many more helpers may start, or `disbanded`
  std::atomic<int> working_{0};
  std::mutex mutex_;
  std::condition_variable offered_;
  std::condition_variable finished_;
  std::thread host_;
};

}  // namespace nearmost::detail
