// Distances along a sphere between (latitude, longitude) pairs, by the haversine formula.
#pragma once

#include <numbers>

#include "nearmost/detail/metric/metric.hpp"

namespace nearmost {
namespace detail {

/// `Self` gives the size of a half turn in its unit of angle, and the sphere's radius. A prepared
/// row is (latitude, longitude, cosine of the latitude).
template <class Self>
struct Spherical {
  static void fit(const FitData& data) {
    if (data.columns() == 2) return;
    throw_invalid(Self::registered_name, " distance is only valid in 2 dimensions, latitude then ",
                  "longitude, but the data has ", data.columns(), " columns");
  }

  static void describe(MetricTraits& traits) {
    traits.prepared_columns = 3;
    traits.embedding = {Norm::l2, 3};
  }

  static void check(Row row, Role role, std::size_t number) {
    // A pole rounded to float32 lies just outside the range.
    if (std::abs(row[0]) <= Self::half_turn / 2 * (1 + 1e-7)) return;
    throw_invalid("latitude ", row[0], " in row ", number, " of the ", name_of(role),
                  " is out of range: ", Self::expects);
  }

  static void prepare(std::span<double> row) {
    if (std::abs(row[1]) > 2 * Self::half_turn) row[1] = std::fmod(row[1], 2 * Self::half_turn);
    row[2] = std::cos(radians(row[0]));
  }

  double operator()(Row a, Row b) const {
    double turn = std::abs(a[1] - b[1]);
    if (turn > Self::half_turn) turn -= 2 * Self::half_turn;
    const double north = std::sin(radians(a[0] - b[0]) / 2);
    const double east = std::sin(radians(turn) / 2);
    const double cosines = a[2] * b[2];
    const double sum = simd::unfused(north * north) + simd::unfused(cosines * east * east);
    const double half_chord = in_safe_range(std::abs(sum))
                                  ? std::sqrt(std::clamp(sum, 0.0, 1.0))
                                  : std::hypot(north, std::sqrt(std::abs(cosines)) * east);
    return 2 * Self::radius * std::asin(half_chord);
  }

  /// The point on the unit sphere, so that S is the chord.
  static void embed(Row row, Role /*role*/, double* point) {
    const double longitude = radians(row[1]);
    point[0] = row[2] * std::cos(longitude);
    point[1] = row[2] * std::sin(longitude);
    point[2] = std::sin(radians(row[0]));
  }

  /// Angles are at most 4 pi and sines at most 1, so the few dozen roundings in the two points
  /// and the formula move the chord by less than 1e-14.
  static QueryBounds query_bounds(Row /*query*/, Row /*point*/) { return {.slack = 1e-13}; }

  static double to_norm(double distance, double /*size*/) {
    return 2 * std::sin(std::clamp(distance / Self::radius, 0.0, std::numbers::pi) / 2);
  }

 private:
  static double radians(double angle) { return angle * (std::numbers::pi / Self::half_turn); }
};

}  // namespace detail

/// Radians in, radians out.
struct Haversine : detail::Spherical<Haversine> {
  static constexpr const char* registered_name = "haversine";
  static constexpr const char* expects =
      "haversine takes latitude (-pi/2 to pi/2) then longitude, in radians; great_circle takes "
      "degrees";
  static constexpr double half_turn = std::numbers::pi;
  static constexpr double radius = 1;
};

/// Degrees in, metres out, on a sphere of the Earth's mean radius.
struct GreatCircle : detail::Spherical<GreatCircle> {
  static constexpr const char* registered_name = "great_circle";
  static constexpr const char* expects =
      "great_circle takes latitude (-90 to 90) then longitude, in degrees";
  static constexpr double half_turn = 180;
  static constexpr double radius = 6371008.8;
};

}  // namespace nearmost
