// Aligned memory and the end of a thread on Windows, with the interface of posix/process.hpp.
#pragma once

#include <memory>

#include <malloc.h>
#include <process.h>

#include "nearmost/detail/platform/config.hpp"

namespace nearmost::detail {

inline std::shared_ptr<void> allocate_aligned(std::size_t bytes) {
  return {_aligned_malloc(bytes, 64), _aligned_free};
}

// Windows has no fork.
inline bool at_each_fork(void (* /*before*/)(), void (* /*in_child*/)()) { return true; }
inline bool is_forked_child() { return false; }

/// Thread-local objects are destroyed under the loader lock, which other threads need in order to
/// end, so joining them there would deadlock. A new thread deletes the object instead. If none can
/// start, as when the process is exiting, the object is leaked.
template <class T>
struct JoiningDelete {
  void operator()(T* object) const {
    _beginthread([](void* held) { delete static_cast<T*>(held); }, 0, object);
  }
};

}  // namespace nearmost::detail
