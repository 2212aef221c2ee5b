// After its first query, a KD-tree answers one query at a time without allocating.
#include <cstddef>
#include <cstdint>
#include <iostream>
#include <vector>

#include <nearmost/kd_tree.hpp>

extern std::size_t allocations;

namespace {

std::size_t allocations_in_queries(const Eigen::MatrixXd& points, std::size_t k,
                                   const nearmost::Options& options = {}) {
  const Eigen::MatrixXf queries = Eigen::MatrixXf::Random(40, points.cols());
  std::vector<double> distances(k);
  std::vector<std::int64_t> indices(k);
  const nearmost::KdTree tree(points, options);
  tree.query(queries.row(0), k, distances.data(), indices.data());
  allocations = 0;
  for (const auto& query : queries.rowwise()) {
    tree.query(query, k, distances.data(), indices.data());
    tree.query(query, k, distances.data(), indices.data(), {.max_distance = 0.1, .threads = 2});
  }
  return allocations;
}

}  // namespace

int main() {
  std::size_t total = 0;
  for (const std::size_t k : {1U, 10U, 300U}) {
    for (const Eigen::Index columns : {3, 9}) {
      const Eigen::MatrixXd points = Eigen::MatrixXd::Random(5000, columns);
      const std::vector<double> box(static_cast<std::size_t>(columns), 2.0);
      const std::size_t plain = allocations_in_queries(points, k);
      const std::size_t tied = allocations_in_queries(points.array().round(), k);
      const std::size_t periodic = allocations_in_queries(points, k, {.box_size = box});
      std::cout << "k " << k << ", " << columns << " columns: " << plain << " plain, " << tied
                << " with ties, " << periodic << " in a box\n";
      total += plain + tied + periodic;
    }
  }
  const bool counter_works = allocations_in_queries(Eigen::MatrixXd::Random(9, 2), 1) == 0 &&
                             !nearmost::Buffer<double>(1).empty() && allocations > 0;
  return total == 0 && counter_works ? 0 : 1;
}
