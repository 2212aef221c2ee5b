// Samples that are the same on every run.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "nearmost/detail/core/basics.hpp"
#include "nearmost/detail/core/rows.hpp"

namespace nearmost::detail {

/// Up to `wanted` ascending rows: one from each of as many equal stretches, at a place that
/// varies, so that a pattern in the rows' order cannot hide.
inline std::vector<Id> sample_rows(std::size_t rows, std::size_t wanted) {
  std::vector<Id> chosen(std::min(rows, wanted));
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    const Range stretch = Range{0, rows}.part(i, chosen.size());
    const std::uint64_t fraction = (i + 1) * 0x9E3779B97F4A7C15U >> 32U;
    chosen[i] = static_cast<Id>(stretch.begin + (fraction * stretch.size() >> 32U));
  }
  return chosen;
}

}  // namespace nearmost::detail
