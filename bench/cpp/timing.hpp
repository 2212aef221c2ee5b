// Timing by CPU time, which leaves out what other processes take.
#pragma once

#include <ctime>

/// The calling thread's, in nanoseconds. A signal handler may call this.
inline double cpu_time() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return 1e9 * static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec);
}

/// The least nanoseconds that work() takes in three runs.
template <class Work>
double best_time(const Work& work) {
  double best = 0;
  for (int run = 0; run < 3; ++run) {
    const double start = cpu_time();
    work();
    const double time = cpu_time() - start;
    if (run == 0 || time < best) best = time;
  }
  return best;
}
