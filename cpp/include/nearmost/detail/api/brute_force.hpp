// The definitions behind brute_force.hpp.
#pragma once

#include "nearmost/brute_force.hpp"
#include "nearmost/detail/plan/build.hpp"
#include "nearmost/detail/plan/filter_planner.hpp"

namespace nearmost {

NEARMOST_INLINE BruteForce::BruteForce(const Points& points, const Options& options)
    : Searchable(
          detail::build_with_row_options(points, options, [](const Rows& rows, const Options& own) {
            return detail::Build(rows, own).scan({detail::plan_all_filters});
          })) {}

}  // namespace nearmost
