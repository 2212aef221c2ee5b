// One thread's way from input rows to panels of codes.
#pragma once

#include "nearmost/detail/scan/dataset.hpp"
#include "nearmost/detail/scan/quantized/panels.hpp"
#include "nearmost/detail/scan/quantized/scalar_quantizer.hpp"

namespace nearmost::detail {

template <class K>
class Packer {
 public:
  /// The rows that one thread encodes at a time: whole panels, and enough for a quick gemm.
  static std::size_t chunk(const ScalarQuantizer<K>& quantizer) {
    return quantizer.projection() ? 192 : 64;
  }

  Packer(const Dataset& dataset, const ScalarQuantizer<K>& quantizer)
      : data_(dataset.data),
        reader_(dataset.space),
        stride_(quantizer.stride()),
        run_(quantizer.projection() ? chunk(quantizer) : abreast),
        batch_(quantizer.projection()
                   ? run_
                   : std::min(abreast, std::bit_floor(1 + 1024 / quantizer.columns()))),
        encoder_(quantizer, batch_),
        codes_(run_ * stride_ + simd::vector_bytes),
        roundings_(run_) {}

  /// Puts rows in panels that begin with row `origin`. Returns their largest error.
  double pack(Range rows, std::size_t origin, Panels<K>& panels) {
    if (rows.end % Panels<K>::rows != 0) panels.clear_panel_of(rows.end - origin);
    double error = 0;
    for (std::size_t first = rows.begin; first < rows.end; first += run_) {
      const std::size_t count = std::min(run_, rows.end - first);
      for (std::size_t i = 0; i < count; i += batch_)
        encode(first, {i, std::min(i + batch_, count)});
      for (std::size_t i = 0; i < count; ++i) error = std::max(error, roundings_[i].error);
      // Whatever lies past the last row is some earlier row's, or zero.
      for (std::size_t i = 0; i < count; i += abreast) {
        panels.put(first + i - origin, &codes_[i * stride_], stride_, &roundings_[i]);
      }
    }
    return error;
  }

 private:
  static constexpr std::size_t abreast = Panels<K>::abreast;

  /// Fills these slots of a run that begins with row `first`.
  void encode(std::size_t first, Range slots) {
    first += slots.begin;
    reader_.for_points(
        data_, {first, first + slots.size()},
        [&](std::size_t row, const auto* point) { encoder_.place(row - first, point); });
    encoder_.encode(slots.size(), Role::data, &codes_[slots.begin * stride_],
                    &roundings_[slots.begin]);
  }

  const Rows& data_;
  RowReader reader_;
  std::size_t stride_;
  std::size_t run_;    // of rows that are stored together
  std::size_t batch_;  // of rows that are encoded together
  typename ScalarQuantizer<K>::Encoder encoder_;
  std::vector<typename K::Code> codes_;
  std::vector<Rounding> roundings_;
};

}  // namespace nearmost::detail
