// Applies the options that every kind of index shares: `groups` and `nan_policy`.
#pragma once

#include "nearmost/detail/query/grouped_index.hpp"
#include "nearmost/detail/query/omitting_index.hpp"

namespace nearmost::detail {

/// Builds an index of some rows, which leaves those two options to its wrappers.
using MakeIndex = std::function<std::shared_ptr<const IndexImpl>(const Rows&, const Options&)>;

inline void check_groups(std::span<const std::int64_t> groups, std::size_t rows) {
  if (groups.size() == rows) return;
  throw_invalid("groups has ", groups.size(), " values, but the data has ", rows, " rows");
}

inline std::shared_ptr<const IndexImpl> build_with_row_options(const Rows& data,
                                                               const Options& options,
                                                               const MakeIndex& make) {
  check_shape(data);
  const std::span groups = options.groups;
  if (!groups.empty()) check_groups(groups, data.rows);
  if (options.nan_policy == NanPolicy::raise) {
    if (groups.empty()) return make(data, options);
    return std::make_shared<GroupedIndex>(make(data, options),
                                          Buffer<std::int64_t>::copy_of(groups));
  }
  Job job(options.threads, &options.progress);
  const Buffer<Id> complete = complete_rows(data, job);
  Options inner = options;
  if (complete.size() < data.rows)
    inner.copy = false;  // the index may keep the copy that it is given
  // An index cannot be empty, so if no row is complete, one row of zeros stands in.
  Buffer<std::int64_t> kept(groups.empty() ? 0 : std::max<std::size_t>(complete.size(), 1));
  for (std::size_t i = 0; i < kept.size(); ++i)
    kept[i] = groups[complete.empty() ? 0 : complete[i]];
  inner.groups = kept;
  const auto build = [&](const Rows& rows) {
    auto index = make(rows, inner);
    index->rows(job, std::span<const Id>());  // checks the rows now, while errors can be renumbered
    return index;
  };
  std::shared_ptr<const IndexImpl> index;
  if (complete.empty()) {
    Buffer<double> zeros(data.columns);
    std::ranges::fill(zeros, 0.0);
    index = build(owned_rows(zeros, 1, data.columns));
  } else {
    index = with_complete_rows(data, complete, job, build);
  }
  if (!groups.empty()) index = std::make_shared<GroupedIndex>(index, kept);
  return std::make_shared<OmittingIndex>(index, complete, data.rows);
}

}  // namespace nearmost::detail
