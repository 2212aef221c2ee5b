// A scan of every row, through screens that rule most of them out cheaply.
#pragma once

#include "nearmost/detail/plan/scan_kind.hpp"
#include "nearmost/detail/query/build.hpp"
#include "nearmost/searchable.hpp"

namespace nearmost {
/// The fastest index for data that varies in many directions, and for a few queries.
class BruteForce : public Searchable {
 public:
  explicit BruteForce(const Points& points, const Options& options = {})
      : Searchable(detail::build_engine(points, options,
                                        [&](const detail::MetricSpace& space, detail::Job& job) {
                                          return detail::build_scan(space, points, options, job);
                                        })) {}
};

}  // namespace nearmost
