#include "nearmost/kernel_density.hpp"

#include <doctest/doctest.h>

#include <cmath>
#include <cstddef>
#include <numbers>
#include <vector>

#include "nearmost/nearmost.hpp"

TEST_CASE("the vector exponential is right to a few roundings") {
  for (int step = -6999; step < 7000; step += 7) {
    const double x = step / 10.0;
    const double found = nearmost::detail::exp_lanes(nearmost::simd::splat(x))[0];
    REQUIRE(std::abs(found / std::exp(x) - 1) < 1e-15);
  }
  CHECK(nearmost::detail::exp_lanes(nearmost::simd::splat(-nearmost::detail::infinity))[0] == 0);
}

TEST_CASE("every algorithm gives the plain sum of a kernel") {
  using nearmost::Algorithm;
  const Eigen::VectorXd rows = Eigen::VectorXd::LinSpaced(1001, 0, 1);
  const Eigen::VectorXd queries = Eigen::VectorXd::LinSpaced(9, -0.2, 1.2);
  const std::vector<double> weights(rows.begin(), rows.end());
  const double h = 0.05;
  for (const Algorithm algorithm : {Algorithm::brute, Algorithm::kd_tree, Algorithm::ball_tree}) {
    const nearmost::Index index(rows, {.algorithm = algorithm});
    const auto logs = nearmost::log_kernel_density(index, queries, h, {.weights = weights});
    for (Eigen::Index i = 0; i < queries.size(); ++i) {
      const double sum =
          (rows.array() * (-((rows.array() - queries[i]) / h).square() / 2).exp()).sum();
      const double expected = std::log(sum / h / std::sqrt(2 * std::numbers::pi));
      CHECK(std::abs(logs[static_cast<std::size_t>(i)] - expected) < 1e-13);
    }
  }
}

TEST_CASE("a kernel refuses a metric with negative distances") {
  const Eigen::VectorXd rows = Eigen::VectorXd::LinSpaced(11, 0, 1);
  const nearmost::Index index(rows, {.metric = nearmost::InnerProduct{}});
  CHECK_THROWS_WITH(nearmost::log_kernel_density(index, rows, 1.0),
                    doctest::Contains("inner_product"));
}
