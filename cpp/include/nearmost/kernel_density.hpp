// Kernel density estimates from any index.
#pragma once

#include "nearmost/detail/platform/push_macros.hpp"

#include "nearmost/searchable.hpp"

namespace nearmost {

struct DensityOptions {
  Kernel kernel = Kernel::gaussian;
  std::span<const double> weights = {};  ///< one for each row, or empty for weights of 1
  /// Each density is within atol + rtol * itself of the plain sum, apart from rounding.
  double atol = 0;
  double rtol = 0;
  int threads = 0;
  Stats* stats = nullptr;
  Progress progress = {};
};

/// For each query, the logarithm of the weighted sum over the rows of a kernel of their distance.
/// The kernel integrates to 1 in Euclidean space, so the density integrates to the total weight.
/// The result stays finite however far a query lies, unless the kernel is 0 there.
NEARMOST_INLINE Buffer<double> log_kernel_density(const Searchable& index, const Points& points,
                                                  double bandwidth,
                                                  const DensityOptions& options = {});

}  // namespace nearmost

#ifndef NEARMOST_COMPILED
#include "nearmost/detail/api/kernel_density.hpp"
#endif

#include "nearmost/detail/platform/pop_macros.hpp"
