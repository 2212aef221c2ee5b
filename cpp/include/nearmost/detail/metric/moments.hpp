// Column means and variances for the metrics that estimate their parameters from the data.
#pragma once

#include "nearmost/detail/metric/fitting.hpp"

namespace nearmost::detail {

/// Each column is first multiplied by its unit, a power of two. The unit is 1 unless the column's
/// variance might not fit a float64. The zeros that sparse rows leave out are added in one step.
struct Moments {
  std::vector<double> units, means, variances;

  /// `parameter` is what the user may pass in place of the estimate.
  Moments(const FitData& data, const char* parameter) {
    const auto refuse = [&](const auto&... column) {
      throw_invalid("cannot estimate ", parameter, " because ", column...,
                    " of the data is constant; drop that column or pass ", parameter);
    };
    if (data.rows.rows == 0) throw_invalid("cannot estimate ", parameter, " without rows");
    const std::size_t columns = data.columns();
    if (data.rows.stored_values() < columns) refuse("a column of zeros");
    units = means = variances = std::vector<double>(columns);
    const auto count = static_cast<double>(data.rows.rows);
    std::vector<double> zeros(columns, count);
    for_each_value(data, [&](std::size_t c, double x) {
      units[c] = std::max(units[c], std::abs(x));
      --zeros[c];
    });
    // Summing gaps from the first row gives a constant column a variance of exactly 0.
    std::vector<double> first(columns);
    data.rows.read(0, 1, first.data(), columns);
    for (std::size_t c = 0; c < columns; ++c) {
      const bool extreme = units[c] > 1e100 || (units[c] > 0 && units[c] < 1e-100);
      units[c] = extreme ? std::ldexp(1.0, -std::max(std::ilogb(units[c]), -1000)) : 1;
      first[c] *= units[c];
      means[c] -= simd::unfused(zeros[c] * first[c]);
    }
    for_each_value(
        data, [&](std::size_t c, double x) { means[c] += simd::unfused(x * units[c]) - first[c]; });
    for (std::size_t c = 0; c < columns; ++c) {
      means[c] = means[c] / count + first[c];
      variances[c] = zeros[c] * square(means[c]);
    }
    for_each_value(data, [&](std::size_t c, double x) {
      variances[c] += simd::unfused(square(deviation(c, x)));
    });
    for (std::size_t c = 0; c < columns; ++c) {
      if (variances[c] == 0) refuse("column ", c);
      variances[c] /= count - 1;
    }
  }

  double deviation(std::size_t c, double x) const { return simd::unfused(x * units[c]) - means[c]; }
};

}  // namespace nearmost::detail
