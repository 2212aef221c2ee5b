// Moves points into a crystal cell, and lists those of their images that may be within a radius of
// one of them.
//
// Let A hold the periodic lattice vectors, and B its dual basis as computed, so that a point x has
// the fractional coordinates f = B x. If an image of x_j, shifted by n cells, lies within r of x_i,
// then along each vector a, by the Cauchy-Schwarz inequality,
//
//     |f_j + n - f_i|  <=  |B_a| r  +  the error of B A' n.
//
// A cell so flat that B A' is not the identity to 1e-9 is refused, and each n is below 2^20. So
// adding 1e-9 of the sum of the shifts, and 1e-6 for the other roundings, covers that error.
#pragma once

#include "nearmost/detail/metric/mahalanobis.hpp"

namespace nearmost::detail {

class PeriodicImages {
 public:
  /// `given` holds the points, row-major. Only the lattice vectors numbered in `axes` are used.
  PeriodicImages(Row given, std::size_t columns, Row cell, std::vector<std::size_t> axes,
                 double radius, Job& job)
      : columns_(columns),
        axes_(std::move(axes)),
        cell_(cell.empty() ? std::vector<double>(square(columns))
                           : std::vector(cell.begin(), cell.end())),
        dual_(dual_basis()),
        wraps_(given.size()),
        wrapped_(given.begin(), given.end()) {
    const std::size_t count = given.size() / columns;
    // A column that no lattice vector touches is never rounded, however large its values are.
    double extent = radius;
    for (std::size_t at = 0; at < given.size(); ++at) {
      const auto touches = [&](std::size_t axis) {
        return cell_[axis * columns + at % columns] != 0;
      };
      if (std::ranges::any_of(axes_, touches))
        extent = std::max(extent, radius + std::abs(given[at]));
    }
    for (std::size_t i = 0; i < count; ++i) extent = std::max(extent, wrap_point(i, radius));
    // Each coordinate of an image, and of a pair's vector, takes a few roundings for each axis.
    reach_ = radius + 16 * unit_roundoff * cost::real(square(columns + 1)) * extent;
    list_images(count, job);
  }

  /// The points, each moved into the cell by whole lattice vectors.
  Rows wrapped() const {
    return Rows::dense(wrapped_.data(), wrapped_.size() / columns_, columns_);
  }
  /// The images, ascending by their points and then by their shifts.
  Rows images() const { return Rows::dense(images_.data(), owners_.size(), columns_); }
  /// Any pair within the radius has an image within this of its wrapped first point.
  double reach() const { return reach_; }
  std::size_t owner(std::size_t image) const { return owners_[image]; }
  /// The image that is the wrapped point itself.
  std::int64_t own_image(std::size_t point) const { return own_images_[point]; }

  /// The shifts of the pair of a point and an image are the image's less the point's.
  const std::int64_t* image_shifts(std::size_t image) const { return &shifts_[image * columns_]; }
  const std::int64_t* point_shifts(std::size_t point) const { return &wraps_[point * columns_]; }

  /// Adds shifts * cell to a vector, with the lattice vectors summed first, and in order. `columns`
  /// is the points' own number, which may be a std::integral_constant.
  template <class Count>
  void translate(double* vector, const std::int64_t* shifts, Count columns) const {
    for (std::size_t c = 0; c < columns; ++c) {
      double sum = 0;
      for (std::size_t axis = 0; axis < columns; ++axis)
        sum += simd::unfused(static_cast<double>(shifts[axis]) * cell_[axis * columns + c]);
      vector[c] += sum;
    }
  }

 private:
  static constexpr double max_images_of_point = 0x1p20;

  Row vector_of(std::size_t a) const { return Row(cell_).subspan(axes_[a] * columns_, columns_); }
  Row dual_of(std::size_t a) const { return Row(dual_).subspan(a * columns_, columns_); }
  double fraction(std::size_t point, std::size_t a) const {
    return dot(dual_of(a), Row(wrapped_).subspan(point * columns_, columns_));
  }

  /// By Gram-Schmidt: each dual vector is its lattice vector less its parts along the others.
  std::vector<double> dual_basis() const {
    std::vector<double> dual;
    for (std::size_t a = 0; a < axes_.size(); ++a) {
      std::vector<double> basis;  // orthonormal, with vector a's remainder last
      for (std::size_t step = 1; step <= axes_.size(); ++step) {
        const Row next = vector_of((a + step) % axes_.size());
        basis.insert(basis.end(), next.begin(), next.end());
        const std::span rest = std::span(basis).last(columns_);
        for (std::size_t b = 0; b < 2 * (step - 1); ++b) {  // twice, to cancel the rounding
          const Row unit = Row(basis).subspan(b % (step - 1) * columns_, columns_);
          const double along = dot(unit, rest);
          for (std::size_t c = 0; c < columns_; ++c) rest[c] -= along * unit[c];
        }
        const double size = length(rest);
        for (double& value : rest) value /= size;
      }
      const Row normal = Row(basis).last(columns_);
      const double height = dot(normal, vector_of(a));
      for (const double value : normal) dual.push_back(value / height);
      for (std::size_t b = 0; b < axes_.size(); ++b) {
        const double error = dot(Row(dual).last(columns_), vector_of(b)) - (a == b ? 1 : 0);
        if (std::abs(error) <= 1e-9 && std::abs(height) > 1e-9 * length(vector_of(a))) continue;
        throw_invalid(
            "the cell is singular: its periodic lattice vectors are zero or depend on each other");
      }
    }
    return dual;
  }

