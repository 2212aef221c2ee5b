// The share of a tree's build and search that runs outside parallel loops when the work is divided
// for 64 threads. That bounds the speed-up on such a machine, and needs no such machine.
//
// A timer's signal samples whether the calling thread is inside a loop. The program is linked with
// --wrap=GOMP_parallel, so it needs GCC.
#include <sys/time.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <thread>

#include <nearmost/kd_tree.hpp>

#include "timing.hpp"

namespace {

constexpr int sample_microseconds = 100;
constexpr double min_sampled_time = 2e9;

const std::thread::id caller = std::this_thread::get_id();
std::atomic<double> last_sample = 0;
std::atomic<double> serial_time = 0;

/// A sample stands for all the time since the last, because a signal waits for a system call to
/// end. Freeing memory is one such call, and is much of the serial work.
void take_sample(int /*signal*/) {
  if (std::this_thread::get_id() != caller) return;
  const double now = cpu_time();
  if (!nearmost::detail::in_parallel_loop) serial_time += now - last_sample;
  last_sample = now;
}

/// The share of the time of work() that passes outside parallel loops.
template <class Work>
double serial_fraction(const Work& work) {
  const itimerval on{{0, sample_microseconds}, {0, sample_microseconds}};
  const itimerval off{};
  const double start = cpu_time();
  last_sample = start;
  serial_time = 0;
  setitimer(ITIMER_REAL, &on, nullptr);
  while (last_sample - start < min_sampled_time) work();
  setitimer(ITIMER_REAL, &off, nullptr);
  return serial_time / (last_sample - start);
}

template <class Work>
void report(const char* name, Eigen::Index rows, const Work& work) {
  const double total = best_time([&] { work(1); });
  const auto divided = [&] { work(64); };
  const double serial = best_time(divided) * serial_fraction(divided);
  std::printf("| %s | %td | %.0f ms | %.2f%% |\n", name, rows, total / 1e6, 100 * serial / total);
}

}  // namespace

/// No helper starts, so the calling thread takes every task. Otherwise its waits for helpers, which
/// are long where 64 of them share a few cores, would count as serial work.
extern "C" void __wrap_GOMP_parallel(void (* /*body*/)(void*), void* /*data*/, unsigned /*team*/,
                                     unsigned /*flags*/) {}

int main() {
  using Table = Eigen::Matrix<double, Eigen::Dynamic, 3, Eigen::RowMajor>;
  std::signal(SIGALRM, take_sample);
  std::puts("| Phase | Rows | One thread | Serial share |\n|---|---|---|---|");
  for (const Eigen::Index rows : {1'000'000, 10'000'000}) {
    const Table points = Table::Random(rows, 3);
    const Table queries = Table::Random(500'000, 3);
    report("build", rows, [&](int threads) { nearmost::KdTree(points, {.threads = threads}); });
    const nearmost::KdTree tree(points);
    auto found = tree.query(queries, 10);
    report("500,000 queries", rows, [&](int threads) {
      tree.query(queries, 10, found.distances.data(), found.indices.data(), {.threads = threads});
    });
  }
}
