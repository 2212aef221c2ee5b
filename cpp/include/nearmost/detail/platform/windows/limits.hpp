// The memory that Windows gives this process.
#pragma once

#include <cmath>

#include "nearmost/detail/platform/windows/api.hpp"

namespace nearmost::detail {

/// What this process can still commit, in memory and in the page file.
[[gnu::cold]] inline double available_memory() {
  MEMORYSTATUSEX status{};
  status.dwLength = sizeof status;
  return GlobalMemoryStatusEx(&status) ? static_cast<double>(status.ullAvailPageFile) : HUGE_VAL;
}

}  // namespace nearmost::detail
