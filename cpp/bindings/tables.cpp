// Indexes whose distances come from the user: precomputed, or from a Python callable.
#include <cmath>
#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "bindings.hpp"
#include "native/native.hpp"
#include "nearmost/precomputed.hpp"

namespace nearmost::python {
namespace {

/// A borrowed Python function as a metric. It may keep or change the arrays that it is given.
struct Callable {
  static constexpr bool triangle_inequality = true;  // only CallableTree relies on it
  py::handle function;

  double operator()(Row a, Row b) const {
    return with_gil([&] {
      const auto copy = [](Row row) { return py::array_t<double>(std::ssize(row), row.data()); };
      const double distance = PyFloat_AsDouble(function(copy(a), copy(b)).ptr());
      if (PyErr_Occurred() != nullptr) {
        py::raise_from(PyExc_TypeError, "the metric must return one real number");
        throw py::error_already_set();
      }
      if (PyErr_CheckSignals() != 0) throw py::error_already_set();
      if (distance > -detail::infinity) return distance;
      detail::throw_invalid("the metric returned ", std::isnan(distance) ? "NaN" : "minus infinity",
                            " for ", std::string(py::str(copy(a))), " and ",
                            std::string(py::str(copy(b))));
    });
  }
};

/// Calls the function once for each pair that the search wants.
class CallableScan : public detail::TableIndex {
 public:
  CallableScan(const Rows& rows, Callable metric, const Options& options)
      : TableIndex(rows, options), metric_(metric) {}

  void search(detail::Batch& batch) const override {
    batch.job.use_one_thread();  // more would only queue for the GIL
    TableIndex::search(batch);
  }

 private:
  void push_distances(const Rows& queries, detail::ResultSet& result) const override {
    detail::Workspace& workspace = result.workspace();
    const std::span query(detail::reserve_values(workspace.query_values, 2 * columns()), columns());
    const std::span other(query.data() + columns(), columns());
    queries.read(result.query().number, 1, query.data(), columns());
    with_gil([&] {
      for (detail::Id row = 0; row < size(); ++row) {
        if (!result.wants_row(row)) continue;
        data().read(row, 1, other.data(), columns());
        const double distance = metric_(query, other);
        result.push([&](detail::CandidateBlock& block) {
          block.add(distance, row, distance <= result.threshold());
        });
        ++workspace.stats.distances;
        workspace.job->checkpoint();
      }
    });
  }

  Callable metric_;
};

/// Hands each search to a ball tree of its rows, on the calling thread alone.
class CallableTree final : public CallableScan {
 public:
  CallableTree(const Rows& rows, Callable metric, const Options& options)
      : CallableScan(rows, metric, options),
        tree_(build_index(data(), {.metric = metric,
                                   .algorithm = Algorithm::ball_tree,
                                   .leaf_size = 4,
                                   .copy = false,
                                   .threads = 1})) {}

  Algorithm algorithm() const override { return tree_.algorithm(); }
  std::size_t bytes() const override { return TableIndex::bytes() + tree_.bytes(); }

  void search(detail::Batch& batch) const override {
    batch.job.use_one_thread();
    tree_.impl().search(batch);
  }

 private:
  Searchable tree_;
};

}  // namespace

py::object with_function(const Searchable& index, py::handle function) {
  py::object table = py::cast(index);
  // As an attribute, the garbage collector sees it, and can free a cycle that runs through it.
  table.attr("function") = function;
  return table;
}

Searchable table_of(const Rows& data, py::handle function, const Options& options) {
  const bool prunes = !data.is_sparse() && py::bool_(py::getattr(function, "prunes", py::none()));
  const GilReleased released;
  if (function.is_none()) return Precomputed(data, options);
  const auto make = [&](const Rows& rows,
                        const Options& own) -> std::shared_ptr<detail::IndexImpl> {
    if (prunes) return std::make_shared<CallableTree>(rows, Callable{function}, own);
    return std::make_shared<CallableScan>(rows, Callable{function}, own);
  };
  return Searchable(detail::build_with_row_options(data, options, make));
}

void bind_tables(py::module_& module, IndexClass& index) {
  index.attr("function") = py::none();
  module.def("build_table", [](Rows data, std::size_t borrowed_bytes, const Settings& settings,
                               py::handle function) {
    data.borrowed_bytes = borrowed_bytes;
    return with_function(table_of(data, function, settings.options), function);
  });
}

}  // namespace nearmost::python
