// A group of collectors, which a thread's next search reuses.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <vector>

#include "nearmost/detail/core/thread_scratch.hpp"
#include "nearmost/detail/result/knn_result_set.hpp"
#include "nearmost/detail/result/radius_result_set.hpp"

namespace nearmost::detail {

/// Making a collector takes as long as a query of a small index.
class ResultSetPool {
 public:
  /// All three must outlive this.
  ResultSetPool(const SearchParams& params, const Refiner& referee, Workspace& workspace)
      : params_(params),
        refiner_(referee),
        workspace_(workspace),
        group_((*spare_)[are_nearest() ? 0 : 1]) {}
  ResultSetPool(const ResultSetPool&) = delete;
  ResultSetPool& operator=(const ResultSetPool&) = delete;

  ~ResultSetPool() {
    std::size_t bytes = 0;
    for (const auto& result : group_) bytes += result->bytes();
    if (bytes > most_spare_bytes) group_.clear();
  }

  /// Makes the first `count` ready to be opened.
  void enlist(std::size_t count) {
    for (; aimed_ < count; ++aimed_) {
      if (aimed_ == group_.size()) group_.push_back(make());
      group_[aimed_]->aim(params_, refiner_, workspace_);
    }
  }

  ResultSet& operator[](std::size_t i) const { return *group_[i]; }

 private:
  using Group = std::vector<std::unique_ptr<ResultSet>>;
  static constexpr std::size_t most_spare_bytes = 1U << 21U;

  bool are_nearest() const { return params_.kind == SearchParams::Kind::nearest; }

  std::unique_ptr<ResultSet> make() const {
    if (are_nearest()) return std::make_unique<KnnResultSet>();
    return std::make_unique<RadiusResultSet>();
  }

  const SearchParams& params_;
  const Refiner& refiner_;
  Workspace& workspace_;
  ThreadScratch<std::array<Group, 2>> spare_;  // of each kind
  Group& group_;
  std::size_t aimed_ = 0;
};

}  // namespace nearmost::detail
