// Column means and variances for the metrics that estimate their parameters from the data.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <vector>

#include "nearmost/detail/metric/metric.hpp"

namespace nearmost::detail {

/// Each column is first multiplied by its unit, a power of two. The unit is 1 unless the column's
/// variance might not fit a float64.
struct Moments {
  std::vector<double> units, means, variances;

  /// `parameter` is what the user may pass in place of the estimate.
  Moments(const FitData& data, const char* parameter)
      : units(data.columns()), means(data.columns()), variances(data.columns()) {
    if (data.rows.rows == 0) throw_invalid("cannot estimate ", parameter, " without rows");
    std::vector<double> first;
    data.for_each_row([&](Row row) {
      if (first.empty()) first.assign(row.begin(), row.end());
      for (std::size_t c = 0; c < row.size(); ++c) units[c] = std::max(units[c], std::abs(row[c]));
    });
    for (double& unit : units) {
      const bool extreme = unit > 1e100 || (unit > 0 && unit < 1e-100);
      unit = extreme ? std::ldexp(1.0, -std::max(std::ilogb(unit), -1000)) : 1;
    }
    // Summing gaps from the first row gives a constant column a variance of exactly 0.
    data.for_each_row([&](Row row) {
      for (std::size_t c = 0; c < row.size(); ++c) {
        means[c] += simd::unfused(row[c] * units[c]) - simd::unfused(first[c] * units[c]);
      }
    });
    const auto count = static_cast<double>(data.rows.rows);
    for (std::size_t c = 0; c < data.columns(); ++c) {
      means[c] = means[c] / count + simd::unfused(first[c] * units[c]);
    }
    data.for_each_row([&](Row row) {
      for (std::size_t c = 0; c < row.size(); ++c) {
        variances[c] += simd::unfused(square(deviation(row, c)));
      }
    });
    for (std::size_t c = 0; c < data.columns(); ++c) {
      if (variances[c] == 0) {
        throw_invalid("cannot estimate ", parameter, " because column ", c,
                      " of the data is constant; drop that column or pass ", parameter);
      }
      variances[c] /= count - 1;
    }
  }

  double deviation(Row row, std::size_t c) const {
    return simd::unfused(row[c] * units[c]) - means[c];
  }
};

}  // namespace nearmost::detail
