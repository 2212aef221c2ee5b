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

/// Counts the threads that call it, from when `arrivals` is set to 0. It is slow while there is
/// one.
struct ThreadCounter {
  static constexpr bool triangle_inequality = true;
  std::atomic<int>* arrivals;

  double operator()(nearmost::Row a, nearmost::Row b) const {
    thread_local const void* arrived_at = nullptr;
    if (*arrivals >= 0 && std::exchange(arrived_at, arrivals) != arrivals) ++*arrivals;
    if (*arrivals == 1) std::this_thread::sleep_for(std::chrono::microseconds(1));
    return nearmost::Manhattan{}(a, b);
  }
};

#ifdef _OPENMP
TEST_CASE("a few queries that turn out to be long get more threads") {
  const Eigen::MatrixXd points = Eigen::MatrixXd::Random(50'000, 1);
  std::atomic<int> arrivals = -1;
  const BallTree tree(points, {.metric = ThreadCounter{&arrivals}});
  arrivals = 0;
  CHECK(tree.query_radius(points.topRows(3), 9, {.threads = 2}).indices.size() == 150'000);
  CHECK(arrivals == 2);
}
#endif

}  // namespace threads
