// A bitonic sorting network on vectors of doubles: more steps than a comparison sort, but no branch
// to mispredict.
#pragma once

#include "nearmost/detail/simd/masks.hpp"

namespace nearmost::detail {

/// Every comparison puts the smaller value first, so the count need not be a power of two: the
/// missing values act as infinite.
class NetworkSort {
 public:
  /// `count` is a multiple of the lanes. No value is NaN.
  [[gnu::flatten]] static void sort(double* values, std::size_t count) {
    for (std::size_t at = 0; at < count; at += lanes) {
      simd::store(values + at, sort_lanes<2>(simd::load(values + at)));
    }
    for (std::size_t run = lanes; run < count; run *= 2) {
      for (std::size_t first = 0; first + run < count; first += 2 * run) {
        merge(values + first, run, std::min(2 * run, count - first));
      }
    }
  }

 private:
  using V = simd::Doubles;
  static constexpr std::size_t lanes = simd::lanes<double>;

  /// Sorts each run of `Run` lanes, which must be bitonic.
  template <std::size_t Run>
  static V finish(V values) {
    if constexpr (Run > 1) values = finish<Run / 2>(simd::order_lanes<Run / 2>(values));
    return values;
  }

  template <std::size_t Run>
  static V sort_lanes(V values) {
    values = finish<Run / 2>(simd::order_lanes<Run - 1>(values));
    if constexpr (Run < lanes) values = sort_lanes<2 * Run>(values);
    return values;
  }

  /// Joins the first `run` values with the rest, both sorted.
  static void merge(double* values, std::size_t run, std::size_t count) {
    for (std::size_t at = run; at < count; at += lanes) {
      double* mirror = values + (2 * run - lanes - at);
      const V a = simd::load(mirror);
      const V b = simd::flip_lanes<lanes - 1>(simd::load(values + at));
      simd::store(mirror, simd::min(a, b));
      simd::store(values + at, simd::flip_lanes<lanes - 1>(simd::max(a, b)));
    }
    for (std::size_t gap = run / 2; gap >= lanes; gap /= 2) {
      for (std::size_t at = gap; at < count; at = (at + lanes) | gap) {
        const V a = simd::load(values + at - gap);
        const V b = simd::load(values + at);
        simd::store(values + at - gap, simd::min(a, b));
        simd::store(values + at, simd::max(a, b));
      }
    }
    for (std::size_t at = 0; at < count; at += lanes) {
      simd::store(values + at, finish<lanes>(simd::load(values + at)));
    }
  }
};

}  // namespace nearmost::detail
