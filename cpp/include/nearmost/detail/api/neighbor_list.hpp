// The definitions behind neighbor_list.hpp.
#pragma once

#include "nearmost/detail/methods/periodic_images.hpp"
#include "nearmost/kd_tree.hpp"
#include "nearmost/neighbor_list.hpp"

namespace nearmost {
namespace detail {

/// The numbers of the lattice vectors along which the points repeat.
inline std::vector<std::size_t> periodic_axes(const NeighborListOptions& options,
                                              std::size_t columns) {
  const auto& [cell, periodic, half, threads, progress] = options;
  if (!cell.empty() &&
      (cell.size() != columns * columns || !all_finite(cell.data(), cell.size()))) {
    throw_invalid("the cell must be a finite ", columns, " x ", columns,
                  " matrix, with one lattice vector a row");
  }
  if (!periodic.empty() && periodic.size() != columns) {
    throw_invalid("periodic has ", periodic.size(), " values, but the points have ", columns,
                  " columns");
  }
  std::vector<std::size_t> axes;
  for (std::size_t axis = 0; axis < columns && !cell.empty(); ++axis) {
    if (periodic.empty() || periodic[axis]) axes.push_back(axis);
  }
  return axes;
}

/// Decides, by its exact distance, whether each image that a search found belongs in the list.
struct ImagePairs {
  Row points;
  std::size_t columns;
  const PeriodicImages& images;
  const RadiusNeighbors& found;
  double radius;
  bool half;

  /// Calls use(second, shifts, distance, vector) for each of a point's pairs.
  template <class Use>
  void for_pairs_of(std::size_t first, const Use& use) const {
    std::int64_t shifts[max_ordered_columns];
    double vector[max_ordered_columns];
    for (std::int64_t at = found.offsets[first]; at < found.offsets[first + 1]; ++at) {
      const auto image = static_cast<std::size_t>(found.indices[static_cast<std::size_t>(at)]);
      const std::size_t second = images.owner(image);
      if (half && second < first) continue;
      std::int64_t leading = 0;  // the first shift that is not zero
      for (std::size_t c = 0; c < columns; ++c) {
        shifts[c] = images.shift(first, image, c);
        leading = leading == 0 ? shifts[c] : leading;
        vector[c] = points[second * columns + c] - points[first * columns + c];
      }
      if (second == first && (leading == 0 || (half && leading < 0))) continue;
      if (leading != 0) images.translate(vector, shifts);
      const double distance = length(Row(vector, columns));
      if (distance <= radius) use(second, shifts, distance, vector);
    }
  }

  NeighborList list(Job& job) const {
    const std::size_t count = points.size() / columns;
    const double cost = cost::copy_row(8 * columns * found.indices.size() / count);
    std::vector<std::size_t> starts(count + 1);
    job.for_ranges(count, cost, [&](Range part) {
      for (std::size_t i = part.begin; i < part.end; ++i)
        for_pairs_of(i, [&](auto...) { ++starts[i + 1]; });
    });
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    const std::size_t total = starts.back();
    require_memory(cost::real(total * (24 + 16 * columns)), "the neighbour list",
                   "use a smaller radius");
    NeighborList out{Buffer<std::int64_t>(total), Buffer<std::int64_t>(total),
                     Buffer<std::int64_t>(total * columns), Buffer<double>(total),
                     Buffer<double>(total * columns)};
    job.for_ranges(count, cost, [&](Range part) {
      for (std::size_t i = part.begin, at = starts[i]; i < part.end; ++i) {
        for_pairs_of(i, [&](std::size_t second, const std::int64_t* shifts, double distance,
                            const double* vector) {
          out.first[at] = static_cast<std::int64_t>(i);
          out.second[at] = static_cast<std::int64_t>(second);
          for (std::size_t c = 0; c < columns; ++c) {
            out.shifts[at * columns + c] = shifts[c];
            out.vectors[at * columns + c] = vector[c];
          }
          out.distances[at++] = distance;
        });
      }
    });
    return out;
  }
};

}  // namespace detail

NEARMOST_INLINE NeighborList neighbor_list(const Points& points, double radius,
                                           const NeighborListOptions& options) {
  using detail::throw_invalid;
  const std::size_t columns = points.columns;
  if (columns == 0 || columns > detail::max_ordered_columns || points.is_sparse()) {
    throw_invalid("a neighbour list takes dense points of 1 to ", detail::max_ordered_columns,
                  " columns");
  }
  if (!(radius >= 0) || std::isinf(radius))
    throw_invalid("radius must be finite and not negative, but is ", radius);
  const std::vector<std::size_t> axes = detail::periodic_axes(options, columns);
  if (points.rows == 0) return {};
  detail::Job job(options.threads, &options.progress, points.rows);
  Buffer<double> given(points.rows * columns);
  detail::MetricSpace(Euclidean{}, {points, job}, 1)
      .load(points, 0, points.rows, detail::Role::data, given.data());
  const detail::PeriodicImages images(given, columns, options.cell, axes, radius, job);
  const RadiusNeighbors found =
      KdTree(images.images(), {.threads = options.threads, .progress = options.progress})
          .query_radius(
              images.wrapped(), images.reach(),
              {.distances = false, .threads = options.threads, .progress = options.progress});
  job.advance(points.rows);
  return detail::ImagePairs{given, columns, images, found, radius, options.half}.list(job);
}

}  // namespace nearmost
