// The extension module, which python/nearmost/_core.pyi describes.
#include "bindings.hpp"

PYBIND11_MODULE(NEARMOST_MODULE, module) {
  using namespace nearmost::python;
#if defined(NEARMOST_WANTS_OPENMP) && !defined(_OPENMP)
  // pip hides the warning that CMake gave.
  py::module_::import("warnings")
      .attr("warn")(
          "nearmost was built without OpenMP, so it uses one thread. Install libomp (on macOS: "
          "brew install libomp), and then reinstall nearmost with pip's --no-cache-dir",
          py::handle(PyExc_RuntimeWarning));
#endif
  IndexClass index(module, "Index", py::dynamic_attr());
  bind_blas();
  bind_index(module, index);
  bind_searches(module, index);
  bind_estimates(module, index);
  bind_tree_arrays(index);
  bind_dynamic(module);
  bind_neighbor_list(module);
  bind_storage(module, index);
  bind_pair_counts(index);
  bind_containers(module);
  bind_merge(module);
  bind_sparse_order(module);
  bind_tables(module, index);
}
