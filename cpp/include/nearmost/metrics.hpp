// The built-in metrics, as types such as Manhattan and by name. docs/metrics.md defines them.
#pragma once

#include "nearmost/detail/platform/push_macros.hpp"

#include "nearmost/detail/metric/angular.hpp"
#include "nearmost/detail/metric/boolean.hpp"
#include "nearmost/detail/metric/inner_product.hpp"
#include "nearmost/detail/metric/mahalanobis.hpp"
#include "nearmost/detail/metric/nan_euclidean.hpp"
#include "nearmost/detail/metric/ratios.hpp"
#include "nearmost/detail/metric/spherical.hpp"
#include "nearmost/detail/metric/weighted_norms.hpp"

namespace nearmost {

/// The built-in metric with this name. A bad name or parameter gets an error that lists the valid
/// ones.
NEARMOST_INLINE Metric metric_named(std::string_view name, const Parameters& parameters = {});

}  // namespace nearmost

#ifndef NEARMOST_COMPILED
#include "nearmost/detail/api/metrics.hpp"
#endif

#include "nearmost/detail/platform/pop_macros.hpp"
