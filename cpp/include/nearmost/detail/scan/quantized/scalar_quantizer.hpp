// Scalar quantization: rounds points to integer coordinates, and bounds how far that moves them.
//
// A point is centred, scaled, perhaps projected, and clipped to a box or a ball. None of those
// lengthens a difference beyond the scale, so outliers cost only their own precision. If rounding
// then moves two points by e and f, the triangle inequality gives, for the norm S between them,
//
//     scale * S  >=  (norm between the codes) - e - f.
#pragma once

#include "nearmost/detail/core/buffer.hpp"
#include "nearmost/detail/scan/quantized/kernels.hpp"
#include "nearmost/detail/scan/quantized/projection.hpp"
#include "nearmost/detail/scan/sample_stats.hpp"

namespace nearmost::detail {

/// What is known of one point's codes, in quantization steps.
struct Rounding {
  double error = 0;       ///< the most that rounding moved the point
  double clipped = 0;     ///< about how far clipping moved it
  std::int32_t bias = 0;  ///< the point's own term in the kernel's sum
};

template <class K>
class ScalarQuantizer {
 public:
  using Code = typename K::Code;

  /// `projection` may be null.
  ScalarQuantizer(const SampleStats& sample, std::shared_ptr<const Projection> projection)
      : projection_(std::move(projection)),
        frame_(frame_for(projection_ ? projection_->extent() : sample.extent())),
        columns_(projection_ ? projection_->rank() : sample.columns()) {}

  /// The quantizer that made these codes.
  explicit ScalarQuantizer(const StoredCodes& codes)
      : projection_(codes.basis.empty() ? nullptr : std::make_shared<Projection>(codes)),
        frame_{{codes.centre.begin(), codes.centre.end()}, codes.settings.scale},
        columns_(codes.columns()) {}

  /// The inverse of that constructor.
  void describe(StoredCodes& codes) const {
    codes.centre = Buffer<double>::copy_of(frame_.centre);
    codes.settings.scale = frame_.scale;
    if (projection_) projection_->describe(codes);
  }

  double scale() const { return frame_.scale; }
  std::size_t columns() const { return columns_; }
  std::size_t stride() const { return code_stride(columns_); }
  const Projection* projection() const { return projection_.get(); }

  /// A bound on the error of nearly every point.
  double usual_error() const {
    const auto d = static_cast<double>(columns_);
    const double l2 = std::min(std::sqrt(d) / 2, std::sqrt(d / 12) + 0.6);
    const double l1 = std::min(d / 2, d / 4 + 0.65 * std::sqrt(d));
    return with_float_error(K::norm == Norm::l2 ? l2 : K::norm == Norm::l1 ? l1 : 0.5);
  }

  /// Four standard deviations of what rounding adds to a norm.
  double noise() const {
    return 1.6 * (K::norm == Norm::l1 ? std::sqrt(static_cast<double>(columns_)) : 1);
  }

  /// Quantizes a batch of points at a time, for one thread.
  class Encoder {
   public:
    Encoder(const ScalarQuantizer& quantizer, std::size_t max_points)
        : quantizer_(quantizer),
          columns_(quantizer.frame_.centre.size()),
          stride_(round_up(columns_, 16)),
          placed_(max_points * stride_),
          projected_(quantizer.projection_ ? max_points * quantizer.stride() : 0),
          codes_(max_points * quantizer.stride() + simd::vector_bytes),
          roundings_(max_points) {
      std::ranges::fill(placed_, 0.0F);
    }

    template <class T>
    void set_point(std::size_t i, const T* point) {
      quantizer_.frame_.place(point, 1e6, &placed_[i * stride_]);
    }

    /// Encodes the first `count` points that were set.
    void encode(std::size_t count, Role role) {
      const std::size_t stride = quantizer_.stride();
      const double error = quantizer_.projection_ ? project(count) : 0;
      float* points = quantizer_.projection_ ? projected_.data() : placed_.data();
      for (std::size_t i = 0; i < count; ++i) {
        roundings_[i] = quantizer_.round(points + i * stride, role, &codes_[i * stride]);
        roundings_[i].error += error;
      }
    }

    const Code* codes(std::size_t i) const { return &codes_[i * quantizer_.stride()]; }
    const Rounding& rounding(std::size_t i) const { return roundings_[i]; }

   private:
    /// Returns the most that this adds to a point's error.
    double project(std::size_t count) {
      const Projection& projection = *quantizer_.projection_;
      const double radius = 1.25 * projection.extent().radius * quantizer_.scale();
      for (std::size_t i = 0; i < count; ++i) clip(&placed_[i * stride_], stride_, radius);
      projection.apply(
          matrix_view(placed_.data(), count, columns_, stride_),
          matrix_view(projected_.data(), count, projection.rank(), quantizer_.stride()));
      return radius * (1.01 * projection.error() + clip_error(stride_));
    }

