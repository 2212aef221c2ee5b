// Progress reports and Ctrl-C, heard while the GIL is released.
#include <cstddef>

#include "bindings.hpp"

namespace nearmost::python {
namespace {

void check_signals() {
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

/// Only it runs signal handlers, so other threads need not wait for the GIL to ask.
bool on_main_thread() {
  PYBIND11_CONSTINIT static py::gil_safe_call_once_and_store<unsigned long> main;
  main.call_once_and_store_result([] {
    const py::object thread = py::module_::import("threading").attr("main_thread")();
    return thread.attr("ident").cast<unsigned long>();
  });
  return PyThread_get_thread_ident() == main.get_stored();
}

}  // namespace

Progress progress_of(py::handle callback) {
  if (!callback.is_none()) {
    return [held = hold(py::reinterpret_borrow<py::object>(callback))](std::size_t done,
                                                                       std::size_t total) {
      const py::gil_scoped_acquire gil;
      check_signals();
      (*held)(done, total);
    };
  }
  if (!on_main_thread()) return {};
  return [](std::size_t done, std::size_t total) {
    if (done == total && total > 0) return;  // Python is about to look for itself
    const py::gil_scoped_acquire gil;
    check_signals();
  };
}

}  // namespace nearmost::python
