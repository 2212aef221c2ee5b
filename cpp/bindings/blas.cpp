// The core borrows SciPy's BLAS through python/nearmost/_blas.py.
#include <cstdint>
#include <memory>

#include "bindings.hpp"
#include "nearmost/detail/scan/gemm/gemm.hpp"

namespace nearmost::python {
namespace {

py::object lender(const char* function) {
  return py::module_::import("nearmost._blas").attr(function);
}

/// Has Python raise the error at its next chance.
void raise_later(const py::error_already_set& error) {
  const auto raise = [](void* held) {
    std::unique_ptr<py::error_already_set>(static_cast<py::error_already_set*>(held))->restore();
    return -1;
  };
  Py_AddPendingCall(raise, new py::error_already_set(error));
}

/// A deleter cannot throw, yet a signal that came during the search is raised in this call.
void give_back(const detail::Blas* loan) {
  const std::unique_ptr<const detail::Blas> ended(loan);
  with_gil([&] {
    std::optional<py::error_already_set> interrupt;
    for (int attempt = 0; attempt < 2; ++attempt) {
      try {
        lender("give_back")(reinterpret_cast<std::uintptr_t>(loan));
        break;
      } catch (const py::error_already_set& error) {
        interrupt = error;
      }
    }
    if (interrupt) raise_later(*interrupt);
  });
}

std::shared_ptr<const detail::Blas> borrow(double operations) {
  // Less work takes about as long as limiting the threads.
  if (operations < 1e8) return nullptr;
  return with_gil([&]() -> std::shared_ptr<const detail::Blas> {
    const std::shared_ptr<detail::Blas> loan(new detail::Blas{}, give_back);
    const auto products = lender("borrow")(reinterpret_cast<std::uintptr_t>(loan.get()), operations)
                              .cast<std::optional<std::pair<py::capsule, py::capsule>>>();
    if (!products) return nullptr;
    loan->sgemm = reinterpret_cast<detail::Blas::Product<float>>(products->first.get_pointer());
    loan->dgemm = reinterpret_cast<detail::Blas::Product<double>>(products->second.get_pointer());
    return loan;
  });
}

}  // namespace

void bind_blas() { detail::lend_blas = borrow; }

}  // namespace nearmost::python
