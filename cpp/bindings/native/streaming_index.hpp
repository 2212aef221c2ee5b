// Searches rows that may be too many for memory, such as those of a mapped file.
#pragma once

#include "nearmost/detail/plan/any_index.hpp"
#include "nearmost/detail/query/part_merger.hpp"

namespace nearmost::detail {

/// Each search indexes one run of the rows at a time, and takes all its queries through that. So it
/// reads the rows once, and holds one run's index, the queries and their answers.
class StreamingIndex final : public IndexImpl {
 public:
  /// Borrows the rows, and leaves it to each search to check them.
  StreamingIndex(const Build& build, std::size_t run)
      : IndexImpl(build.data),
        data_(build.data),
        space_(build.space),
        options_(build.options),
        run_(run) {}

  Algorithm algorithm() const override { return options_.algorithm; }
  const MetricSpace* space() const override { return &space_; }
  std::size_t bytes() const override { return 0; }

  Rows rows(Job& job, const RowSubset& chosen = {}) const override {
    return chosen ? copy_rows(data_, job, chosen) : data_;
  }

  void refine(const PreparedQuery& /*query*/, std::span<const Id> /*positions*/, double* /*values*/,
              std::vector<double>& /*scratch*/) const override {}

  /// The batch must have queries of its own.
  void search(Batch& batch) const override {
    check_query_values(space_, batch);
    PartMerger merger(batch);
    const std::size_t parts = divide_up(size(), run_);
    const std::uint8_t* allowed = batch.params.allowed.bytes;
    for (std::size_t part = 0; part < parts; ++part) {
      batch.job.checkpoint();
      const Range range = Range{0, size()}.part(part, parts);
      const Rows rows = data_.slice(range);
      with_rows_renumbered(
          [&](std::size_t row) { return range.begin + row; },
          [&] {
            Build build(rows, options_, space_);
            const RowMask mask{allowed == nullptr ? nullptr : allowed + range.begin};
            merger.search(*choose_index(build), range.begin, mask, part + 1 == parts, false);
          });
      batch.job.credit(Range{0, batch.count}.part(part, parts).size());
    }
  }

 private:
  Rows data_;
  MetricSpace space_;
  Options options_;
  std::size_t run_;
};

/// An index for one search of queries that are not the rows themselves, as Options::expect states
/// it.
inline Build::Result build_streaming(const Rows& data, const Options& options) {
  const std::size_t run =
      cost::streamed_rows(data.columns, options.expect.queries, options.expect.k);
  if (data.rows <= run || options.copy || !options.groups.empty() ||
      options.nan_policy == NanPolicy::omit) {
    return build_with_row_options(data, options, build_any);
  }
  check_shape(data);
  return std::make_shared<StreamingIndex>(Build(data, options), run);
}

}  // namespace nearmost::detail
