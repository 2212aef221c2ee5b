// Taking and releasing the GIL.
//
// While it shuts down, Python before 3.14 ends any daemon thread that wants the GIL by unwinding
// its stack, which aborts the process at a destructor or an OpenMP region. The wrappers here catch
// that unwinding, and put the thread to sleep until the process exits.
#pragma once

#include <pybind11/pybind11.h>

#include <chrono>
#include <exception>
#include <optional>
#include <thread>

namespace nearmost::python {

template <class Work>
auto parking_at_exit(const Work& work) {
  try {
    return work();
  } catch (...) {
    // That unwinding is no C++ exception.
    while (!std::current_exception()) std::this_thread::sleep_for(std::chrono::hours(1));
    throw;
  }
}

class GilReleased {
 public:
  GilReleased() = default;
  GilReleased(const GilReleased&) = delete;
  GilReleased& operator=(const GilReleased&) = delete;
  ~GilReleased() {  // NOLINT(bugprone-exception-escape): the call is C, and throws nothing
    parking_at_exit([this] { PyEval_RestoreThread(state_); });
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

/// Any thread may call it.
template <class Work>
auto with_gil(const Work& work) {
  std::optional<pybind11::gil_scoped_acquire> gil;
  return parking_at_exit([&] {
    gil.emplace();
    return work();
  });
}

}  // namespace nearmost::python
