// The scan of dense rows, through the screens that its planner chooses.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include "nearmost/detail/core/lazy.hpp"
#include "nearmost/detail/plan/filter_planner.hpp"
#include "nearmost/detail/scan/byte_rows.hpp"
#include "nearmost/detail/scan/repeated_rows.hpp"

namespace nearmost::detail {

class ScanIndex final : public PlainScan {
 public:
  /// The first search plans its screens.
  using PlainScan::PlainScan;

  static std::shared_ptr<const ScanIndex> build(const MetricSpace& space, const Rows& data,
                                                bool copy, Workload expect, Job& job) {
    // Measuring a long row takes as long as fetching it, so the narrowest form is the quickest.
    const bool narrows = data.columns >= 64 &&
                         (copy || (expect.queries >= 1000 && expect.queries != Workload::many));
    std::optional<Rows> own = narrows ? as_bytes(data, job) : std::nullopt;
    if (copy && !own) own = copy_rows(data, job);
    auto impl = std::make_shared<ScanIndex>(space, own.value_or(data));
    if (impl->cascade(expect, job).front()->profile().is_kept()) return impl;
    if (is_for_one_search(copy, expect)) {
      impl->checked_ = false;
    } else {
      impl->check_rows(job);
    }
    return impl;
  }

  std::size_t bytes() const override {
    const Cascade* planned = cascade_.peek();
    return PlainScan::bytes() + (planned == nullptr ? 0 : planned->front()->profile().bytes);
  }

  void search(Batch& batch) const override {
    // A self-search would blame a bad row on the queries.
    if (batch.queries == nullptr && !checked_) check_rows(batch.job);
    TileLoop(*this, queries_of(batch), batch, checked_).run(cascade({}, batch.job));
  }

  Buffer<bool> contenders(const Batch& batch) const override {
    const bool pays = batch.params.kind == SearchParams::Kind::nearest && batch.count >= 32 &&
                      size() >= 2048 && !dataset_.data.is_sparse();
    if (!pays) return {};
    // One more, as a self-search leaves a copy out.
    return without_surplus_copies(dataset_.data, batch.params.allowed, batch.params.k + 1,
                                  batch.count, batch.job);
  }

  /// Copying and encoding a row costs about as much as screening it for a hundred queries, or for
  /// ten that come alone.
  bool subset_pays(std::size_t kept, const Batch& batch) const override {
    return static_cast<double>(size() - kept) * static_cast<double>(batch.count + 10) >
           150 * static_cast<double>(kept);
  }

  std::shared_ptr<const IndexImpl> rebuilt(const Rows& data, Workload expect,
                                           Job& job) const override {
    return build(dataset_.space, data, false, expect, job);
  }

 private:
  /// Only the first screen may be kept.
  const Cascade& cascade(Workload expect, Job& job) const {
    return cascade_.get([&] {
      Cascade filters = plan_screens(*this, expect, job);
      for (const auto& filter : last_screens()) filters.push_back(filter);
      return filters;
    });
  }

  Lazy<Cascade> cascade_;
};

}  // namespace nearmost::detail
