// Scratch memory that a thread keeps from one use to the next.
#pragma once

#include "nearmost/detail/core/basics.hpp"

namespace nearmost::detail {

/// Takes the calling thread's T for as long as it lives, and then puts it back. A use nested in
/// another, as when a metric searches, gets a fresh T. `Owner` tells uses of one type apart.
template <class T, class Owner = T>
class ThreadScratch {
 public:
  ThreadScratch() : value_(has_ended ? T{} : std::move(slot().value)) {}
  ThreadScratch(const ThreadScratch&) = delete;
  ThreadScratch& operator=(const ThreadScratch&) = delete;
  ~ThreadScratch() {
    if (!has_ended) slot().value = std::move(value_);
  }

  T& operator*() { return value_; }
  T* operator->() { return &value_; }

 private:
  /// Static objects outlive the main thread's slots, and may still search.
  static inline thread_local bool has_ended = false;

  struct Slot {
    T value = {};
    ~Slot() { has_ended = true; }
  };

  static Slot& slot() {
    thread_local Slot slot;
    return slot;
  }

  T value_;
};

}  // namespace nearmost::detail
