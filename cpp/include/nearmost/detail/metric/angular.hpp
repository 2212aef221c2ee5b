// Cosine and correlation distance, as half the squared gap between unit vectors. Unlike one minus
// a dot product, that ranks near-duplicates correctly.
#pragma once

#include "nearmost/detail/metric/metric.hpp"

namespace nearmost {
namespace detail {

/// Scales a row to length 1. Returns false, and leaves it, if it is zero.
inline bool normalize(std::span<double> row) {
  const auto squares = [row] {
    return sum_columns(row.size(), [row](auto at) { return square(at(row)); });
  };
  double sum = squares();
  if (!in_safe_range(sum)) {
    const double largest = largest_magnitude(row);
    if (largest == 0) return false;
    for (double& value : row) value /= largest;
    sum = squares();
  }
  const double norm = std::sqrt(sum);
  for (double& value : row) value /= norm;
  return true;
}

/// A prepared row is a unit vector followed by 0 or, if it has no direction, zeros followed by
/// `Self::marker`. The marker puts it as far from every unit vector as a row at
/// `Self::undefined_distance` would be.
template <class Self>
struct Angular {
  static void describe(MetricTraits& traits) {
    traits.prepared_columns = traits.columns + 1;
    traits.embedding = {Norm::l2, traits.prepared_columns};
  }

  double operator()(Row a, Row b) const {
    if (a.back() != 0 || b.back() != 0) return Self::undefined_distance;
    const double sum = sum_columns(a.size() - 1, [&](auto at) { return square(at(a) - at(b)); });
    return std::min(sum / 2, 2.0);
  }

  static QueryBounds query_bounds(Row query, Row /*point*/) {
    if (query.back() != 0)
      return {.slack = infinity, .is_equidistant = true, .min_distance = Self::undefined_distance};
    return {.slack = 1e-140};  // the root of what squares can lose to underflow
  }

  static double to_norm(double distance, double /*size*/) {
    return std::sqrt(2 * std::clamp(distance, 0.0, 2.0));
  }
};

}  // namespace detail

/// A zero row is at distance 1 from every row, itself included.
struct Cosine : detail::Angular<Cosine> {
  static constexpr const char* registered_name = "cosine";
  static constexpr double undefined_distance = 1;
  static constexpr double marker = 1;
  static detail::SparseForm sparse_form() { return {detail::SparseForm::Kind::cosine, 2}; }

  static void prepare(std::span<double> row) {
    row.back() = detail::normalize(row.first(row.size() - 1)) ? 0 : marker;
  }
};

/// A constant row is at distance NaN from every row.
struct Correlation : detail::Angular<Correlation> {
  static constexpr const char* registered_name = "correlation";
  static constexpr double undefined_distance = detail::not_a_number;
  static constexpr double marker = 2;  // sqrt(5) away, farther than any two unit vectors are

  static void prepare(std::span<double> row) {
    const std::span<double> values = row.first(row.size() - 1);
    if (detail::largest_magnitude(values) > 1e290) {
      for (double& value : values) value *= 0x1p-64;
    }
    // Taking the first value off makes a constant row exactly zero, and removes any offset.
    const double first = values.front();
    for (double& value : values) value -= first;
    const double mean = detail::sum_columns(values.size(), [&](auto at) { return at(values); }) /
                        static_cast<double>(values.size());
    for (double& value : values) value -= mean;
    row.back() = detail::normalize(values) ? 0 : marker;
  }
};

}  // namespace nearmost
