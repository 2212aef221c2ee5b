// The core finds SciPy's BLAS through python/nearmost/_blas.py.
#include <atomic>
#include <optional>
#include <utility>

#include "bindings.hpp"
#include "nearmost/detail/scan/gemm/gemm.hpp"

namespace nearmost::python {
namespace {

using detail::Blas;

// Both are set once, and `dgemm` last.
std::atomic<Blas::Function<float>> sgemm;
std::atomic<Blas::Function<double>> dgemm;

void ask_python(double operations) {
  const auto found = py::module_::import("nearmost._blas")
                         .attr("products_for")(operations)
                         .cast<std::optional<std::pair<py::capsule, py::capsule>>>();
  if (!found) return;
  sgemm = reinterpret_cast<Blas::Function<float>>(found->first.get_pointer());
  dgemm = reinterpret_cast<Blas::Function<double>>(found->second.get_pointer());
}

}  // namespace

void bind_blas() {
  detail::find_blas = [](double operations) {
    // Small products can take less time than waiting for the GIL. Only the thread that began the
    // search may import, because a helper could wait for an import that that thread is inside.
    if (dgemm == nullptr && operations >= 1e8 && PyGILState_GetThisThreadState() != nullptr) {
      with_gil([&] { ask_python(operations); });
    }
    return dgemm == nullptr ? Blas{} : Blas{sgemm, dgemm};
  };
}

}  // namespace nearmost::python
