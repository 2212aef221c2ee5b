// How a metric lets trees and filters rule rows out.
//
// A metric may map each row to a point such that a plain norm between two points tracks the
// distance between their rows. With S that norm, taken exactly between the points as stored, and D
// the distance as returned, it promises
//
//     low * to_norm(D) - slack  <=  S  <=  high * to_norm(D) + slack
//
// for a to_norm() that never decreases. The relative rounding error of a sum over the columns may
// be left out, because BoundConverter allows for it.
#pragma once

#include "nearmost/detail/core/basics.hpp"

namespace nearmost::detail {

enum class Norm : std::uint8_t { l1, l2, max };

struct Embedding {
  Norm norm = Norm::l2;
  std::size_t columns = 0;
  double low = 1;
  double high = 1;
};

/// The part of the promise that depends on the query.
struct QueryBounds {
  double slack = 0;             ///< infinite if no promise holds for this query
  double size = 1;              ///< handed back to to_norm()
  bool is_equidistant = false;  ///< every row is at exactly `min_distance`
  double min_distance = 0;      ///< no row is nearer than this
  double wrap_slack = 0;        ///< more slack, unless gaps are rounded just as the metric does
};

}  // namespace nearmost::detail
