// save() and load(). The Python tests cover the format and its refusals.
#include <cmath>
#include <filesystem>
#include <initializer_list>
#include <stdexcept>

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

}  // namespace saving
