// The library's definitions, for a program that compiles them once. Define NEARMOST_COMPILED in
// every file that uses nearmost, and include this header in exactly one of them. The CMake target
// nearmost::compiled does both.
#pragma once

#include "nearmost/detail/platform/push_macros.hpp"

#include "nearmost/nearmost.hpp"

#include "nearmost/detail/api/ball_tree.hpp"
#include "nearmost/detail/api/brute_force.hpp"
#include "nearmost/detail/api/count_pairs.hpp"
#include "nearmost/detail/api/dynamic_index.hpp"
#include "nearmost/detail/api/index.hpp"
#include "nearmost/detail/api/kd_tree.hpp"
#include "nearmost/detail/api/kernel_density.hpp"
#include "nearmost/detail/api/metrics.hpp"
#include "nearmost/detail/api/neighbor_list.hpp"
#include "nearmost/detail/api/precomputed.hpp"
#include "nearmost/detail/api/save_load.hpp"
#include "nearmost/detail/api/searchable.hpp"

#ifdef NEARMOST_COMPILED
template std::shared_ptr<const nearmost::detail::FittedMetric> nearmost::detail::fit_metric(
    const nearmost::Euclidean&, const FitData&);
#endif

#include "nearmost/detail/platform/pop_macros.hpp"
