// count_pairs() as a C++ program calls it. The Python tests compare it with a table of distances.
#include <cstdint>
#include <stdexcept>
#include <vector>

#include <doctest/doctest.h>
#include <Eigen/Core>

#include "nearmost/nearmost.hpp"

namespace pair_counts {

template <class T>
std::vector<T> values_of(const nearmost::Buffer<T>& buffer) {
  return {buffer.begin(), buffer.end()};
}

TEST_CASE_TEMPLATE("pairs are counted and weighed", Type, nearmost::KdTree, nearmost::BallTree) {
  const Eigen::MatrixXd corners{{0, 0}, {3, 0}, {0, 4}, {3, 4}};
  const Type tree(corners, {.leaf_size = 1});
  const std::vector<double> radii{3, 4, 5};
  const std::vector<double> weights{1, 2, 3, 4};

  const auto across = nearmost::count_pairs(tree, corners, radii);
  CHECK(values_of(across.counts) == std::vector<std::int64_t>{8, 12, 16});
  CHECK(across.weights.empty());

  const auto own =
      nearmost::count_pairs(tree, nearmost::self, radii, {.weights = weights, .cumulative = false});
  CHECK(values_of(own.counts) == std::vector<std::int64_t>{2, 2, 2});
  CHECK(values_of(own.weights) == std::vector<double>{14, 11, 10});

  CHECK_THROWS_AS(nearmost::count_pairs(nearmost::BruteForce(corners), corners, radii),
                  std::invalid_argument);
}

}  // namespace pair_counts
