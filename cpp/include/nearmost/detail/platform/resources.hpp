// What the operating system gives this process: processors, memory and notice of forks.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <memory>
#include <new>
#include <stdexcept>
#include <string>
#include <vector>

#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "nearmost/detail/platform/config.hpp"

namespace nearmost {

/// A result or an index that cannot fit. what() gives its size and what to do instead.
class OutOfMemory : public std::bad_alloc {
 public:
  explicit OutOfMemory(const std::string& message) : message_(message) {}
  const char* what() const noexcept override { return message_.what(); }

 private:
  std::runtime_error message_;  // copies without throwing
};

namespace detail {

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
  const auto installed =
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  double bytes = 1024 * (number_in(root + "/proc/meminfo", "MemAvailable:", installed / 1024) +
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

[[gnu::cold]] inline std::string size_text(double bytes) {
  const bool large = bytes >= 0x1p30;
  const auto tenths = static_cast<unsigned long long>(bytes * (large ? 10 / 0x1p30 : 10 / 0x1p20));
  return std::to_string(tenths / 10) + "." + std::to_string(tenths % 10) +
         (large ? " GiB" : " MiB");
}

/// Asking the system costs about 100 microseconds, so smaller requests go unchecked.
inline constexpr double unchecked_bytes = 0x1p26;

/// Throws OutOfMemory unless `bytes` more can be filled.
inline void require_memory(double bytes, const char* what, const char* way_out) {
  if (bytes < unchecked_bytes) return;
  const double available = available_memory();
  if (bytes <= available) return;
  throw OutOfMemory(std::string(what) + " needs " + size_text(bytes) + " of memory, but " +
                    size_text(available) + " is available; " + way_out);
}

/// Uninitialised memory that is aligned to a cache line.
[[gnu::noinline]] inline std::shared_ptr<void> allocate(std::size_t bytes) {
  constexpr std::size_t huge_page = std::size_t{1} << 21U;
  constexpr const char* way_out = "use fewer rows or queries at a time";
  const auto size = static_cast<double>(bytes);
  require_memory(size, "an array", way_out);
  void* memory = nullptr;
  if (posix_memalign(&memory, bytes >= huge_page ? huge_page : 64, bytes) != 0) {
    throw OutOfMemory("could not allocate " + size_text(size) + "; " + way_out);
  }
#ifdef MADV_HUGEPAGE
  // Huge pages cause fewer faults while the memory is filled, and fewer TLB misses afterwards.
  if (bytes >= huge_page) madvise(memory, bytes, MADV_HUGEPAGE);
#endif
  return {memory, std::free};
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

/// Has the forking thread call `handler` just before each fork. Returns whether that was arranged.
inline bool before_each_fork(void (*handler)()) {
  return pthread_atfork(handler, nullptr, nullptr) == 0;
}

inline const pid_t first_process = getpid();

/// Whether this process was forked from the one that loaded the library.
inline bool is_forked_child() { return getpid() != first_process; }

}  // namespace detail
}  // namespace nearmost
