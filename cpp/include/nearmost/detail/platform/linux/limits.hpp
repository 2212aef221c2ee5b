// The processors and memory that Linux gives this process.
#pragma once

#include <algorithm>
#include <cmath>
#include <fstream>
#include <string>
#include <vector>

#include <sys/resource.h>

#include "nearmost/detail/platform/posix/process.hpp"

namespace nearmost::detail {

/// The number that follows `label` in a text file, or its first number if `label` is empty.
/// `otherwise` if there is none, as when a cgroup limit reads "max".
[[gnu::cold]] inline double number_in(const std::string& path, const std::string& label,
                                      double otherwise) {
  std::ifstream file(path);
  for (std::string word; !label.empty() && file >> word && word != label;) {
  }
  double value = 0;
  return file >> value && value >= 0 ? value : otherwise;
}

/// The folders of this process's control group and its ancestors, each of which may set a limit.
/// `root` stands in for / in tests.
[[gnu::cold]] inline std::vector<std::string> cgroup_folders(const std::string& controller,
                                                             const std::string& root) {
  std::vector<std::string> folders;
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const std::size_t first = line.find(':') + 1;
    const std::size_t second = line.find(':', first);
    const std::string controllers = line.substr(first, second - first);
    const bool listed = ("," + controllers + ",").find("," + controller + ",") != std::string::npos;
    if (!controllers.empty() && !listed) continue;
    const std::string mount = root + "/sys/fs/cgroup/" + (listed ? controller : "");
    for (std::string path = line.substr(second + 1) + "/"; path.find('/') != std::string::npos;) {
      path.erase(path.rfind('/'));
      folders.push_back(mount + path + "/");
    }
  }
  return folders;
}

/// The processors that the cgroup quota pays for, rounded up; infinite if there is no quota.
[[gnu::cold]] inline double cpu_quota(const std::string& root = "") {
  double cpus = HUGE_VAL;
  for (const std::string& folder : cgroup_folders("cpu", root)) {
    double quota = 0;
    double period = 0;
    if (!(std::ifstream(folder + "cpu.max") >> quota >> period)) {
      quota = number_in(folder + "cpu.cfs_quota_us", "", HUGE_VAL);
      period = number_in(folder + "cpu.cfs_period_us", "", 1);
    }
    cpus = std::min(cpus, std::ceil(quota / period));
  }
  return cpus;
}

/// Bytes that this process can still fill without failing or being killed.
[[gnu::cold]] inline double available_memory(const std::string& root = "") {
  double bytes =
      1024 * (number_in(root + "/proc/meminfo", "MemAvailable:", installed_memory() / 1024) +
              number_in(root + "/proc/meminfo", "SwapFree:", 0));
  for (const std::string& folder : cgroup_folders("memory", root)) {
    // The page cache is left out, because the kernel reclaims it when memory is short.
    const auto used = [&](const char* label) {
      return number_in(folder + "memory.stat", label, 0);
    };
    const double v2 = number_in(folder + "memory.max", "", HUGE_VAL) - used("anon") - used("shmem");
    const double v1 = number_in(folder + "memory.limit_in_bytes", "", HUGE_VAL) -
                      used("total_rss") - used("total_shmem");
    bytes = std::min({bytes, v2, v1});
  }
  rlimit cap{};
  if (getrlimit(RLIMIT_AS, &cap) == 0 && cap.rlim_cur != RLIM_INFINITY) {
    const double mapped = 1024 * number_in(root + "/proc/self/status", "VmSize:", 0);
    bytes = std::min(bytes, static_cast<double>(cap.rlim_cur) - mapped);
  }
  return std::max(bytes, 0.0);
}

/// Whether the system may refuse to map memory, even memory that would never be filled.
inline bool mappings_are_limited() {
  static const bool is_strict = number_in("/proc/sys/vm/overcommit_memory", "", 0) == 2;
  const auto is_finite = [](auto resource) {
    rlimit limit{};
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
  };
  return is_strict || is_finite(RLIMIT_AS) || is_finite(RLIMIT_DATA);
}

}  // namespace nearmost::detail
