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

  /// It first takes every image to be within the radius, as all but those within a rounding error
  /// of it are. If that was wrong, it writes the list again with the right counts.
  NeighborList list(Job& job) const {
    const std::size_t count = points.size() / columns;
    const double cost = cost::copy_row(8 * columns * found.indices.size() / count);
    std::vector<std::size_t> counts(count);
    for (std::size_t i = 0; i < count; ++i) counts[i] = images_near(i).size() - 1;
    while (true) {
      std::vector<std::size_t> starts(count + 1);
      std::partial_sum(counts.begin(), counts.end(), starts.begin() + 1);
      NeighborList out = allocate(starts.back());
      job.for_ranges(count, cost, [&](Range part) {
        for (std::size_t i = part.begin; i < part.end; ++i) {
          counts[i] = columns == 3
                          ? write(i, std::integral_constant<std::size_t, 3>{}, out, starts[i])
                          : write(i, columns, out, starts[i]);
        }
      });
      if (std::accumulate(counts.begin(), counts.end(), std::size_t{0}) == starts.back())
        return out;
    }
  }

  /// The images that were found near a point, itself among them. Images ascend by point and then by
  /// shifts, so a half list takes just those from the point itself on.
  std::span<const std::int64_t> images_near(std::size_t point) const {
    const std::int64_t* begin = found.indices.data() + found.offsets[point];
    const std::int64_t* end = found.indices.data() + found.offsets[point + 1];
    return {half ? std::lower_bound(begin, end, images.own_image(point)) : begin, end};
  }

  NeighborList allocate(std::size_t pairs) const {
    require_memory(cost::real(pairs * (24 + 16 * columns)), "the neighbour list",
                   "use a smaller radius");
    return {Buffer<std::int64_t>(pairs), Buffer<std::int64_t>(pairs),
            Buffer<std::int64_t>(pairs * columns), Buffer<double>(pairs),
            Buffer<double>(pairs * columns)};
  }

  /// Writes a point's pairs from `start` on, and returns their number. `width` is the columns.
  template <class Count>
  [[gnu::flatten]] std::size_t write(std::size_t first, Count width, NeighborList& out,
                                     std::size_t start) const {
    std::int64_t shifts[max_ordered_columns];
    double vector[max_ordered_columns];
    std::size_t at = start;
    for (const std::int64_t number : images_near(first)) {
      const auto image = static_cast<std::size_t>(number);
      const std::size_t second = images.owner(image);
      for (std::size_t c = 0; c < width; ++c) {
        shifts[c] = images.image_shifts(image)[c] - images.point_shifts(first)[c];
        vector[c] = points[second * width + c] - points[first * width + c];
      }
      images.translate(vector, shifts, width);
      const double distance = length(Row(vector, width));
      if (!(distance <= radius) || number == images.own_image(first)) continue;
      out.first[at] = static_cast<std::int64_t>(first);
      out.second[at] = static_cast<std::int64_t>(second);
      for (std::size_t c = 0; c < width; ++c) {
        out.shifts[at * width + c] = shifts[c];
        out.vectors[at * width + c] = vector[c];
      }
      out.distances[at++] = distance;
    }
    return at - start;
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
