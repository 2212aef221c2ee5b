// The core finds SciPy's BLAS through python/nearmost/_blas.py.
#include <optional>
#include <utility>

#include "bindings.hpp"
#include "nearmost/detail/scan/gemm/gemm.hpp"

namespace nearmost::python {

void bind_blas() {
  using detail::Blas;
  detail::find_blas = [](double operations) -> Blas {
    // Less work than this can take less time than waiting for the GIL.
    if (operations < 1e8) return {};
    return with_gil([&]() -> Blas {
      const auto found = py::module_::import("nearmost._blas")
                             .attr("products_for")(operations)
                             .cast<std::optional<std::pair<py::capsule, py::capsule>>>();
      if (!found) return {};
      return {reinterpret_cast<Blas::Function<float>>(found->first.get_pointer()),
              reinterpret_cast<Blas::Function<double>>(found->second.get_pointer())};
    });
  };
}

}  // namespace nearmost::python
