// What is estimated from neighbours: votes, means and densities.
#include <cstddef>
#include <cstdint>
#include <tuple>

#include "bindings.hpp"
#include "nearmost/kernel_density.hpp"
#include "votes.hpp"

namespace nearmost::python {
namespace {

using Weights = std::optional<Contiguous<double>>;
/// The offsets and rows that a search gave, and a weight beside each row.
using NeighborArrays = std::tuple<Contiguous<std::int64_t>, Contiguous<std::int64_t>, Weights>;

detail::NeighborWeights neighbor_weights_of(const NeighborArrays& arrays, const py::array& by_row) {
  const auto& [offsets, rows, weights] = arrays;
  return {span_of(offsets), rows.data(), static_cast<std::size_t>(by_row.shape(0)),
          weights ? weights->data() : nullptr};
}

auto weighted_mode(const NeighborArrays& arrays, const Contiguous<std::int32_t>& codes,
                   std::size_t classes, int threads) {
  const GilReleased released;
  detail::Job job(threads);
  return detail::weighted_mode(neighbor_weights_of(arrays, codes), {codes.data(), classes}, job);
}

auto class_probabilities(const NeighborArrays& arrays, const Contiguous<std::int32_t>& codes,
                         std::size_t classes, int threads) {
  const GilReleased released;
  detail::Job job(threads);
  return detail::class_probabilities(neighbor_weights_of(arrays, codes), {codes.data(), classes},
                                     job);
}

auto weighted_mean(const NeighborArrays& arrays, const Contiguous<double>& targets, int threads) {
  const GilReleased released;
  detail::Job job(threads);
  const auto outputs = static_cast<std::size_t>(targets.shape(1));
  return detail::weighted_mean(neighbor_weights_of(arrays, targets), targets.data(), outputs, job);
}

auto log_density(const Searchable& index, const Rows& queries, double bandwidth, int kernel,
                 const Weights& weights, double atol, double rtol, const Request& request) {
  return log_kernel_density(index, queries, bandwidth,
                            {.kernel = static_cast<Kernel>(kernel),
                             .weights = weights ? span_of(*weights) : std::span<const double>(),
                             .atol = atol,
                             .rtol = rtol,
                             .threads = request.options.threads,
                             .stats = request.options.stats,
                             .progress = request.options.progress});
}

}  // namespace

void bind_estimates(py::module_& module, IndexClass& index) {
  // These release the GIL themselves. WithoutGil would also destroy the tuple of arrays without it.
  module.def("weighted_mode", weighted_mode)
      .def("class_probabilities", class_probabilities)
      .def("weighted_mean", weighted_mean);
  index.def("log_density", log_density, WithoutGil());
}

}  // namespace nearmost::python
