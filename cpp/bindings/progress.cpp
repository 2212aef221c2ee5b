// Progress reports and checks for Ctrl-C, while the GIL is released.
#include <cstddef>

#include "bindings.hpp"

namespace nearmost::python {
namespace {

void check_signals() {
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

/// Only the main thread runs signal handlers, so other threads need not take the GIL to check. In a
/// forked child, the main thread is the one that forked.
bool on_main_thread() {
  static unsigned long main = 0;  // guarded by the GIL
  if (main == 0) {
    main =
        py::module_::import("threading").attr("main_thread")().attr("ident").cast<unsigned long>();
    detail::at_each_fork(nullptr, [] { main = PyThread_get_thread_ident(); });
  }
  return PyThread_get_thread_ident() == main;
}

}  // namespace

Progress progress_of(py::handle callback) {
  if (!callback.is_none()) {
    return [held = hold(py::reinterpret_borrow<py::object>(callback))](std::size_t done,
                                                                       std::size_t total) {
      with_gil([&] {
        check_signals();
        (*held)(done, total);
      });
    };
  }
  if (!on_main_thread()) return {};
  return [](std::size_t done, std::size_t total) {
    if (done == total && total > 0) return;  // the call is ending, and Python checks then
    with_gil(check_signals);
  };
}

}  // namespace nearmost::python
