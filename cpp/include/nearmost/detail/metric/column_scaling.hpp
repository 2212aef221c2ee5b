// The embedding of the weighted norms: each column times a factor.
#pragma once

#include <cmath>
#include <cstddef>
#include <limits>
#include <vector>

#include "nearmost/detail/metric/metric.hpp"

namespace nearmost::detail {

class ColumnScaling {
 public:
  void embed(Row row, Role /*role*/, double* point) const {
    for (std::size_t c = 0; c < row.size(); ++c) point[c] = (row[c] - origin_[c]) * factors_[c];
  }

  /// Each coordinate is off by two roundings or an underflow, and a row's point is no longer than
  /// the query's plus S, so both points together move by at most this and a rounding of S.
  static QueryBounds query_bounds(Row /*query*/, Row point) {
    const double underflow = static_cast<double>(point.size()) * std::numeric_limits<double>::min();
    return {.slack = 6 * unit_roundoff * total_magnitude(point) + underflow};
  }

 protected:
  /// The gap in each column times its factor, which may fit even if the gap does not.
  auto scaled_gaps(Row a, Row b) const {
    return [this, a, b](auto at) {
      const auto factor = at(factors_);
      const auto gap = simd::abs(at(a) - at(b));
      const auto half = simd::abs(at(a) / 2 - at(b) / 2);
      return gap < infinity ? gap * factor : half * factor * 2;
    };
  }

  std::vector<double> factors_;
  std::vector<double> origin_;
};

}  // namespace nearmost::detail
