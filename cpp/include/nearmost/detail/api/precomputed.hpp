// The definitions behind precomputed.hpp.
#pragma once

#include "nearmost/detail/query/row_options.hpp"
#include "nearmost/detail/scan/table_index.hpp"
#include "nearmost/precomputed.hpp"

namespace nearmost {

NEARMOST_INLINE Precomputed::Precomputed(const Points& distances, const Options& options)
    : Searchable([&] {
        if (options.nan_policy == NanPolicy::omit)
          detail::throw_invalid("precomputed distances cannot omit rows with a NaN");
        return detail::build_with_row_options(
            distances, options, [](const Rows& rows, const Options& own) {
              return std::make_shared<detail::PrecomputedIndex>(rows, own);
            });
      }()) {}

}  // namespace nearmost
