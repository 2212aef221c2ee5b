// A value that the first search makes, inside an engine that threads share.
#pragma once

#include <atomic>
#include <memory>

namespace nearmost::detail {

/// Threads that race each make the value, and one wins: a lock could be held across a fork.
template <class T>
class Lazy {
 public:
  Lazy() = default;
  Lazy(const Lazy&) = delete;
  Lazy& operator=(const Lazy&) = delete;
  ~Lazy() { delete value_.load(); }

  /// Null until it is made.
  const T* peek() const { return value_.load(); }

  template <class Make>
  const T& get(const Make& make) const {
    if (const T* made = peek()) return *made;
    auto mine = std::make_unique<T>(make());
    const T* theirs = nullptr;
    return value_.compare_exchange_strong(theirs, mine.get()) ? *mine.release() : *theirs;
  }

 private:
  mutable std::atomic<const T*> value_{nullptr};
};

}  // namespace nearmost::detail
