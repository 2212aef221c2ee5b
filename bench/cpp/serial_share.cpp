// The share of a tree's build and search that runs outside parallel regions when the work is
// divided for 64 threads. That bounds the speed-up on such a machine, and needs no such machine.
// Linked with --wrap=GOMP_parallel, so it needs GCC.
#include <algorithm>
#include <cstdio>
#include <ctime>

#include <nearmost/kd_tree.hpp>

namespace {

double thread_seconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

double parallel_seconds = 0;
int regions = 0;

/// The least time that the calling thread spends outside parallel regions, over a few runs.
template <class Work>
double serial_seconds(const Work& work, int threads) {
  double best = 1e9;
  for (int run = 0; run < 5; ++run) {
    parallel_seconds = 0;
    regions = 0;
    const double start = thread_seconds();
    work(threads);
    best = std::min(best, thread_seconds() - start - parallel_seconds);
  }
  return best;
}

template <class Work>
void report(const char* name, Eigen::Index rows, const Work& work) {
  const double total = serial_seconds(work, 1);
  const double serial = serial_seconds(work, 64);
  std::printf("| %s | %td | %.0f ms | %.2f%% | %d |\n", name, rows, 1e3 * total,
              100 * serial / total, regions);
}

}  // namespace

extern "C" void __real_GOMP_parallel(void (*body)(void*), void* data, unsigned team,
                                     unsigned flags);

extern "C" void __wrap_GOMP_parallel(void (*body)(void*), void* data, unsigned team,
                                     unsigned flags) {
  const double start = thread_seconds();
  __real_GOMP_parallel(body, data, team, flags);
  parallel_seconds += thread_seconds() - start;
  ++regions;
}

int main() {
  using Table = Eigen::Matrix<double, Eigen::Dynamic, 3, Eigen::RowMajor>;
  std::puts("| Phase | Rows | One thread | Serial share | Regions |\n|---|---|---|---|---|");
  for (const Eigen::Index rows : {1'000'000, 10'000'000}) {
    const Table points = Table::Random(rows, 3);
    const Table queries = Table::Random(500'000, 3);
    report("build", rows, [&](int threads) { nearmost::KdTree(points, {.threads = threads}); });
    const nearmost::KdTree tree(points);
    auto [distances, indices] = tree.query(queries, 10);
    report("500,000 queries", rows, [&](int threads) {
      tree.query(queries, 10, distances.data(), indices.data(), {.threads = threads});
    });
  }
}
