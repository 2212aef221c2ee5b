// Aligned memory, forks and the end of a thread, on Linux and macOS.
#pragma once

#include <cstdlib>
#include <memory>

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "nearmost/detail/platform/config.hpp"

namespace nearmost::detail {

inline double installed_memory() {
  return static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
}

/// Memory that starts on a cache line, or null.
inline std::shared_ptr<void> allocate_aligned(std::size_t bytes) {
  constexpr std::size_t huge_page = std::size_t{1} << 21U;
  void* memory = nullptr;
  if (posix_memalign(&memory, bytes >= huge_page ? huge_page : 64, bytes) != 0) return {};
#ifdef MADV_HUGEPAGE
  // Huge pages cause fewer faults while the memory is filled, and fewer TLB misses afterwards.
  if (bytes >= huge_page) madvise(memory, bytes, MADV_HUGEPAGE);
#endif
  return {memory, std::free};
}

/// Has the forking thread call `before` just before each fork, and `in_child` in the new process.
/// Either may be null. Returns whether that was arranged.
inline bool at_each_fork(void (*before)(), void (*in_child)()) {
  return pthread_atfork(before, nullptr, in_child) == 0;
}

inline const pid_t first_process = getpid();

/// Whether this process was forked from the one that loaded the library.
inline bool is_forked_child() { return getpid() != first_process; }

/// Deletes a thread-local object whose destructor joins other threads.
template <class T>
struct JoiningDelete : std::default_delete<T> {};

}  // namespace nearmost::detail
