// Points as C++ programs hold them, and the refusal of bad ones.
#include <array>
#include <cmath>
#include <cstdint>
#include <stdexcept>
#include <vector>

#include <doctest/doctest.h>
#include <Eigen/Core>

#include "nearmost/nearmost.hpp"

namespace inputs {

using doctest::Contains;
using nearmost::BallTree;
using nearmost::BruteForce;
using nearmost::Index;
using nearmost::KdTree;

const Eigen::MatrixXd six{{8, 6}, {5, 2}, {3, 0}, {0, 0}, {1, 8}, {6, 9}};
const Eigen::Vector2d centre(3, 3);

void check_nearest_to_centre(const nearmost::Neighbors& found) {
  CHECK(found.indices == Eigen::RowVector3<std::int64_t>(1, 2, 3));
  CHECK(found.distances == Eigen::RowVector3d(std::sqrt(5.0), 3, std::sqrt(18.0)));
}

TEST_CASE("bytes() leaves out borrowed rows, but not converted ones") {
  const auto borrowing = [](const nearmost::Points& points) {
    return BruteForce(points, {.copy = false}).bytes();
  };
  CHECK(BruteForce(six).bytes() - borrowing(six) == 12 * sizeof(double));
  CHECK(borrowing(six.cast<int>()) == BruteForce(six).bytes());
}

struct Sample {
  float weight;
  std::array<float, 2> place;
  float time;
};

TEST_CASE_TEMPLATE("an index takes any layout", Type, KdTree, BallTree, BruteForce, Index) {
  const auto check = [](const nearmost::Points& points) {
    check_nearest_to_centre(Type(points).query(centre, 3));
    check_nearest_to_centre(Type(points, {.leaf_size = 1, .copy = false}).query(centre, 3));
  };
  check(six);
  check(Eigen::Matrix<double, Eigen::Dynamic, 2, Eigen::RowMajor>(six));
  check(Eigen::Matrix<double, 6, 2>(six));
  check(Eigen::MatrixX2f(six.cast<float>()));
  check(Eigen::MatrixX<std::uint8_t>(six.cast<std::uint8_t>()));
  check(Eigen::MatrixXi(six.cast<int>()));
  check(six.array());
  check(2 * six - six);
  check(Eigen::Matrix2Xd(six.transpose()).transpose());
  check(Eigen::MatrixXd(six.replicate(2, 3)).block(6, 2, 6, 2));

  std::vector<Sample> samples;
  for (const auto& row : six.rowwise()) samples.push_back({-1, {float(row(0)), float(row(1))}, -1});
  check({samples[0].place.data(), 6, 2, sizeof(Sample) / sizeof(float)});
  check(Eigen::Map<const Eigen::MatrixX2f, 0, Eigen::Stride<1, 4>>(samples[0].place.data(), 6, 2));
}

TEST_CASE("one query is a row, a fixed-size column or a pointer") {
  const KdTree tree(six);
  const Eigen::MatrixXd rows{{9, 9}, {3, 3}};
  const Eigen::Matrix2Xd columns = rows.transpose();
  check_nearest_to_centre(tree.query(rows.row(1), 3));
  check_nearest_to_centre(tree.query(columns.col(1), 3));
  check_nearest_to_centre(tree.query(Eigen::Vector2f(3, 3), 3));
  check_nearest_to_centre(tree.query(2 * centre - centre, 3));
  check_nearest_to_centre(tree.query(nearmost::Points(centre.data(), 1, 2), 3));
}

TEST_CASE_TEMPLATE("an index owns its data", Type, KdTree, BallTree, BruteForce) {
  Eigen::MatrixXd points = six;
  const Type index(points);
  points.setZero();
  check_nearest_to_centre(index.query(centre, 3));
}

TEST_CASE_TEMPLATE("zero queries give empty results", Type, KdTree, BruteForce) {
  const Type index(six);
  const Eigen::MatrixXd none(0, 2);
  CHECK(index.query(none, 3).indices.rows() == 0);
  CHECK(index.count_radius(none, 1).empty());
  const nearmost::RadiusNeighbors found = index.query_radius(none, 1);
  CHECK(std::vector(found.offsets.begin(), found.offsets.end()) == std::vector<std::int64_t>{0});
}

#define CHECK_REFUSED(call, cause) \
  CHECK_THROWS_WITH_AS(call, Contains(cause), std::invalid_argument)

TEST_CASE_TEMPLATE("an index may expect no k at all", Type, BruteForce, Index) {
  const Eigen::MatrixXd points = Eigen::MatrixXd::Random(1000, 32);
  CHECK(Type(points, {.expect = {.k = 0}}).count_radius(points.row(7), 0)[0] == 1);
}

TEST_CASE_TEMPLATE("a refusal names its cause", Type, KdTree, BallTree, BruteForce, Index) {
  Eigen::MatrixXd spoiled = six;
  spoiled(4, 1) = std::nan("");
  CHECK_REFUSED(Type{spoiled}, "NaN in the data at row 4, column 1");
  CHECK_REFUSED(Type{Eigen::MatrixXd(0, 2)}, "0 rows");
  CHECK_REFUSED(Type(six, {.metric = nearmost::Manhattan{}, .box_size = {1}}), "box_size has 1");
  CHECK_REFUSED(Type(six, {.box_size = {1, -1}}), "-1 for column 1");
  CHECK_REFUSED(Type(six, {.threads = -1}), "threads");

  const Type index(six);
  const std::array<bool, 2> too_few{};
  CHECK_REFUSED(index.query(spoiled, 1), "NaN in the queries at row 4, column 1");
  CHECK_REFUSED(index.query(Eigen::Vector3d(1, 2, 3), 1), "3 columns, but the data has 2");
  CHECK_REFUSED(index.query(centre, 0), "at least 1");
  CHECK_REFUSED(index.query(centre, 7), "k is 7, but the data has only 6");
  CHECK_REFUSED(index.query(nearmost::self, 6), "only 5 others");
  CHECK_REFUSED(index.query(centre, 1, {.max_distance = -1}), "max_distance");
  CHECK_REFUSED(index.query(centre, 1, {.allowed = too_few}), "allowed has 2 values");
  CHECK_REFUSED(index.query_radius(six, std::vector{1.0, 2.0}), "radius has 2 values");
  CHECK_REFUSED(index.count_radius(centre, std::nan("")), "NaN");
}

}  // namespace inputs
