// Sharing an index between threads, and exceptions inside a parallel search.
#include <atomic>
#include <cstddef>
#include <stdexcept>
#include <thread>
#include <vector>

#include <doctest/doctest.h>
#include <Eigen/Core>

#include "nearmost/nearmost.hpp"

namespace threads {

using nearmost::BallTree;
using nearmost::BruteForce;
using nearmost::KdTree;

bool operator==(const nearmost::Neighbors& a, const nearmost::Neighbors& b) {
  return a.distances == b.distances && a.indices == b.indices;
}

TEST_CASE_TEMPLATE("threads that share an index agree", Type, KdTree, BallTree, BruteForce) {
  const Eigen::MatrixXd points = Eigen::MatrixXd::Random(4000, 8);
  const Eigen::MatrixXd queries = Eigen::MatrixXd::Random(200, 8);
  const auto serial = Type(points, {.threads = 1}).query(queries, 5, {.threads = 1});
  const Type shared(points, {.threads = 3});  // not yet searched, in case it prepares lazily
  std::vector<nearmost::Neighbors> answers(4);
  std::vector<std::thread> team;
  for (auto& answer : answers) {
    const int count = team.size() % 2 == 0 ? 1 : 2;
    team.emplace_back([&, count] { answer = shared.query(queries, 5, {.threads = count}); });
  }
  for (std::thread& member : team) member.join();
  for (const auto& answer : answers) CHECK((answer == serial));
}

struct Fragile {
  static constexpr bool triangle_inequality = true;
  const std::atomic<bool>* broken;

  double operator()(nearmost::Row a, nearmost::Row b) const {
    if (*broken) throw std::domain_error("broken");
    return nearmost::Manhattan{}(a, b);
  }
};

TEST_CASE_TEMPLATE("a metric's exception reaches the caller", Type, BallTree, BruteForce) {
  const Eigen::MatrixXd points = Eigen::MatrixXd::Random(600, 3);
  std::atomic<bool> broken = false;
  const Type index(points, {.metric = Fragile{&broken}});
  const auto before = index.query(points, 3, {.threads = 2});
  broken = true;
  CHECK_THROWS_AS(index.query(points, 3, {.threads = 2}), std::domain_error);
  broken = false;
  CHECK((index.query(points, 3, {.threads = 2}) == before));
}

}  // namespace threads
