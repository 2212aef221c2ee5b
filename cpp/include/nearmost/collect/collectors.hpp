// A group of collectors, which a thread's next search reuses.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <vector>

#include "nearmost/collect/nearest.hpp"
#include "nearmost/collect/within.hpp"
#include "nearmost/data/spare.hpp"

namespace nearmost::detail {

/// Making a collector takes as long as a query of a small index.
class Collectors {
 public:
  /// All three must outlive this.
  Collectors(const Goal& goal, const Referee& referee, Desk& desk)
      : goal_(goal), referee_(referee), desk_(desk), group_((*spare_)[are_nearest() ? 0 : 1]) {}
  Collectors(const Collectors&) = delete;
  Collectors& operator=(const Collectors&) = delete;

  ~Collectors() {
    std::size_t bytes = 0;
    for (const auto& collector : group_) bytes += collector->bytes();
    if (bytes > most_spare_bytes) group_.clear();
  }

  /// Makes the first `count` ready to be opened.
  void enlist(std::size_t count) {
    for (; aimed_ < count; ++aimed_) {
      if (aimed_ == group_.size()) group_.push_back(make());
      group_[aimed_]->aim(goal_, referee_, desk_);
    }
  }

  Collector& operator[](std::size_t i) const { return *group_[i]; }

 private:
  using Group = std::vector<std::unique_ptr<Collector>>;
  static constexpr std::size_t most_spare_bytes = 1U << 21U;

  bool are_nearest() const { return goal_.kind == Goal::Kind::nearest; }

  std::unique_ptr<Collector> make() const {
    if (are_nearest()) return std::make_unique<Nearest>();
    return std::make_unique<Within>();
  }

  const Goal& goal_;
  const Referee& referee_;
  Desk& desk_;
  Spare<std::array<Group, 2>> spare_;  // of each kind
  Group& group_;
  std::size_t aimed_ = 0;
};

}  // namespace nearmost::detail
