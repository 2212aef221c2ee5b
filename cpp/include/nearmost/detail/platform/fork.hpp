// Running code when the process forks.
#pragma once

#include <pthread.h>

namespace nearmost::detail {

/// Has the forking thread call `handler` just before each fork. Returns whether that was arranged.
inline bool before_each_fork(void (*handler)()) {
  return pthread_atfork(handler, nullptr, nullptr) == 0;
}

}  // namespace nearmost::detail
