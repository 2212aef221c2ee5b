// What the collectors of one thread share.
#pragma once

#include <cstddef>
#include <vector>

#include "nearmost/detail/core/parallel.hpp"
#include "nearmost/detail/result/neighbor.hpp"

namespace nearmost::detail {

struct Workspace {
  Job* job = nullptr;
  std::vector<double> rows = {};
  std::vector<double> values = {};
  std::vector<Id> positions = {};
  NeighborSorter sort = {};
  Stats stats = {};
  std::size_t unchecked_effort = 0;
  std::size_t unchecked_growth = 0;

  /// Lets even one long query be cancelled. The unit of effort is a row compared by a bound.
  void pace(std::size_t effort) {
    unchecked_effort += effort;
    if (unchecked_effort >= 8192) [[unlikely]]
      checkpoint();
  }

  /// Like room(), but throws OutOfMemory before many vectors together fill the machine.
  template <class T>
  T* guarded_room(std::vector<T>& vector, std::size_t size) {
    if (vector.size() >= size) [[likely]]
      return vector.data();
    before_growing(size * sizeof(T));
    return reserve_values(vector, size);
  }

 private:
  [[gnu::noinline]] void checkpoint() {
    unchecked_effort = 0;
    job->checkpoint();
  }

  /// Leaves enough to sort the hits, and for every thread to grow as far as its next check.
  [[gnu::noinline]] void before_growing(std::size_t bytes) {
    constexpr std::size_t step = 1U << 25U;
    unchecked_growth += bytes;
    if (unchecked_growth < step) return;
    unchecked_growth = 0;
    require_memory(static_cast<double>(4 * bytes + step * (job->threads() + 1)),
                   "collecting more neighbours",
                   "use a smaller radius or k, or fewer queries at a time");
    job->checkpoint();
  }
};

}  // namespace nearmost::detail
