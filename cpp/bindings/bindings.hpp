// What the binding files share. A bound function may take Rows or a Request, and return a Buffer.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <memory>
#include <optional>
#include <span>
#include <utility>

#include "gil.hpp"
#include "nearmost/searchable.hpp"

namespace py = pybind11;

namespace nearmost::python {

using IndexClass = py::class_<Searchable>;
using WithoutGil = py::call_guard<GilReleased>;
template <class T>
using Contiguous = py::array_t<T, py::array::c_style>;

template <class T>
std::span<const T> span_of(const Contiguous<T>& values) {
  return {values.data(), static_cast<std::size_t>(values.size())};
}

/// Keeps an object alive. Any thread may copy or drop the result, without the GIL.
std::shared_ptr<const py::object> hold(py::object object);

/// A view, without an owner, of an aligned float64, float32, float16, uint8 or int8 array of two
/// dimensions, or of one as a single row. Empty for any other array.
std::optional<Rows> view_of(const py::array& array);

/// The rows of such an array, of a CSR tuple (values, offsets, indices, columns), or of a tuple
/// (values, columns) of packed bits or bfloat16 values.
std::optional<Rows> rows_of(py::handle source);

/// A Progress that checks for Ctrl-C, and calls `callback` unless it is None.
Progress progress_of(py::handle callback = Py_None);

/// The options of one search, and what they point to.
struct Request {
  SearchOptions options;
  Stats stats;
  py::object allowed;
  py::object query_groups;
};

using Integers = std::optional<Contiguous<std::int64_t>>;

inline std::span<const std::int64_t> span_of(const Integers& values) {
  return values ? span_of(*values) : std::span<const std::int64_t>();
}

/// The options of one build, and what they point to.
struct Settings {
  Options options;
  Integers groups;
};

/// A bare CPython function query(queries, k, max_distance, threads), which takes only arguments
/// that need no conversion, and gives None for any others. It searches index_for(queries).
py::object plain_query_of(std::size_t columns,
                          std::function<Searchable(const Rows&, const Progress&)> index_for);

inline Queries queries_of(const std::optional<Rows>& rows) {
  return rows ? Queries(*rows) : Queries(self);
}

/// An index of precomputed distances or, unless `function` is None, of rows that it measures.
Searchable table_of(const Rows& data, py::handle function, const Options& options);
/// The Python object of an index whose distances come from `function`.
py::object with_function(const Searchable& index, py::handle function);

void bind_blas();
void bind_estimates(py::module_& module, IndexClass& index);
void bind_tree_arrays(IndexClass& index);
void bind_index(py::module_& module, IndexClass& index);
void bind_containers(py::module_& module);
void bind_dynamic(py::module_& module);
void bind_neighbor_list(py::module_& module);
void bind_merge(py::module_& module);
void bind_pair_counts(IndexClass& index);
void bind_searches(py::module_& module, IndexClass& index);
void bind_sparse_order(py::module_& module);
void bind_storage(py::module_& module, IndexClass& index);
void bind_tables(py::module_& module, IndexClass& index);

}  // namespace nearmost::python

namespace pybind11::detail {

template <>
struct type_caster<nearmost::Rows> {
  PYBIND11_TYPE_CASTER(nearmost::Rows, const_name("Rows"));

  bool load(handle source, bool /*convert*/) {
    auto rows = nearmost::python::rows_of(source);
    if (rows) value = std::move(*rows);
    return rows.has_value();
  }
};

/// The array shares the buffer's memory.
template <class T>
struct type_caster<nearmost::Buffer<T>> {
  PYBIND11_TYPE_CASTER(nearmost::Buffer<T>, const_name("numpy.ndarray"));

  static handle cast(const nearmost::Buffer<T>& buffer, return_value_policy /*policy*/,
                     handle /*parent*/) {
    using Owner = std::shared_ptr<const void>;
    const capsule owner(new Owner(buffer.owner()),
                        [](void* held) { delete static_cast<Owner*>(held); });
    return array_t<T>(static_cast<ssize_t>(buffer.size()), buffer.data(), owner).release();
  }
};

}  // namespace pybind11::detail
