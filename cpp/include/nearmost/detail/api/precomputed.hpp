// The definitions behind precomputed.hpp.
#pragma once

#include "nearmost/detail/scan/table_index.hpp"
#include "nearmost/precomputed.hpp"

namespace nearmost {

NEARMOST_INLINE Precomputed::Precomputed(const Points& distances, const Options& options)
    : Searchable(std::make_shared<detail::PrecomputedIndex>(distances, options)) {}

}  // namespace nearmost
