// A scan of every row, through screens that rule most of them out cheaply.
#pragma once

#include <memory>

#include "nearmost/scan/build_scan.hpp"
#include "nearmost/scan/planner.hpp"
#include "nearmost/search/build.hpp"
#include "nearmost/searchable.hpp"

namespace nearmost {
namespace detail {

inline std::shared_ptr<const Engine> screened_scan(const Space& space, const Rows& data,
                                                   const Options& options, Job& job) {
  return build_scan(space, data, options.copy, options.expect, plan_screens, job);
}

}  // namespace detail

/// The fastest index for data that varies in many directions, and for a few queries.
class BruteForce : public Searchable {
 public:
  explicit BruteForce(const Points& points, const Options& options = {})
      : Searchable(detail::build_engine(points, options,
                                        [&](const detail::Space& space, detail::Job& job) {
                                          return detail::screened_scan(space, points, options, job);
                                        })) {}
};

}  // namespace nearmost
