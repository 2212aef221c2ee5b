// Plain norms between points, boxes and blocks of points.
#pragma once

#include "nearmost/detail/metric/periodic.hpp"
#include "nearmost/detail/tree/tree.hpp"

namespace nearmost::detail {

/// Adds up the gaps, which are the differences in each column, to a reduced distance: the norm,
/// squared if it is L2. `Fixed` is the column count, or 0 if that is known only at run time. V is a
/// double or a vector of them.
template <Norm Kind, bool IsPeriodic, std::size_t Fixed = 0>
class NormKernel {
 public:
  NormKernel(std::size_t columns, std::vector<PeriodicColumn> periods)
      : columns_(columns), periods_(std::move(periods)) {}

  std::size_t columns() const { return Fixed == 0 ? columns_ : Fixed; }

  template <class V>
  static V norm_to_reduced(V norm) {
    return Kind == Norm::l2 ? norm * norm : norm;
  }

  template <class V>
  static V reduced_to_norm(V reduced) {
    return Kind == Norm::l2 ? simd::sqrt(reduced) : reduced;
  }

  /// The reduced distance for the gaps that gap(column) returns, of either sign. Up to 16 columns,
  /// `Exact` gives the same bits as the metric's own sum, fold_columns().
  template <bool Exact = false, class Gap>
  auto total(Gap gap) const {
    using V = decltype(gap(0));
    const auto exact = [&](std::size_t c) {
      return Exact ? simd::unfused(term(gap(c))) : term(gap(c));
    };
    V even = exact(0);
    if constexpr (Fixed > 0) {
      simd::unrolled<Fixed - 1>([&](std::size_t c) { even = join(even, exact(c + 1)); });
      return even;
    }
    std::size_t c = 1;
    if (columns_ > 16) {  // two chains of additions run side by side
      V odd{};
      for (; c + 1 < columns_; c += 2) {
        odd = join(odd, term(gap(c)));
        even = join(even, term(gap(c + 1)));
      }
      even = join(even, odd);
    }
    for (; c < columns_; ++c) even = join(even, exact(c));
    return even;
  }

  /// The gap between two coordinates that differ by `difference`.
  template <class V>
  V gap(V difference, std::size_t column) const {
    if constexpr (!IsPeriodic) return difference;
    return periodic_gap(simd::abs(difference), periods_[column].period);
  }

  /// The smallest gap between a coordinate in [low, high] and one in [from, to].
  template <class V>
  V min_gap(V low, V high, double from, double to, std::size_t column) const {
    const V direct = simd::max(simd::max(low - to, from - high), V{});
    if constexpr (!IsPeriodic) return direct;
    return min_periodic_gap(direct, simd::max(to - low, high - from), column);
  }

  /// At least the gap between any coordinate in `a` and any in `b`.
  double max_gap(Interval a, Interval b, std::size_t column) const {
    const double direct = std::max(a.high - b.low, b.high - a.low);
    if constexpr (!IsPeriodic) return direct;
    const double period = periods_[column].period;
    const double nearest = std::max(a.low - b.high, b.low - a.high);
    return simd::min(simd::min(std::max(period - nearest, direct - period), period / 2), direct);
  }

  /// At most the reduced distance to any point on the other side of the node's split plane. In a
  /// periodic box, the far end of the points' extent may be nearer than the plane.
  double to_split_plane(const double* point, const Node& node) const {
    const double at = point[node.column];
    const double direct = std::abs(at - node.split_value);
    if constexpr (!IsPeriodic) return norm_to_reduced(direct);
    const Interval extent = periods_[node.column].extent;
    const double farthest = at > node.split_value ? at - extent.low : extent.high - at;
    return norm_to_reduced(min_periodic_gap(direct, farthest, node.column));
  }

  /// The reduced distances from the point to a vector of positions that lies within one block.
  template <class T>
  simd::Doubles to_positions(const T* points, const double* point, std::size_t position) const {
    const T* first = points + Tree::offset(position, columns());
    return total<true>([&](std::size_t c) {
      return gap(simd::widen(first + c * Tree::block_size) - point[c], c);
    });
  }

 private:
  /// At most periodic_gap() of any size in [low, high]. Rounding is monotone, so that holds for the
  /// computed values too.
  template <class V>
  V min_periodic_gap(V low, V high, std::size_t column) const {
    const double period = periods_[column].period;
    return simd::min(simd::max(simd::max(low - period, V{}), period - high), low);
  }

  template <class V>
  static V term(V gap) {
    return Kind == Norm::l2 ? gap * gap : simd::abs(gap);
  }

  template <class V>
  static V join(V a, V b) {
    return Kind == Norm::max ? simd::max(a, b) : a + b;
  }

  std::size_t columns_;
  std::vector<PeriodicColumn> periods_;
};

}  // namespace nearmost::detail
