// A scan of every row, through screens that rule most of them out cheaply.
#pragma once

#include <memory>

#include "nearmost/scan/planner.hpp"
#include "nearmost/scan/sparse_engine.hpp"
#include "nearmost/search/build.hpp"
#include "nearmost/searchable.hpp"

namespace nearmost {
namespace detail {

inline std::shared_ptr<const Engine> build_scan(const Space& space, const Rows& data,
                                                const Options& options, Job& job) {
  if (SparseEngine::serves(space, data)) {
    return SparseEngine::build(space, data, options.copy, options.expect, job);
  }
  return ScanEngine::build(space, data, options.copy, options.expect, plan_screens, job);
}

}  // namespace detail

/// The fastest index for data that varies in many directions, and for a few queries.
class BruteForce : public Searchable {
 public:
  explicit BruteForce(const Points& points, const Options& options = {})
      : Searchable(detail::build_engine(points, options,
                                        [&](const detail::Space& space, detail::Job& job) {
                                          return detail::build_scan(space, points, options, job);
                                        })) {}
};

}  // namespace nearmost
