// The searches of an index.
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <tuple>

#include "bindings.hpp"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

namespace nearmost::python {
namespace {

std::unique_ptr<Request> make_request(const std::optional<Contiguous<bool>>& allowed, int traversal,
                                      int threads, py::handle progress, bool counts_work, int match,
                                      const Integers& query_groups) {
  auto request = std::make_unique<Request>();
  request->options = {.traversal = static_cast<Traversal>(traversal),
                      .threads = threads,
                      .stats = counts_work ? &request->stats : nullptr,
                      .progress = progress_of(progress),
                      .match = static_cast<Match>(match),
                      .query_groups = span_of(query_groups)};
  if (query_groups) request->query_groups = *query_groups;
  if (allowed) {
    request->allowed = *allowed;
    request->options.allowed = span_of(*allowed);
  }
  return request;
}

/// Uninitialised. pybind11's constructor allocates twice more, which shows in one query of a tree.
template <class T>
py::array_t<T> new_array(std::span<const py::ssize_t> shape, int type) {
  PyObject* array = PyArray_SimpleNew(static_cast<int>(shape.size()), shape.data(), type);
  if (array == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::array_t<T>>(array);
}

/// (distances, indices), without the axis of queries if `flat`.
py::tuple nearest(const Searchable& index, const Queries& queries, std::size_t k, bool flat,
                  const SearchOptions& options) {
  const std::array both{static_cast<py::ssize_t>(index.check_query(queries, k)),
                        static_cast<py::ssize_t>(k)};
  const auto shape = std::span(both).subspan(flat ? 1 : 0);
  auto distances = new_array<double>(shape, NPY_FLOAT64);
  auto indices = new_array<std::int64_t>(shape, NPY_INT64);
  {
    const GilReleased released;
    index.query(queries, k, distances.mutable_data(), indices.mutable_data(), options);
  }
  return py::make_tuple(std::move(distances), std::move(indices));
}

struct PlainQuery {
  std::size_t columns;
  std::function<Searchable(const Rows&, const Progress&)> index_for;
};

py::object plain_query(const PlainQuery& target, std::span<PyObject* const, 4> arguments) {
  const auto [queries, k, max_distance, threads] =
      std::tuple(arguments[0], arguments[1], arguments[2], arguments[3]);
  const auto positive = [](PyObject* number) {
    int overflow = 0;
    const long value = PyLong_CheckExact(number) ? PyLong_AsLongAndOverflow(number, &overflow) : 0;
    return value > 0 && value <= INT32_MAX ? static_cast<int>(value) : 0;
  };
  // Only an exact ndarray will do, since a subclass may be a masked array.
  if (!PyArray_CheckExact(queries) || positive(k) == 0 || !PyFloat_CheckExact(max_distance) ||
      (threads != Py_None && positive(threads) == 0)) {
    return py::none();
  }
  const auto array = py::reinterpret_borrow<py::array>(queries);
  const std::optional<Rows> rows = view_of(array);
  if (!rows || rows->columns != target.columns) return py::none();
  const SearchOptions options{.max_distance = PyFloat_AS_DOUBLE(max_distance),
                              .threads = positive(threads),
                              .progress = progress_of()};
  return nearest(target.index_for(*rows, options.progress), *rows,
                 static_cast<std::size_t>(positive(k)), array.ndim() == 1, options);
}

py::tuple query(const Searchable& index, const std::optional<Rows>& queries, std::size_t k,
                const Contiguous<double>& max_distance, bool flat, Request& request) {
  request.options.max_distances = span_of(max_distance);
  return nearest(index, queries_of(queries), k, flat, request.options);
}

auto query_radius(const Searchable& index, const std::optional<Rows>& queries,
                  const Contiguous<double>& radius, bool by_row, bool distances, Request& request) {
  request.options.order = by_row ? Order::by_row : Order::nearest_first;
  request.options.distances = distances;
  const auto found = index.query_radius(queries_of(queries), span_of(radius), request.options);
  return std::tuple(found.offsets, found.distances, found.indices);
}

auto count_radius(const Searchable& index, const std::optional<Rows>& queries,
                  const Contiguous<double>& radius, const Request& request) {
  return index.count_radius(queries_of(queries), span_of(radius), request.options);
}

auto query_pairs(const Searchable& index, double radius, const Request& request) {
  const Pairs found = index.query_pairs(radius, request.options);
  return std::tuple(found.distances, found.indices);
}

auto query_box(const Searchable& index, const Rows& low, const Rows& high, const Request& request) {
  const BoxRows found = index.query_box(low, high, request.options);
  return std::tuple(found.offsets, found.indices);
}

}  // namespace

/// pybind11's dispatch costs as much as one query of a tree, so this is a bare CPython function.
py::object plain_query_of(std::size_t columns,
                          std::function<Searchable(const Rows&, const Progress&)> index_for) {
  constexpr auto call =
      +[](PyObject* owner, PyObject* const* arguments, Py_ssize_t count) -> PyObject* {
    try {
      if (count != 4) throw py::type_error("plain_query takes four arguments");
      const auto* held = static_cast<const PlainQuery*>(PyCapsule_GetPointer(owner, nullptr));
      return plain_query(*held, std::span<PyObject* const, 4>(arguments, 4)).release().ptr();
    } catch (const std::exception&) {
      // Rethrowing from a bound function has pybind11 turn the exception into Python's.
      const py::cpp_function rethrow(
          [error = std::current_exception()] { std::rethrow_exception(error); });
      return PyObject_CallNoArgs(rethrow.ptr());
    }
  };
  static PyMethodDef method{"plain_query", reinterpret_cast<PyCFunction>(call), METH_FASTCALL,
                            nullptr};
  const py::capsule owner(new PlainQuery{columns, std::move(index_for)},
                          [](void* held) { delete static_cast<PlainQuery*>(held); });
  return py::reinterpret_steal<py::object>(PyCFunction_New(&method, owner.ptr()));
}

void bind_searches(py::module_& module, IndexClass& index) {
  if (PyArray_ImportNumPyAPI() < 0) throw py::error_already_set();
  py::class_<Request>(module, "Request")
      .def(py::init(&make_request))
      .def("work", [](const Request& request) {
        const Stats& work = request.stats;
        return std::tuple(work.distances, work.measured, work.pruned, work.leaves, work.splits,
                          work.plans);
      });
  index.def("query", query)
      .def("plain_query",
           [](const Searchable& of) {
             return plain_query_of(of.columns(), [of](const Rows&, const Progress&) { return of; });
           })
      .def("query_box", query_box, WithoutGil())
      .def("query_radius", query_radius, WithoutGil())
      .def("count_radius", count_radius, WithoutGil())
      .def("query_pairs", query_pairs, WithoutGil());
}

}  // namespace nearmost::python
