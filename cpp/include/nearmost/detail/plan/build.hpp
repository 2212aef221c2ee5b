// The steps that building every kind of index shares.
#pragma once

#include "nearmost/detail/methods/tree_index.hpp"
#include "nearmost/detail/query/row_options.hpp"
#include "nearmost/detail/scan/byte_rows.hpp"
#include "nearmost/detail/scan/direct/direct_filter.hpp"
#include "nearmost/detail/scan/scan_index.hpp"

#ifdef NEARMOST_COMPILED
#include "nearmost/detail/plan/filter_planner.hpp"
#endif

namespace nearmost::detail {

#ifdef NEARMOST_COMPILED
inline constexpr auto plan_in_place_of_tree = plan_all_filters;
#else
/// The other filters would double the time that a tree's header takes to compile.
inline Cascade plan_in_place_of_tree(const ScanIndex& index, Workload /*expect*/, Job& /*job*/) {
  return {std::make_shared<DirectFilter>(index.dataset(), Plan::direct)};
}
#endif

/// One build: the data, whose shape has been checked, and the metric that is fitted to it.
class Build {
 public:
  using Result = std::shared_ptr<const IndexImpl>;

  Build(const Rows& rows, const Options& settings)
      : data(rows),
        options(settings),
        job(options.threads, &options.progress),
        space(data, options.metric, options.box_size, job) {}

  /// With a metric that was fitted to these rows, among others.
  Build(const Rows& rows, const Options& settings, MetricSpace fitted)
      : data(rows),
        options(settings),
        job(options.threads, &options.progress),
        space(std::move(fitted)) {}

  /// A tree of this kind, or a scan if that cannot bound the metric or hold the rows.
  Result tree(const TreeKind& kind) {
    if (!TreeIndex::supports(kind, space, data)) return scan({plan_in_place_of_tree});
    return TreeIndex::build(kind, space, data, options.leaf_size, options.copy, job);
  }

  Result scan(ScanIndex::Planner planner) {
    planner.first = options.first_filter;
    const std::size_t queries =
        options.expect.queries == Workload::many ? 0 : options.expect.queries;
    std::optional<Rows> own;
    if (cost::storing_bytes_pays(data.columns, options.copy, queries)) own = as_bytes(data, job);
    if (options.copy && !own) own = copy_rows(data, job);
    const bool is_for_one_search = !options.copy && queries > 0;
    return ScanIndex::build(space, own.value_or(data), planner, options.expect, is_for_one_search,
                            job);
  }

  const Rows& data;
  const Options& options;
  Job job;
  MetricSpace space;
};

}  // namespace nearmost::detail
