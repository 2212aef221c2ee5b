// The definitions behind index.hpp.
#pragma once

#include "nearmost/detail/plan/any_index.hpp"
#include "nearmost/index.hpp"

namespace nearmost {

NEARMOST_INLINE Index::Index(const Points& points, const Options& options)
    : Searchable(detail::build_with_row_options(points, options, detail::build_any)) {}

}  // namespace nearmost