    const ScalarQuantizer& quantizer_;
    std::size_t columns_;  // before the projection
    std::size_t stride_;
    Buffer<float> placed_;
    Buffer<float> projected_;
    std::vector<Code> codes_;
    std::vector<Rounding> roundings_;
  };

 private:
  static constexpr bool limits_length = std::is_same_v<K, ShortProducts>;
  static constexpr std::size_t lanes = simd::lanes<float>;

  /// Leaves headroom for the points that the sample missed, though little in 8 bits. If the kernel
  /// wraps, the sample's diameter in each half of the columns must also fit a 16-bit sum.
  static Frame frame_for(const Extent& extent) {
    const double headroom = sizeof(Code) == 1 ? 1.06 : 2;
    double scale = K::limit / headroom / (limits_length ? extent.radius : extent.half_side);
    if (K::wraps) scale = std::min(scale, std::sqrt(0x1p17) / 1.15 / extent.half_diameter);
    return {extent.centre, scale};
  }

  /// Moves a point into the ball of this radius, and returns how far.
  static double clip(float* point, std::size_t count, double radius) {
    simd::Floats squares{};
    for (std::size_t c = 0; c < count; c += lanes)
      squares += square(simd::load<simd::Floats>(point + c));
    const auto squared = static_cast<double>(simd::sum(squares));
    if (squared <= square(radius)) return 0;
    const auto factor = static_cast<float>(radius / std::sqrt(squared));
    for (std::size_t c = 0; c < count; ++c) point[c] *= factor;
    return std::sqrt(squared) - radius;
  }

  /// How far clip() and the conversion to float can leave a point from its exact place, in
  /// radii: the length is good to half the roundings in one lane of its sum.
  static double clip_error(std::size_t count) {
    return static_cast<double>(count / lanes + 16) * 0x1p-24;
  }

  template <class V>
  static V add_gap(V total, V gap) {
    if constexpr (K::norm == Norm::l2) return total + gap * gap;
    gap = simd::max(gap, -gap);
    return K::norm == Norm::l1 ? total + gap : simd::max(total, gap);
  }

  static double reduced_to_norm(simd::Floats total) {
    if constexpr (K::norm == Norm::max) return static_cast<double>(simd::highest(total));
    const auto sum = static_cast<double>(simd::sum(total));
    return K::norm == Norm::l2 ? std::sqrt(sum) : sum;
  }

  /// Widens a computed rounding error into a proven one. The conversion to float moves each
  /// coordinate by 2^-24 of the limit at most, and the sum that gives the error is good to 2^-24
  /// for each term in a lane.
  double with_float_error(double error) const {
    const auto d = static_cast<double>(columns_);
    const double spread = K::norm == Norm::l1 ? d : K::norm == Norm::l2 ? std::sqrt(d) : 1;
    return error * 1.001 + 1e-3 +
           K::limit * (limits_length ? clip_error(stride()) : spread * 0x1p-23);
  }

  /// Clips and rounds one centred and scaled point, and writes its codes.
  Rounding round(float* point, Role role, Code* codes) const {
    using simd::Floats;
    constexpr float shift = 0x1.8p23F;  // adding it leaves no fraction

    const bool negates = K::norm == Norm::l2 && role == Role::queries;
    Rounding rounding;
    if constexpr (limits_length) rounding.clipped = clip(point, stride(), K::limit);
    Floats errors{};
    Floats clips{};
    simd::Ints squares{};
    simd::Ints sums{};
    for (std::size_t c = 0; c < stride(); c += lanes) {
      const auto given = simd::load<Floats>(point + c);
      const Floats clamped = simd::clamp(given, static_cast<float>(K::limit));
      const Floats rounded = (clamped + shift) - shift;
      const simd::Ints code = simd::truncate(rounded);
      errors = add_gap(errors, clamped - rounded);
      clips = add_gap(clips, given - clamped);
      squares += code * code;
      sums += code;
      simd::store_narrowed(codes + c, negates ? -code : offset(code));
    }
    rounding.error = with_float_error(reduced_to_norm(errors));
    if (role == Role::queries) rounding.clipped += reduced_to_norm(clips);
    if constexpr (K::norm == Norm::l2) {
      const auto bias_of = [&](simd::Ints lanes_in) {
        return (simd::sum(squares & lanes_in) + 1) / 2 +
               (negates ? K::row_offset * simd::sum(sums & lanes_in) : 0);
      };
      const simd::Ints upper = -half_of(simd::lane_numbers<simd::Ints>());
      rounding.bias =
          K::wraps ? packed_halves(bias_of(~upper), bias_of(upper)) : bias_of(~simd::Ints{});
    }
    return rounding;
  }

  /// Adds the row offset, giving a byte above 127 as the int8 with the same bits.
  static simd::Ints offset(simd::Ints code) {
    code += K::row_offset;
    return sizeof(Code) == 1 && K::row_offset != 0 ? (code ^ 128) - 128 : code;
  }

  std::shared_ptr<const Projection> projection_;
  Frame frame_;
  std::size_t columns_;
};

}  // namespace nearmost::detail
