// The built-in metrics.
#include "nearmost/metrics.hpp"
#include "native.hpp"

namespace nearmost::python {

Metric make_metric(const std::string& name, const Parameters& parameters) {
  return metric_named(name, parameters);
}

Metric make_fitted_metric(const std::string& name, const Parameters& parameters) {
  return detail::fitted_metric(name, parameters);
}

bool is_boolean(const std::string& metric) { return detail::metric_entry(metric).boolean; }

}  // namespace nearmost::python