  /// Returns a bound on the size of the terms that this adds up, and that the shift of an image
  /// within the radius then does.
  double wrap_point(std::size_t point, double radius) {
    double size = 0;
    std::int64_t* wraps = &wraps_[point * columns_];
    for (std::size_t a = 0; a < axes_.size(); ++a) {
      const double cells = -std::floor(fraction(point, a));
      if (!(std::abs(cells) < 0x1p40))
        throw_invalid("row ", point, " of the points lies over 2^40 cells away");
      wraps[axes_[a]] = static_cast<std::int64_t>(cells);
      size += (std::abs(cells) + 2 + length(dual_of(a)) * radius) * length(vector_of(a));
    }
    translate(&wrapped_[point * columns_], wraps, columns_);
    return size;
  }

  void list_images(std::size_t count, Job& job) {
    // These bound the fractional coordinates that images may have.
    std::vector<Interval> sides(axes_.size());
    double each = 1;
    double spans = 0;
    for (std::size_t a = 0; a < sides.size(); ++a) {
      for (std::size_t i = 0; i < count; ++i) sides[a].cover({fraction(i, a), fraction(i, a)});
      const double cells = length(dual_of(a)) * reach_;
      sides[a] = {sides[a].low - cells, sides[a].high + cells};
      each *= 1 + 2 * cells;
      spans += 1 + sides[a].high - sides[a].low;
    }
    if (!(each <= max_images_of_point) || each * cost::real(count) > max_rows) {
      throw_invalid("the radius would need about ", std::round(each),
                    " periodic images of each of the ", count,
                    " points; use a smaller radius, and check the units and the skew of the cell");
    }
    require_memory(2 * each * cost::real(count * (32 * columns_ + 8)), "the periodic images",
                   "use a smaller radius");
    const double margin = 1e-6 + 1e-9 * spans;
    std::vector<std::int64_t> lowest(columns_);
    std::vector<std::int64_t> highest(columns_);
    Pacer pacer(job);
    for (std::size_t i = 0; i < count; ++i) {
      for (std::size_t a = 0; a < sides.size(); ++a) {
        lowest[axes_[a]] =
            static_cast<std::int64_t>(std::ceil(sides[a].low - margin - fraction(i, a)));
        highest[axes_[a]] =
            static_cast<std::int64_t>(std::floor(sides[a].high + margin - fraction(i, a)));
      }
      add_images(i, lowest, highest, pacer);
    }
  }

  /// Adds the point's images for all the shifts in a range, in lexicographic order.
  void add_images(std::size_t point, std::span<const std::int64_t> lowest,
                  std::span<const std::int64_t> highest, Pacer& pacer) {
    std::array<std::int64_t, max_ordered_columns> cells{};
    std::ranges::copy(lowest, cells.begin());
    for (std::size_t carry = columns_; carry > 0;) {
      pacer.add(columns_);
      if (cells == decltype(cells){}) own_images_.push_back(std::ssize(owners_));
      owners_.push_back(static_cast<Id>(point));
      for (std::size_t c = 0; c < columns_; ++c) {
        images_.push_back(wrapped_[point * columns_ + c]);
        shifts_.push_back(wraps_[point * columns_ + c] + cells[c]);
      }
      translate(&images_[images_.size() - columns_], cells.data(), columns_);
      for (carry = columns_; carry > 0 && ++cells[carry - 1] > highest[carry - 1]; --carry)
        cells[carry - 1] = lowest[carry - 1];
    }
  }

  std::size_t columns_;
  std::vector<std::size_t> axes_;
  std::vector<double> cell_;
  std::vector<double> dual_;         // a row for each of `axes_`
  std::vector<std::int64_t> wraps_;  // the shifts that bring each point into the cell
  std::vector<double> wrapped_;
  double reach_ = 0;
  std::vector<double> images_;
  std::vector<std::int64_t> own_images_;
  std::vector<Id> owners_;            // the point of each image
  std::vector<std::int64_t> shifts_;  // from that point as it was given
};

}  // namespace nearmost::detail
