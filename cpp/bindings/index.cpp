// Building an index, and what it tells of itself.
#include <cstddef>
#include <string>
#include <vector>

#include "bindings.hpp"
#include "native/native.hpp"

namespace nearmost::python {
namespace {

Searchable build(const Rows& data, const std::string& metric, const Parameters& parameters,
                 int algorithm, std::size_t leaf_size, std::vector<double> box_size, bool copy,
                 int threads, std::optional<std::pair<std::size_t, std::size_t>> expect) {
  const Options options{.metric = make_metric(metric, parameters),
                        .algorithm = static_cast<Algorithm>(algorithm),
                        .leaf_size = leaf_size,
                        .box_size = std::move(box_size),
                        .copy = copy,
                        .threads = threads,
                        .progress = progress_of(),
                        .expect = expect ? Workload{expect->first, expect->second} : Workload{}};
  const py::gil_scoped_release released;
  return build_index(data, options);
}

std::string metric_of(const Searchable& index) {
  const detail::Space* space = index.engine().space();
  return space == nullptr ? "precomputed" : space->measure().name();
}

Parameters parameters_of(const Searchable& index) {
  const detail::Space* space = index.engine().space();
  return space == nullptr ? Parameters{} : space->measure().parameters();
}

}  // namespace

void bind_index(py::module_& module, IndexClass& index) {
  module.def("build", build);
  module.def("default_threads", default_threads);
  module.def("is_boolean", is_boolean);
  index.def_property_readonly("size", &Searchable::size)
      .def_property_readonly("columns", &Searchable::columns)
      .def_property_readonly("nbytes", &Searchable::bytes)
      .def_property_readonly("algorithm",
                             [](const Searchable& of) { return static_cast<int>(of.algorithm()); })
      .def_property_readonly("metric", metric_of)
      .def_property_readonly("parameters", parameters_of);
}

}  // namespace nearmost::python
