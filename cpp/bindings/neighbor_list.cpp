// Neighbour lists for atoms in a crystal cell.
#include "bindings.hpp"
#include "native/native.hpp"

namespace nearmost::python {

void bind_neighbor_list(py::module_& module) {
  module.def("neighbor_list", [](const Rows& points, double radius, const Contiguous<double>& cell,
                                 const Contiguous<bool>& periodic, bool half, int threads) {
    const Progress progress = progress_of();
    const GilReleased released;
    return list_neighbors(points, radius, span_of(cell), span_of(periodic), half, threads,
                          progress);
  });
}

}  // namespace nearmost::python
