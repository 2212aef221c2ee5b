// nearmost's KD-tree with default options.
#include <nearmost/nearmost.hpp>

#include "interface.hpp"

const char* version() { return VERSION; }

void* build(const double* points, std::size_t rows, std::size_t columns) {
  return new nearmost::KdTree(nearmost::Points(points, rows, columns));
}

void destroy(void* tree) { delete static_cast<nearmost::KdTree*>(tree); }

void search(const void* tree, const double* queries, std::size_t count, std::size_t k,
            bool one_by_one, double* distances, std::int64_t* indices) {
  const auto& index = *static_cast<const nearmost::KdTree*>(tree);
  const std::size_t columns = index.columns();
  const std::size_t batch = one_by_one ? 1 : count;
  for (std::size_t first = 0; first < count; first += batch) {
    index.query(nearmost::Points(queries + first * columns, batch, columns), k,
                distances + first * k, indices + first * k);
  }
}
