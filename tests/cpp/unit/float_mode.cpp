// Searching in a process where another library has changed the floating-point mode.
#include <cfenv>
#include <cstdint>

#include <doctest/doctest.h>
#include <Eigen/Core>

#include "nearmost/nearmost.hpp"

namespace float_mode {

/// As loading a library built with -ffast-math does.
void flush_subnormals() {
#if defined(__aarch64__)
  asm volatile("msr fpcr, %0" : : "r"(std::uint64_t{1} << 24U));
#else
  _mm_setcsr(_mm_getcsr() | 0x8040U);
#endif
}

TEST_CASE_TEMPLATE("the caller's mode changes no answer", Type, nearmost::KdTree,
                   nearmost::BruteForce) {
  const Eigen::MatrixXd points = Eigen::MatrixXd::Random(20000, 2) * 1e-310;
  const auto search = [&] { return Type(points, {.threads = 2}).query(points.topRows(3), 4); };
  const auto expected = search();
  std::fenv_t usual;  // MinGW's FE_DFL_ENV would leave the vector unit as it is
  std::fegetenv(&usual);
  flush_subnormals();
  std::fesetround(FE_UPWARD);
  const auto found = search();
  const bool mode_is_kept = std::fegetround() == FE_UPWARD;
  std::fesetenv(&usual);
  CHECK(mode_is_kept);
  CHECK(found.distances == expected.distances);
  CHECK(found.indices == expected.indices);
}

}  // namespace float_mode
