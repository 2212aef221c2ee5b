// A scan of every row, through filters that rule most of them out cheaply.
#pragma once

#include "nearmost/detail/platform/push_macros.hpp"

#include "nearmost/searchable.hpp"

namespace nearmost {

/// The fastest index for data that varies in many directions, for sparse rows, and for few queries.
class BruteForce : public Searchable {
 public:
  explicit BruteForce(const Points& points, const Options& options = {});
};

}  // namespace nearmost

#ifndef NEARMOST_COMPILED
#include "nearmost/detail/api/brute_force.hpp"
#endif

#include "nearmost/detail/platform/pop_macros.hpp"
