// Samples that are the same on every run.
#pragma once

#include "nearmost/detail/core/rows.hpp"

namespace nearmost::detail {

/// Up to `wanted` ascending rows: a stratified sample, with one row from each of as many equal
/// ranges. Its place there follows the golden ratio, so that periodic data cannot bias the sample.
inline std::vector<Id> sample_rows(std::size_t rows, std::size_t wanted) {
  std::vector<Id> chosen(std::min(rows, wanted));
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    const Range stratum = Range{0, rows}.part(i, chosen.size());
    const std::uint64_t fraction = (i + 1) * 0x9E3779B97F4A7C15U >> 32U;
    chosen[i] = static_cast<Id>(stratum.begin + (fraction * stratum.size() >> 32U));
  }
  return chosen;
}

}  // namespace nearmost::detail
