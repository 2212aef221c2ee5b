// The definitions behind metrics.hpp.
#pragma once

#include "nearmost/detail/metric/registry.hpp"
#include "nearmost/metrics.hpp"

namespace nearmost {

NEARMOST_INLINE Metric metric_named(std::string_view name, const Parameters& parameters) {
  const detail::MetricEntry& entry = detail::metric_entry(name);
  for (const auto& [key, values] : parameters) {
    if (std::count(entry.parameters.begin(), entry.parameters.end(), key) == 0) {
      detail::throw_invalid("metric '", name, "' has no parameter '", key,
                            "'; its parameters are: ", detail::joined(entry.parameters),
                            key == "p" ? " (did you mean metric 'minkowski'?)" : "");
    }
    if (values.empty()) detail::throw_invalid("the metric parameter '", key, "' is empty");
  }
  return entry.make(parameters);
}

}  // namespace nearmost
