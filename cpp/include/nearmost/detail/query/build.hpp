// The first steps of building any index.
#pragma once

#include <memory>

#include "nearmost/detail/query/index_impl.hpp"

namespace nearmost::detail {

/// Checks the data's shape, fits the metric, and returns make(space, job).
template <class Make>
std::shared_ptr<const IndexImpl> build_engine(const Rows& data, const Options& options,
                                              const Make& make) {
  check_shape(data);
  Job job(options.threads, &options.progress);
  return make(MetricSpace(data, options.metric, options.box_size, job), job);
}

}  // namespace nearmost::detail
