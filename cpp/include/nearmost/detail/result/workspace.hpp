// The scratch memory and the counters of one thread's part in a search.
#pragma once

#include "nearmost/detail/result/neighbor.hpp"
#include "nearmost/detail/result/prepared_query.hpp"

namespace nearmost::detail {

class Workspace {
 public:
  Job* job = nullptr;
  Stats stats;
  std::vector<PreparedQuery> queries;  ///< the group that is being searched
  std::vector<double> query_values;    ///< their rows and points
  std::vector<double> scratch;         ///< any function may overwrite it
  NeighborSorter sorter;

  /// Counts the values that were read, and checks for cancellation after every 2^15 of them.
  void count_work(std::size_t values) {
    unchecked_work_ += values;
    if (unchecked_work_ < 1U << 15U) return;
    unchecked_work_ = 0;
    checkpoint();
  }

  /// Like reserve_values(), for the lists of a group's result sets. Each may be too small to be
  /// checked against the free memory by itself, so their growth is checked together.
  template <class T>
  T* reserve(std::vector<T>& list, std::size_t size) {
    if (list.size() < size) grow(list, size);
    return list.data();
  }

 private:
  [[gnu::noinline]] void checkpoint() const { job->checkpoint(); }

  template <class T>
  [[gnu::noinline]] void grow(std::vector<T>& list, std::size_t size) {
    if (size > list.capacity()) unchecked_bytes_ += static_cast<double>(size * sizeof(T));
    if (unchecked_bytes_ >= unchecked_bytes) {
      require_memory(std::exchange(unchecked_bytes_, 0), "collecting more neighbours",
                     "use a smaller radius or k, or fewer queries at a time");
    }
    list.resize(size);
  }

  std::size_t unchecked_work_ = 0;
  double unchecked_bytes_ = 0;
};

}  // namespace nearmost::detail
