// Answers a self-search from its candidate lists.
#pragma once

#include "nearmost/detail/scan/block_scan.hpp"
#include "nearmost/detail/scan/stored_codes.hpp"
#include "nearmost/detail/scan/symmetric/candidate_lists.hpp"

namespace nearmost::detail {

/// A row that is not in a list has a value above the list's limit. So an answer is complete if that
/// value's bound exceeds the final threshold. This gives up on any other query.
class ListScan final : public BlockScan {
 public:
  ListScan(const ScanPass& pass, Workspace& workspace, const CandidateLists& lists,
           const StoredCodes::Settings& codes)
      : BlockScan(pass, workspace), lists_(lists), error_(2 * codes.error), unit_(1 / codes.scale) {
    workspace.stats.record(Plan::symmetric);
  }

  void search(std::span<ResultSet*> results, std::size_t part) override {
    for (ResultSet*& result : results) {
      if (result != nullptr && part == 0 && !answer(*result)) result = nullptr;
    }
  }

 private:
  double bound_of(double value) const { return lower_bound_of<Norm::l2>(value, error_, unit_); }

  bool answer(ResultSet& result) const {
    const std::size_t row = result.query().number;
    for (std::span rest = lists_.list(row); !rest.empty();) {
      const std::span some = rest.first(std::min(rest.size(), CandidateBlock::capacity));
      result.push([&](CandidateBlock& block) {
        for (const auto [value, other] : some) block.add(value, other);
        for (double& value : std::span(block.reduced, block.size)) value = bound_of(value);
      });
      rest = rest.subspan(some.size());
    }
    return result.finish() && bound_of(lists_.limits()[row] + 1.0) > result.threshold();
  }

  const CandidateLists& lists_;
  double error_;  // of two rows together
  double unit_;
};

}  // namespace nearmost::detail
