// save() and load(). The Python tests cover the format and its refusals.
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <stdexcept>
#include <vector>

#include <doctest/doctest.h>
#include <Eigen/Core>

#include "nearmost/nearmost.hpp"
#include "scratch_folder.hpp"

namespace saving {

using nearmost::BallTree;
using nearmost::BruteForce;
using nearmost::KdTree;

TEST_CASE_TEMPLATE("a loaded index gives the same bits", Type, KdTree, BallTree, BruteForce) {
  const ScratchFolder folder;
  // At this scale, the Minkowski sums take their rescaled path.
  const Eigen::MatrixXd points = 1e-290 * Eigen::MatrixXd::Random(300, 5);
  for (const auto& metric : std::initializer_list<nearmost::Metric>{
           nearmost::Euclidean{}, nearmost::Cosine{}, nearmost::Mahalanobis{},
           nearmost::Minkowski(1), nearmost::Minkowski(2), nearmost::Minkowski(0.5)}) {
    const Type index(points, {.metric = metric, .copy = false});
    nearmost::save(index, folder.path / "saved");
    const nearmost::Neighbors expected = index.query(nearmost::self, 4);
    for (const bool mmap : {false, true}) {
      const nearmost::Searchable loaded = nearmost::load(folder.path / "saved", {.mmap = mmap});
      const nearmost::Neighbors found = loaded.query(nearmost::self, 4);
      CHECK(loaded.algorithm() == index.algorithm());
      CHECK((found.distances == expected.distances && found.indices == expected.indices));
    }
  }
}

TEST_CASE_TEMPLATE("loaded sparse rows give the same bits", Type, KdTree, BruteForce) {
  const ScratchFolder folder;
  const Eigen::VectorXd values = Eigen::VectorXd::Random(50 * 30);
  std::vector<std::int64_t> offsets;
  std::vector<std::int64_t> columns;
  for (std::int64_t at = 0; at <= values.size(); at += 30) offsets.push_back(at);
  for (std::int64_t at = 0; at < values.size(); ++at) columns.push_back(at % 30 * 3 + at / 30 % 3);
  const auto rows = nearmost::Rows::sparse(values.data(), offsets.data(), columns.data(), 50, 100);
  for (const auto& metric : std::initializer_list<nearmost::Metric>{
           nearmost::Cosine{}, nearmost::Minkowski(1), nearmost::Minkowski(2)}) {
    const Type index(rows, {.metric = metric});
    nearmost::save(index, folder.path / "saved");
    CHECK(nearmost::load(folder.path / "saved").query(nearmost::self, 9).distances ==
          index.query(nearmost::self, 9).distances);
  }
}

TEST_CASE("save and load throw standard exceptions") {
  const ScratchFolder folder;
  const auto path = folder.path / "saved";
  const auto first_gap = [](nearmost::Row a, nearmost::Row b) { return std::abs(a[0] - b[0]); };
  const Eigen::MatrixXd points = Eigen::MatrixXd::Random(30, 2);
  CHECK_THROWS_AS(nearmost::save(BruteForce(points, {.metric = first_gap}), path),
                  std::invalid_argument);
  CHECK_THROWS_AS(nearmost::load(path), std::filesystem::filesystem_error);
  nearmost::save(KdTree(points), path);
  std::filesystem::resize_file(path, 640);
  CHECK_THROWS_AS(nearmost::load(path), std::invalid_argument);
}

TEST_CASE("a path need not be ASCII") {
  const ScratchFolder folder;
  const auto path = folder.path / u8"städte 東京";
  CHECK_THROWS_AS(nearmost::load(path), std::filesystem::filesystem_error);
  nearmost::save(KdTree(Eigen::MatrixXd::Random(30, 2).eval()), path);
  CHECK(nearmost::load(path, {.mmap = true}).size() == 30);
}

}  // namespace saving
