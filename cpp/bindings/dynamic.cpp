// The changes of a dynamic index. Python searches its snapshots as it does any other index.
#include <cstddef>
#include <cstdint>

#include "bindings.hpp"
#include "native/native.hpp"

namespace nearmost::python {
namespace {

Dynamic make_dynamic(const std::optional<Rows>& data, std::size_t columns,
                     const Settings& settings) {
  const GilReleased released;
  return {data.value_or(Rows{.columns = columns}), settings.options};
}

std::int64_t add(const Dynamic& index, const Rows& rows, const Integers& ids,
                 const Integers& groups) {
  const Progress progress = progress_of();
  const GilReleased released;
  return index.add(rows, span_of(ids), span_of(groups), progress);
}

/// Adds one row that needs no conversion, and returns its id. Gives -1 for any other array.
std::int64_t add_one(const Dynamic& index, const py::array& row) {
  const std::optional<Rows> rows = row.ndim() == 1 ? view_of(row) : std::nullopt;
  return rows ? add(index, *rows, {}, {}) : -1;
}

void remove(const Dynamic& index, const Contiguous<std::int64_t>& ids) {
  const Progress progress = progress_of();
  const GilReleased released;
  index.remove(span_of(ids), progress);
}

Searchable snapshot_for(const Dynamic& index, const Rows* queries, const Progress& progress) {
  if (auto ready = index.ready_snapshot(queries)) return std::move(*ready);
  const GilReleased released;
  return index.compacted(queries, progress);
}

}  // namespace

void bind_dynamic(py::module_& module) {
  py::class_<Dynamic>(module, "Dynamic")
      .def(py::init(&make_dynamic))
      .def("add", add)
      .def("add_one", add_one)
      .def("remove", remove)
      .def("contains", &Dynamic::contains)
      .def("ids", &Dynamic::ids, WithoutGil())
      .def(
          "rows",
          [](const Dynamic& index, const Contiguous<std::int64_t>& ids) {
            return index.rows(span_of(ids));
          },
          WithoutGil())
      .def("snapshot", &Dynamic::snapshot)
      .def("snapshot_for",
           [](const Dynamic& index, const std::optional<Rows>& queries) {
             return snapshot_for(index, queries ? &*queries : nullptr, progress_of());
           })
      .def("plain_query", [](const Dynamic& index) {
        return plain_query_of(index.snapshot().columns(),
                              [index](const Rows& queries, const Progress& progress) {
                                return snapshot_for(index, &queries, progress);
                              });
      });
}

}  // namespace nearmost::python
