// The parts of the core that take long to compile. Each is compiled once, apart from pybind11.
#pragma once

#include <string>

#include "nearmost/searchable.hpp"

namespace nearmost::python {

Searchable build_index(const Rows& data, const Options& options);

Metric make_metric(const std::string& name, const Parameters& parameters);
bool is_boolean(const std::string& metric);

}  // namespace nearmost::python
