// The definitions behind brute_force.hpp.
#pragma once

#include "nearmost/brute_force.hpp"
#include "nearmost/detail/plan/build.hpp"
#include "nearmost/detail/plan/filter_planner.hpp"

namespace nearmost {

NEARMOST_INLINE BruteForce::BruteForce(const Points& points, const Options& options)
    : Searchable(detail::Build(points, options).scan({detail::plan_all_filters})) {}

}  // namespace nearmost
