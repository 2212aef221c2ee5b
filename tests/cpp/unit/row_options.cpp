// Groups, boxes, omitted rows, neighbour lists and compact types, each against a plain loop.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <random>
#include <tuple>
#include <vector>

#include <doctest/doctest.h>

#include "nearmost/nearmost.hpp"

namespace row_options {

using nearmost::BallTree;
using nearmost::BruteForce;
using nearmost::KdTree;
using nearmost::Match;
using Point = std::array<double, 2>;

/// Whole coordinates give many ties, and sums that round nothing.
std::vector<Point> grid_points(std::size_t count) {
  std::mt19937 random;
  std::vector<Point> points(count);
  for (Point& point : points)
    point = {static_cast<double>(random() % 30), static_cast<double>(random() % 30)};
  return points;
}

TEST_CASE_TEMPLATE("groups, holes and a limit for each query", Type, KdTree, BallTree, BruteForce) {
  std::vector<Point> points = grid_points(400);
  std::vector<std::int64_t> groups;
  std::vector<double> limits;
  for (std::size_t i = 0; i < points.size(); ++i) {
    groups.push_back(i % 2 == 0 ? -1 : static_cast<std::int64_t>(i % 14));
    limits.push_back(static_cast<double>(i % 5));
    if (i % 9 == 0) points[i][1] = NAN;
  }
  const Type index(
      points,
      {.metric = nearmost::Manhattan{}, .groups = groups, .nan_policy = nearmost::NanPolicy::omit});
  for (const Match match : {Match::same, Match::other}) {
    const auto found = index.query(nearmost::self, 1, {.max_distances = limits, .match = match});
    for (std::size_t i = 0; i < points.size(); ++i) {
      std::pair<double, std::size_t> best{INFINITY, points.size()};
      for (std::size_t j = 0; j < points.size(); ++j) {
        const double gap =
            std::abs(points[i][0] - points[j][0]) + std::abs(points[i][1] - points[j][1]);
        if (j != i && gap <= limits[i] && (groups[i] == groups[j]) == (match == Match::same))
          best = std::min(best, {gap, j});
      }
      REQUIRE(found.distances.data()[i] == best.first);
      REQUIRE(found.indices.data()[i] == best.second);
    }
  }
}

TEST_CASE_TEMPLATE("the rows in a box", Type, KdTree, BallTree, BruteForce) {
  const std::vector<Point> points = grid_points(1000);
  std::vector<std::int64_t> expected;
  for (std::int64_t row = 0; const auto [x, y] : points) {
    if (x >= 3 && x <= 20 && y <= 11) expected.push_back(row);
    ++row;
  }
  const auto found = Type(points).query_box(Point{3, -INFINITY}, Point{20, 11});
  CHECK(std::ranges::equal(found.indices, expected));
}

TEST_CASE("every image in a skewed cell") {
  const std::vector<Point> points = grid_points(7);
  const std::array<double, 4> cell{9, 0, 4, 7};
  const auto list = nearmost::neighbor_list(points, 13, {.cell = cell});
  std::size_t at = 0;
  for (std::size_t pair = 0; pair < 7 * 7 * 21 * 21; ++pair) {
    const std::size_t i = pair / (7 * 21 * 21);
    const std::size_t j = pair / (21 * 21) % 7;
    const double a = static_cast<double>(pair / 21 % 21) - 10;
    const double b = static_cast<double>(pair % 21) - 10;
    const double x = points[j][0] - points[i][0] + 9 * a + 4 * b;
    const double y = points[j][1] - points[i][1] + 7 * b;
    if (x * x + y * y > 13 * 13 || (i == j && a == 0 && b == 0)) continue;
    REQUIRE(at < list.first.size());
    REQUIRE((std::tuple(list.first[at], list.second[at]) ==
             std::tuple<std::int64_t, std::int64_t>(i, j)));
    REQUIRE(list.shifts[2 * at] == static_cast<std::int64_t>(a));
    REQUIRE(list.vectors[2 * at + 1] == y);
    REQUIRE(list.distances[at++] == std::sqrt(x * x + y * y));
  }
  CHECK(at == list.first.size());
}

TEST_CASE_TEMPLATE("a narrow type is read in place", T, Eigen::half, Eigen::bfloat16, std::int8_t) {
  const Eigen::MatrixX<T> narrow = (100 * Eigen::MatrixXf::Random(900, 37)).template cast<T>();
  const Eigen::MatrixXd wide = narrow.template cast<float>().template cast<double>();
  CHECK(nearmost::Points(narrow).values == narrow.data());
  const auto expected = BruteForce(wide, {.first_filter = nearmost::Plan::direct}).query(wide, 4);
  for (const nearmost::Searchable& index :
       std::array<nearmost::Searchable, 2>{BruteForce(narrow), KdTree(narrow)}) {
    const auto found = index.query(narrow, 4);
    CHECK((found.distances == expected.distances && found.indices == expected.indices));
  }
}

TEST_CASE("packed bits") {
  constexpr std::size_t rows = 300;
  constexpr std::size_t width = 70;
  std::mt19937 random;
  std::vector<std::uint8_t> bytes(rows * width);
  for (std::uint8_t& byte : bytes) byte = static_cast<std::uint8_t>(random());
  const nearmost::Points codes = nearmost::packed_bits(bytes.data(), rows, 8 * width - 3);
  const auto found = BruteForce(codes, {.metric = nearmost::Hamming{}}).query(nearmost::self, 1);
  for (std::size_t i = 0; i < rows; ++i) {
    std::pair<int, std::size_t> best{8 * width, 0};
    for (std::size_t j = 0; j < rows; ++j) {
      int differing = 0;
      for (std::size_t b = 0; b < width; ++b) {
        const unsigned used = b + 1 == width ? 0xF8 : 0xFF;
        differing += std::popcount((bytes[i * width + b] ^ bytes[j * width + b]) & used);
      }
      if (j != i) best = std::min(best, {differing, j});
    }
    REQUIRE(found.indices.data()[i] == best.second);
    REQUIRE(found.distances.data()[i] == best.first / (8.0 * width - 3));
  }
}

}  // namespace row_options
