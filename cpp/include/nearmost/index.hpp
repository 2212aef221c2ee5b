// The index that chooses its own algorithm.
#pragma once

#include "nearmost/detail/platform/push_macros.hpp"

#include "nearmost/searchable.hpp"

namespace nearmost {

/// By default it chooses from the data and Options::expect. Otherwise it uses Options::algorithm if
/// that can bound the metric, and scans if not.
class Index : public Searchable {
 public:
  explicit Index(const Points& points, const Options& options = {});
};

}  // namespace nearmost

#ifndef NEARMOST_COMPILED
#include "nearmost/detail/api/index.hpp"
#endif

#include "nearmost/detail/platform/pop_macros.hpp"
