// Searches in distances that were computed elsewhere.
#pragma once

#include "nearmost/detail/platform/push_macros.hpp"

#include "nearmost/searchable.hpp"

namespace nearmost {

/// Indexes n points by their n x n table of finite distances. A query is a row of n distances. In
/// sparse rows, only the stored entries can be neighbours, stored zeros among them. Of the options
/// it reads `copy`, `groups`, `threads` and `progress`.
class Precomputed : public Searchable {
 public:
  explicit Precomputed(const Points& distances, const Options& options = {});
};

}  // namespace nearmost

#ifndef NEARMOST_COMPILED
#include "nearmost/detail/api/precomputed.hpp"
#endif

#include "nearmost/detail/platform/pop_macros.hpp"
