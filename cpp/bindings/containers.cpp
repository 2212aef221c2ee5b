// Python lists, sets and dictionaries of row numbers, which cost more to make than to search for.
#include <cstddef>
#include <cstdint>
#include <vector>

#include "bindings.hpp"

namespace nearmost::python {
namespace {

/// Makes Python integers, sharing equal ones if most will repeat. While it lives it pauses the
/// garbage collector, which would otherwise traverse the growing result again and again.
class RowNumbers {
 public:
  RowNumbers(std::size_t rows, py::ssize_t wanted)
      : made_(static_cast<std::size_t>(wanted) > 2 * rows ? rows : 0),
        collected_(PyGC_Disable() != 0) {}
  RowNumbers(const RowNumbers&) = delete;
  RowNumbers& operator=(const RowNumbers&) = delete;
  ~RowNumbers() {
    if (collected_) PyGC_Enable();
  }

  py::object operator()(std::int64_t row) {
    if (made_.empty()) return py::int_(row);
    py::object& number = made_.at(static_cast<std::size_t>(row));
    if (!number) number = py::int_(row);
    return number;
  }

  py::tuple pair(std::int64_t first, std::int64_t second) {
    return py::make_tuple((*this)(first), (*this)(second));
  }

 private:
  std::vector<py::object> made_;
  bool collected_;
};

py::list lists_of(const Contiguous<std::int64_t>& offsets, const Contiguous<std::int64_t>& indices,
                  std::size_t rows) {
  RowNumbers numbers(rows, indices.size());
  const auto starts = offsets.unchecked<1>();
  const auto found = indices.unchecked<1>();
  py::list lists(starts.size() - 1);
  for (py::ssize_t query = 0; query + 1 < starts.size(); ++query) {
    py::list list(starts[query + 1] - starts[query]);
    for (py::ssize_t at = starts[query]; at < starts[query + 1]; ++at) {
      PyList_SET_ITEM(list.ptr(), at - starts[query], numbers(found[at]).release().ptr());
    }
    PyList_SET_ITEM(lists.ptr(), query, list.release().ptr());
  }
  return lists;
}

py::set set_of(const Contiguous<std::int64_t>& pairs, std::size_t rows) {
  RowNumbers numbers(rows, pairs.size());
  const auto ends = pairs.unchecked<2>();
  py::set set;
  for (py::ssize_t at = 0; at < ends.shape(0); ++at) {
    if (!set.add(numbers.pair(ends(at, 0), ends(at, 1)))) throw py::error_already_set();
  }
  return set;
}

py::dict dict_of(const Contiguous<std::int64_t>& first, const Contiguous<std::int64_t>& second,
                 const Contiguous<double>& values, std::size_t rows) {
  RowNumbers numbers(rows, 2 * values.size());
  py::dict dict;
  for (py::ssize_t at = 0; at < values.size(); ++at) {
    dict[numbers.pair(first.at(at), second.at(at))] = values.at(at);
  }
  return dict;
}

}  // namespace

void bind_containers(py::module_& module) {
  module.def("lists_of", lists_of).def("set_of", set_of).def("dict_of", dict_of);
}

}  // namespace nearmost::python
