// Indexes whose distances come from the user: precomputed, or from a Python callable.
#include <cmath>
#include <cstddef>
#include <memory>

#include "bindings.hpp"
#include "nearmost/precomputed.hpp"

namespace nearmost::python {
namespace {

class CallableTable final : public detail::Table {
 public:
  /// Borrows the function.
  CallableTable(const Rows& rows, py::handle function, const Options& options)
      : Table(rows, options), function_(function) {}

 private:
  /// More would only queue for the GIL.
  std::size_t team(const Rows& /*queries*/, detail::Job& /*job*/) const override { return 1; }

  void feed(const Rows& queries, detail::Collector& collector, detail::Desk& desk,
            detail::Job& job) const override {
    const py::gil_scoped_acquire gil;
    const std::size_t query = collector.probe().number;
    for (detail::Id row = 0; row < size(); ++row) {
      if (!collector.wants(row)) continue;
      const double distance = number_of(function_(copy_of(queries, query), copy_of(data(), row)));
      if (!(distance > -detail::infinity)) {
        detail::refuse("the metric returned ", std::isnan(distance) ? "NaN" : "minus infinity",
                       " for query ", query, " and row ", row);
      }
      collector.offer(row, distance);
      ++desk.stats.distances;
      job.checkpoint();
    }
  }

  /// The function may keep or change what it is given.
  static py::array_t<double> copy_of(const Rows& table, std::size_t row) {
    py::array_t<double> values(static_cast<py::ssize_t>(table.columns));
    table.read(row, 1, values.mutable_data(), table.columns);
    return values;
  }

  static double number_of(const py::object& returned) {
    const double number = PyFloat_AsDouble(returned.ptr());
    if (PyErr_Occurred() == nullptr) return number;
    py::raise_from(PyExc_TypeError, "the metric must return one real number");
    throw py::error_already_set();
  }

  py::handle function_;
};

Searchable build_table(const Rows& data, py::handle function, bool copy, int threads) {
  const Options options{.copy = copy, .threads = threads, .progress = progress_of()};
  const py::gil_scoped_release released;
  if (function.is_none()) return Precomputed(data, options);
  return Searchable(std::make_shared<CallableTable>(data, function, options));
}

}  // namespace

py::object table_of(const Rows& data, py::handle function, bool copy, int threads) {
  py::object table = py::cast(build_table(data, function, copy, threads));
  // As an attribute, the garbage collector sees it, and can free a cycle that runs through it.
  table.attr("function") = function;
  return table;
}

void bind_tables(py::module_& module, IndexClass& index) {
  index.attr("function") = py::none();
  module.def("build_table", table_of);
}

}  // namespace nearmost::python
