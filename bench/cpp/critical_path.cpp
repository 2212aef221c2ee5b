// The critical path of a tree's build and search when the work is divided for 64 threads. It bounds
// the speed-up on such a machine, and needs no such machine.
//
// The calling thread runs and times every task. Each loop is then replayed on 64 imagined threads,
// which take its tasks in order. The program is linked with --wrap=GOMP_parallel, so it needs GCC.
#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdio>

#include "timing.hpp"

namespace {

constexpr int threads = 64;

/// Is told whenever the calling thread asks a loop for its next task.
struct Replay {
  std::array<double, threads> busy_until{};
  double task_start = 0;
  double saved = 0;  ///< by running each finished loop on all the threads
  int loops = 0;

  void next_task(std::size_t task, std::size_t count) {
    const double now = cpu_time();
    if (task > 0) {
      *std::ranges::min_element(busy_until) += now - task_start;
      saved += now - task_start;
    }
    task_start = now;
    if (task < count) return;
    saved -= std::ranges::max(busy_until);
    busy_until = {};
    ++loops;
  }
} replay;

}  // namespace

#define NEARMOST_ON_TASK replay.next_task
#include <nearmost/ball_tree.hpp>
#include <nearmost/kd_tree.hpp>

namespace {

template <class Work>
void report(const char* name, Eigen::Index rows, const Work& work) {
  const double serial = best_time([&] { work(1); });
  double path = serial;
  for (int run = 0; run < 3; ++run) {
    replay = {};
    const double start = cpu_time();
    work(threads);
    path = std::min(path, cpu_time() - start - replay.saved);
  }
  std::printf("| %s | %td | %.0f ms | %d | %.1f ms | %.0fx |\n", name, rows, serial / 1e6,
              replay.loops, path / 1e6, serial / path);
}

}  // namespace

/// No helper starts, so the calling thread takes every task.
extern "C" void __wrap_GOMP_parallel(void (* /*body*/)(void*), void* /*data*/, unsigned /*team*/,
                                     unsigned /*flags*/) {}

int main() {
  using Table = Eigen::Matrix<double, Eigen::Dynamic, 3, Eigen::RowMajor>;
  std::puts(
      "| Phase | Rows | One thread | Loops | Critical path | Bound |\n|---|---|---|---|---|---|");
  for (const Eigen::Index rows : {1'000'000, 10'000'000}) {
    const Table points = Table::Random(rows, 3);
    const Table queries = Table::Random(500'000, 3);
    report("KD-tree build", rows, [&](int count) { nearmost::KdTree(points, {.threads = count}); });
    report("ball tree build", rows,
           [&](int count) { nearmost::BallTree(points, {.threads = count}); });
    const nearmost::KdTree tree(points);
    auto found = tree.query(queries, 10);
    report("500,000 queries", rows, [&](int count) {
      tree.query(queries, 10, found.distances.data(), found.indices.data(), {.threads = count});
    });
  }
}
