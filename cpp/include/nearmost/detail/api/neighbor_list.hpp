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

  /// It lists every image at first, since all but those within a rounding error of the radius
  /// belong.
  NeighborList list(Job& job) const {
    const std::size_t count = points.size() / columns;
    std::vector<std::size_t> starts(count + 1);
    for (std::size_t i = 0; i < count; ++i) starts[i + 1] = starts[i] + images_near(i).size() - 1;
    NeighborList out = allocate(starts.back());
    std::atomic<bool> all_belong = true;
    job.for_ranges(count, cost::copy_row(8 * columns * starts.back() / count), [&](Range part) {
      for (std::size_t i = part.begin; i < part.end; ++i) {
        const Range pairs{starts[i], starts[i + 1]};
        const double farthest = columns == 3
                                    ? write(i, pairs, std::integral_constant<std::size_t, 3>{}, out)
                                    : write(i, pairs, columns, out);
        if (farthest > radius) all_belong = false;
      }
    });
    return all_belong ? out : without_far_pairs(out);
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

  /// Writes a point's pairs, and returns their largest distance. `width` is the columns. The random
  /// reads have short loops of their own, in which many of them overlap.
  template <class Count>
  [[gnu::flatten]] double write(std::size_t first, Range pairs, Count width,
                                NeighborList& out) const {
    const std::int64_t own = images.own_image(first);
    const std::int64_t* near_first = images_near(first).data();
    std::int64_t* __restrict shifts = out.shifts.data();
    double* __restrict vectors = out.vectors.data();
    for (const std::int64_t image : images_near(first)) {
      simd::prefetch(&points[images.owner(static_cast<std::size_t>(image)) * width]);
      simd::prefetch(images.image_shifts(static_cast<std::size_t>(image)));
    }
    for (std::size_t at = pairs.begin; at < pairs.end; ++at) {
      const std::int64_t* next = near_first + (at - pairs.begin);
      const auto image = static_cast<std::size_t>(next[*next < own ? 0 : 1]);
      const std::size_t second = images.owner(image);
      out.second[at] = static_cast<std::int64_t>(second);
      for (std::size_t c = 0; c < width; ++c) {
        shifts[at * width + c] = images.image_shifts(image)[c] - images.point_shifts(first)[c];
        vectors[at * width + c] = points[second * width + c] - points[first * width + c];
      }
    }
    double farthest = 0;
    for (std::size_t at = pairs.begin; at < pairs.end; ++at) {
      out.first[at] = static_cast<std::int64_t>(first);
      images.translate(vectors + at * width, shifts + at * width, width);
      out.distances[at] = length(Row(vectors + at * width, width));
      farthest = std::max(farthest, out.distances[at]);
    }
    return farthest;
  }

  NeighborList without_far_pairs(const NeighborList& all) const {
    const auto kept = [&]<class T>(Buffer<T> values, std::size_t width) {
      std::size_t size = 0;
      for (std::size_t pair = 0; pair < all.distances.size(); ++pair) {
        if (all.distances[pair] > radius) continue;
        for (std::size_t c = 0; c < width; ++c) values[size++] = values[pair * width + c];
      }
      return Buffer<T>(values.owner(), values.data(), size);
    };
    NeighborList some{kept(all.first, 1),
                      kept(all.second, 1),
                      kept(all.shifts, columns),
                      {},
                      kept(all.vectors, columns)};
    some.distances = kept(all.distances, 1);  // last, since this overwrites them
    return some;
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
