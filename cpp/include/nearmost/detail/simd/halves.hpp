// Widens half-precision numbers to float32, which is exact.
#pragma once

#include "nearmost/detail/simd/vectors.hpp"

#include <Eigen/Core>

namespace nearmost::simd {

inline void to_floats(const Eigen::half* from, std::size_t count, float* out) {
  std::size_t i = 0;
#if defined(__F16C__)
  for (; i + 8 <= count; i += 8) store(out + i, _mm256_cvtph_ps(load<__m128i>(from + i)));
#endif
  for (; i < count; ++i) out[i] = static_cast<float>(from[i]);
}

/// A bfloat16 is the top half of a float32.
inline void to_floats(const Eigen::bfloat16* from, std::size_t count, float* __restrict out) {
  for (std::size_t i = 0; i < count; ++i) {
    out[i] = std::bit_cast<float>(std::uint32_t{load<std::uint16_t>(from + i)} << 16U);
  }
}

}  // namespace nearmost::simd
