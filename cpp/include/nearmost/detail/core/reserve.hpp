// Vectors used as scratch memory, which grow but never shrink.
#pragma once

#include "nearmost/detail/core/basics.hpp"

namespace nearmost::detail {

template <class T>
[[gnu::noinline]] void grow(std::vector<T>& values, std::size_t size) {
  values.resize(size);
}

template <class T>
inline T* reserve_values(std::vector<T>& values, std::size_t size) {
  if (values.size() < size) grow(values, size);
  return values.data();
}

/// Starts on a cache line, so that no whole vector is split. Growing does not keep the values.
template <class T>
T* reserve_aligned(std::vector<T>& values, std::size_t size) {
  T* first = reserve_values(values, size + 64 / sizeof(T));
  const std::size_t skipped = (0 - reinterpret_cast<std::uintptr_t>(first)) % 64 / sizeof(T);
  return first + skipped;
}

}  // namespace nearmost::detail
