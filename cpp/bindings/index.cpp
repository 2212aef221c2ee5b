// Building an index, and reading its properties.
#include <cstddef>
#include <string>
#include <vector>

#include "bindings.hpp"
#include "native/native.hpp"

namespace nearmost::python {
namespace {

/// `metric` is "precomputed" for a table or a callable, which read none of the metric's settings.
Settings make_settings(const std::string& metric, const Parameters& parameters, int algorithm,
                       std::size_t leaf_size, std::vector<double> box_size, bool copy, int threads,
                       const Integers& groups, bool omits_nan,
                       std::optional<std::pair<std::size_t, std::size_t>> expect,
                       std::optional<int> first_filter) {
  return {{.metric = metric == "precomputed" ? Options().metric : make_metric(metric, parameters),
           .algorithm = static_cast<Algorithm>(algorithm),
           .leaf_size = leaf_size,
           .box_size = std::move(box_size),
           .copy = copy,
           .threads = threads,
           .progress = progress_of(),
           .expect = expect ? Workload{expect->first, expect->second} : Workload{},
           .first_filter =
               first_filter ? std::optional(static_cast<Plan>(*first_filter)) : std::nullopt,
           .groups = span_of(groups),
           .nan_policy = omits_nan ? NanPolicy::omit : NanPolicy::raise},
          groups};
}

Searchable build(Rows data, std::size_t borrowed_bytes, const Settings& settings, bool streams) {
  data.borrowed_bytes = borrowed_bytes;
  const GilReleased released;
  return streams ? build_streaming_index(data, settings.options)
                 : build_index(data, settings.options);
}

std::string metric_of(const Searchable& index) {
  const detail::MetricSpace* space = index.impl().space();
  return space == nullptr ? "precomputed" : space->metric().name();
}

Parameters parameters_of(const Searchable& index) {
  const detail::MetricSpace* space = index.impl().space();
  return space == nullptr ? Parameters{} : space->metric().parameters();
}

/// A float64 copy of the indexed rows, in either form that rows_of() takes.
py::object copy_of_rows(const Searchable& index) {
  detail::Job job;
  const Rows rows = index.impl().rows(job);
  if (rows.is_sparse()) {
    const auto stored = static_cast<py::ssize_t>(rows.stored_values());
    return py::make_tuple(py::array(stored, static_cast<const double*>(rows.values)),
                          py::array(static_cast<py::ssize_t>(rows.rows + 1), rows.offsets),
                          py::array(stored, rows.indices), rows.columns);
  }
  py::array_t<double> values({rows.rows, rows.columns});
  rows.read(0, rows.rows, values.mutable_data(), rows.columns);
  return std::move(values);
}

}  // namespace

void bind_index(py::module_& module, IndexClass& index) {
  py::class_<Settings>(module, "Settings").def(py::init(&make_settings));
  module.def("build", build);
  module.def("default_threads", default_threads);
  module.def("is_boolean", is_boolean);
  module.def("require_memory", detail::require_memory);
  index.def_property_readonly("size", &Searchable::size)
      .def_property_readonly("columns", &Searchable::columns)
      .def_property_readonly("nbytes", &Searchable::bytes)
      .def_property_readonly("algorithm",
                             [](const Searchable& of) { return static_cast<int>(of.algorithm()); })
      .def_property_readonly("omits_nan",
                             [](const Searchable& of) { return of.impl().omits_nan(); })
      .def_property_readonly("metric", metric_of)
      .def_property_readonly("parameters", parameters_of)
      .def("rows", copy_of_rows);
}

}  // namespace nearmost::python
