// The memory that macOS gives this process.
#pragma once

#include <algorithm>

#include <libproc.h>

#include "nearmost/detail/platform/posix/process.hpp"

namespace nearmost::detail {

/// macOS keeps little memory free, and makes room by compressing other processes' pages and adding
/// swap files. So only this process's own footprint is counted against what is installed.
[[gnu::cold]] inline double available_memory() {
  rusage_info_v0 usage{};
  proc_pid_rusage(getpid(), RUSAGE_INFO_V0, reinterpret_cast<rusage_info_t*>(&usage));
  return std::max(installed_memory() - static_cast<double>(usage.ri_phys_footprint), 0.0);
}

}  // namespace nearmost::detail
