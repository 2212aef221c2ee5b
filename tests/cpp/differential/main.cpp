// Compares every index with a plain loop on generated cases.
//
//     differential FIRST_SEED CASES MAX_ROWS
//
// A failure prints the arguments that repeat it. 200 rows suit the edge cases; the filters and the
// threads need about 20000.
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <iostream>
#include <string>

#include "trial.hpp"

namespace {

std::string current_case;

void name_the_case(int signal) {
  std::fputs(current_case.c_str(), stderr);
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 4) {
    std::cerr << "usage: differential FIRST_SEED CASES MAX_ROWS\n";
    return 2;
  }
  const std::uint64_t first = std::stoull(arguments[1]);
  const std::uint64_t cases = std::stoull(arguments[2]);
  const std::size_t max_rows = std::stoull(arguments[3]);
  for (const int signal : {SIGSEGV, SIGABRT, SIGFPE, SIGTERM}) std::signal(signal, name_the_case);

  differential::Totals totals;
  std::size_t failures = 0;
  std::uint64_t seed = first;
  for (; seed < first + cases && failures < 20; ++seed) {
    current_case = differential::text("FAILED: differential ", seed, " 1 ", max_rows, "\n");
    const std::string fault = differential::Trial(seed, max_rows, totals).run();
    if (fault.empty()) continue;
    std::cerr << current_case << "  " << fault << '\n';
    ++failures;
  }
  std::cout << nearmost::simd::level << ": " << seed - first << " cases, " << totals.refused
            << " refused, " << totals.searches << " searches, " << failures << " failures, "
            << std::popcount(totals.stats.plans) << " of 15 plans, digest " << std::hex
            << totals.digest << '\n';
  return failures == 0 ? 0 : 1;
}
