// A slice of the differential test. Every build must print the same digests.
#include <cstddef>
#include <cstdint>
#include <iostream>
#include <string>

#include <doctest/doctest.h>

#include "../differential/trial.hpp"

namespace {

void run_trials(std::uint64_t cases, std::size_t max_rows) {
  differential::Totals totals;
  for (std::uint64_t seed = 0; seed < cases; ++seed) {
    const std::string fault = differential::Trial(seed, max_rows, totals).run();
    REQUIRE_MESSAGE(fault.empty(), "differential ", seed, " 1 ", max_rows, ": ", fault);
  }
  CHECK(totals.searches > 5 * cases);
  std::cout << "digest of " << cases << " cases: " << totals.digest << '\n';
}

}  // namespace

TEST_CASE("small generated cases equal the plain loop") { run_trials(1000, 200); }
TEST_CASE("large generated cases equal the plain loop") { run_trials(30, 5000); }
