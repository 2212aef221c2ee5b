// What the operating system gives this process: processors, memory and notice of forks.
#pragma once

#include <cmath>
#include <memory>
#include <new>
#include <stdexcept>
#include <string>

#if defined(_WIN32)
#include "nearmost/detail/platform/windows/limits.hpp"
#include "nearmost/detail/platform/windows/process.hpp"
#elif defined(__APPLE__)
#include "nearmost/detail/platform/macos/limits.hpp"
#else
#include "nearmost/detail/platform/linux/limits.hpp"
#endif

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

#if defined(_WIN32) || defined(__APPLE__)
// These limits are read only on Linux.
inline double cpu_quota() { return HUGE_VAL; }
inline bool mappings_are_limited() { return false; }
#endif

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
  constexpr const char* way_out = "use fewer rows or queries at a time";
  const auto size = static_cast<double>(bytes);
  require_memory(size, "an array", way_out);
  std::shared_ptr<void> memory = allocate_aligned(bytes);
  if (!memory) throw OutOfMemory("could not allocate " + size_text(size) + "; " + way_out);
  return memory;
}

}  // namespace detail
}  // namespace nearmost
