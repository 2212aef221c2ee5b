// Python's arrays as the core's Rows.
#include <bit>
#include <cstddef>
#include <cstdint>

#include "bindings.hpp"

namespace nearmost::python {
namespace {

constexpr int float16_number = 23;      // NumPy's NPY_HALF
constexpr int long_double_number = 13;  // and its NPY_LONGDOUBLE

template <Storable T>
std::optional<Rows> typed_view(const py::array& array) {
  const py::ssize_t last = array.ndim() - 1;
  const py::ssize_t* shape = array.shape();
  const py::ssize_t* strides = array.strides();
  Rows rows = Rows::dense(static_cast<const T*>(array.data()),
                          last == 0 ? 1 : static_cast<std::size_t>(shape[0]),
                          static_cast<std::size_t>(shape[last]));
  constexpr py::ssize_t size = sizeof(T);
  // NumPy leaves the stride of an axis of length one arbitrary, even in an aligned array.
  const py::ssize_t row_bytes = rows.rows > 1 ? strides[0] : rows.row_stride * size;
  const py::ssize_t column_bytes = rows.columns > 1 ? strides[last] : size;
  if ((reinterpret_cast<std::intptr_t>(array.data()) | row_bytes | column_bytes) % size != 0) {
    return {};
  }
  rows.row_stride = row_bytes / size;
  rows.column_stride = column_bytes / size;
  return rows;
}

Rows sparse_view(const py::tuple& parts) {
  if (!Contiguous<double>::check_(parts[0]) || !Contiguous<std::int64_t>::check_(parts[1]) ||
      !Contiguous<std::int64_t>::check_(parts[2])) {
    throw py::type_error("sparse rows need contiguous float64 values and int64 positions");
  }
  const Contiguous<double> values(parts[0]);
  const Contiguous<std::int64_t> offsets(parts[1]);
  const Contiguous<std::int64_t> indices(parts[2]);
  const py::ssize_t rows = offsets.size() - 1;
  if (offsets.at(rows) > std::min(values.size(), indices.size())) {
    detail::throw_invalid("the offsets of the sparse matrix lead past the end of its values");
  }
  return Rows::sparse(values.data(), offsets.data(), indices.data(), static_cast<std::size_t>(rows),
                      parts[3].cast<std::size_t>());
}

/// An array of uint8 that holds packed bits, or else of uint16 that holds bfloat16 values.
std::optional<Rows> encoded_view(const py::array& array, std::size_t columns) {
  if (array.itemsize() == 2) return typed_view<Eigen::bfloat16>(array);
  Rows bits = typed_view<std::uint8_t>(array)->as_bits(columns);
  if (bits.bytes_of_bits().columns != static_cast<std::size_t>(array.shape(1))) return {};
  return bits;
}

}  // namespace

std::shared_ptr<const py::object> hold(py::object object) {
  return {new py::object(std::move(object)),
          [](const py::object* held) { with_gil([held] { delete held; }); }};
}

std::optional<Rows> view_of(const py::array& array) {
  if (array.ndim() != 1 && array.ndim() != 2) return {};
  const py::dtype type = array.dtype();
  // The machine's own byte order may be labelled '=', '|' or by its name.
  if (type.byteorder() == (std::endian::native == std::endian::little ? '>' : '<')) return {};
  switch (type.num()) {
    case py::dtype::num_of<double>():
      return typed_view<double>(array);
    case long_double_number:
      // On Windows and Apple silicon it is float64 by another name, which NumPy does not convert.
      return type.itemsize() == 8 ? typed_view<double>(array) : std::nullopt;
    case py::dtype::num_of<float>():
      return typed_view<float>(array);
    case float16_number:
      return typed_view<Eigen::half>(array);
    case py::dtype::num_of<std::int8_t>():
      return typed_view<std::int8_t>(array);
    case py::dtype::num_of<std::uint8_t>():
      return typed_view<std::uint8_t>(array);
    default:
      return {};
  }
}

std::optional<Rows> rows_of(py::handle source) {
  const auto object = py::reinterpret_borrow<py::object>(source);
  std::optional<Rows> rows;
  if (py::isinstance<py::array>(object)) rows = view_of(object);
  if (py::isinstance<py::tuple>(object)) {
    const py::tuple parts = object;
    rows = parts.size() == 2 ? encoded_view(parts[0], parts[1].cast<std::size_t>())
                             : sparse_view(parts);
  }
  if (rows) rows->owner = hold(object);
  return rows;
}

}  // namespace nearmost::python
