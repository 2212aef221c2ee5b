// A value that the first search makes, inside an index that threads share.
#pragma once

#include "nearmost/detail/core/basics.hpp"

namespace nearmost::detail {

/// Threads that race each make the value, and the first to finish wins. There is no lock, because
/// a forked child could inherit it from a thread that no longer exists.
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
