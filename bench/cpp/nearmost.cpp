// nearmost's KD-tree with default options, or its scan for rows that are too long for a tree.
#include <nearmost/nearmost.hpp>

#include "interface.hpp"

namespace {

constexpr std::size_t max_tree_columns = 16;
int threads = 0;

}  // namespace

/// For `python -m bench busy`. 0 restores the default.
extern "C" void set_threads(int count) { threads = count; }

const char* version() { return VERSION; }

void* build(const double* points, std::size_t rows, std::size_t columns) {
  const nearmost::Points data(points, rows, columns);
  const nearmost::Options options{.threads = threads};
  if (columns <= max_tree_columns) return new nearmost::Searchable(nearmost::KdTree(data, options));
  return new nearmost::Searchable(nearmost::BruteForce(data, options));
}

void destroy(void* tree) { delete static_cast<nearmost::Searchable*>(tree); }

void search(const void* tree, const double* queries, std::size_t count, std::size_t k,
            bool one_by_one, double* distances, std::int64_t* indices) {
  const auto& index = *static_cast<const nearmost::Searchable*>(tree);
  const std::size_t columns = index.columns();
  const std::size_t batch = one_by_one ? 1 : count;
  const nearmost::SearchOptions options{.threads = threads};
  for (std::size_t first = 0; first < count; first += batch) {
    index.query(nearmost::Points(queries + first * columns, batch, columns), k,
                distances + first * k, indices + first * k, options);
  }
}
