// Arrays that share ownership of their memory, and scratch memory.
#pragma once

#include "nearmost/detail/core/basics.hpp"
#include "nearmost/detail/platform/resources.hpp"

namespace nearmost {

/// The memory may be allocated, borrowed or mapped. Copies share it.
template <class T>
class Buffer {
 public:
  Buffer() = default;

  /// Uninitialised, and aligned to a cache line.
  explicit Buffer(std::size_t size) : size_(size) {
    const std::shared_ptr<void> memory =
        detail::allocate(std::max<std::size_t>(size * sizeof(T), 1));
    data_ = {memory, static_cast<T*>(memory.get())};
  }

  /// A view of `size` values that `owner` keeps alive.
  Buffer(const std::shared_ptr<const void>& owner, T* data, std::size_t size)
      : data_(owner, data), size_(size) {}

  static Buffer copy_of(std::span<const T> values) {
    Buffer copy(values.size());
    std::copy(values.begin(), values.end(), copy.data());
    return copy;
  }

  /// Makes space for at least `size` values. Growing does not keep the old ones.
  T* reserve(std::size_t size) {
    if (size_ < size) *this = Buffer(size);
    return data();
  }

  T* data() { return data_.get(); }
  const T* data() const { return data_.get(); }
  std::size_t size() const { return size_; }
  std::size_t bytes() const { return size_ * sizeof(T); }
  bool empty() const { return size_ == 0; }
  T& operator[](std::size_t i) { return data()[i]; }
  const T& operator[](std::size_t i) const { return data()[i]; }
  T* begin() { return data(); }
  T* end() { return data() + size_; }
  const T* begin() const { return data(); }
  const T* end() const { return data() + size_; }
  std::shared_ptr<const void> owner() const { return data_; }

 private:
  std::shared_ptr<T> data_;
  std::size_t size_ = 0;
};

namespace detail {

// These use a std::vector as scratch memory, which grows but never shrinks.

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

}  // namespace detail
}  // namespace nearmost
