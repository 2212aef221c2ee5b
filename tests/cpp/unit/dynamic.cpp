// A dynamic index gives the answers of a plain loop over its live rows, while threads change it.
#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <cstdint>
#include <random>
#include <stdexcept>
#include <thread>
#include <utility>
#include <vector>

#include <doctest/doctest.h>

#include "nearmost/nearmost.hpp"
#include "scratch_folder.hpp"

namespace dynamic {

using nearmost::DynamicIndex;
using Point = std::array<double, 3>;
using Live = std::vector<std::pair<std::int64_t, Point>>;

/// Whole coordinates give many ties, and squares that round nothing.
std::vector<Point> draw(std::mt19937& random, std::size_t count) {
  std::vector<Point> points(count);
  for (Point& point : points) {
    for (double& value : point) value = static_cast<double>(random() % 12);
  }
  return points;
}

void check_nearest(const DynamicIndex& index, Live live, const std::vector<Point>& queries,
                   std::size_t k) {
  const nearmost::Neighbors found = index.query(queries, k);
  const Live in_order = live;
  for (Eigen::Index q = 0; const Point& query : queries) {
    const auto distance = [&](const auto& entry) {
      double sum = 0;
      for (std::size_t c = 0; c < 3; ++c) sum += std::pow(entry.second[c] - query[c], 2);
      return std::sqrt(sum);
    };
    live = in_order;
    std::ranges::stable_sort(live, {}, distance);
    for (std::size_t i = 0; i < k; ++i) {
      const auto at = static_cast<Eigen::Index>(i);
      REQUIRE(found.indices(q, at) == (i < live.size() ? live[i].first : nearmost::no_id));
      REQUIRE(found.distances(q, at) == (i < live.size() ? distance(live[i]) : INFINITY));
    }
    ++q;
  }
}

TEST_CASE("random changes to a dynamic index") {
  const ScratchFolder folder;
  std::mt19937 random;
  for (const auto algorithm : {nearmost::Algorithm::automatic, nearmost::Algorithm::brute}) {
    DynamicIndex index(3, {.algorithm = algorithm});
    Live live;
    for (int step = 0; step < 200; ++step) {
      const std::size_t count = random() % 4 == 0 ? random() % 100 : 1;
      if (random() % 5 < 3) {
        const std::vector<Point> points = draw(random, count);
        std::int64_t id = index.add(points);
        for (const Point& point : points) live.emplace_back(id++, point);
      } else {
        std::vector<std::int64_t> ids;
        while (ids.size() < count && !live.empty()) {
          const auto chosen = live.begin() + static_cast<std::ptrdiff_t>(random() % live.size());
          ids.push_back(chosen->first);
          live.erase(chosen);
        }
        index.remove(ids);
      }
      if (step % 70 == 69) {
        save(index, folder.path / "saved");
        index = nearmost::load_dynamic(folder.path / "saved");
      }
      check_nearest(index, live, draw(random, 1 + random() % 2), step % 3 == 0 ? 20 : 4);
    }
  }
}

TEST_CASE("a query among removed rows skips their subtrees") {
  std::vector<std::array<double, 1>> points(30'000);
  for (std::size_t i = 0; i < points.size(); ++i) points[i] = {static_cast<double>(i)};
  DynamicIndex index(points);
  for (std::int64_t id = 1; id < 4000; ++id) index.remove(id);
  nearmost::Stats stats;
  CHECK(index.query(points[2100], 1, {.stats = &stats}).indices(0) == 4000);
  CHECK(stats.distances < 1000);
}

TEST_CASE("a refused change leaves no trace") {
  std::mt19937 random;
  DynamicIndex index(draw(random, 300), {.threads = 1});
  CHECK_THROWS_AS(index.remove(std::array<std::int64_t, 3>{1, 2, 300}), std::invalid_argument);
  CHECK_THROWS_AS(index.add(Point{0, NAN, 0}), std::invalid_argument);
  index.remove(3);
  CHECK(index.count_radius(Point{}, INFINITY)[0] == 299);
  CHECK(index.add(Point{}) == 300);
}

TEST_CASE("a search sees a change whole or not at all") {
  constexpr std::int64_t step = 5;
  std::mt19937 random;
  DynamicIndex index(draw(random, 2000));
  std::atomic<bool> is_done = false;
  std::atomic<int> torn = 0;
  const auto search = [&] {
    while (!is_done) {
      torn += index.count_radius(Point{}, INFINITY)[0] % step == 0 ? 0 : 1;
      torn += index.query(Point{}, 3).indices(2) == nearmost::no_id ? 1 : 0;
      torn += index.count_radius(nearmost::self, 0.0).size() % step == 0 ? 0 : 1;
    }
  };
  std::array searchers{std::thread(search), std::thread(search)};
  for (std::int64_t first = 0; first < 600 * step; first += step) {
    index.add(draw(random, step));
    index.remove(std::array{first, first + 1, first + 2, first + 3, first + 4});
  }
  is_done = true;
  for (std::thread& searcher : searchers) searcher.join();
  CHECK(torn == 0);
  CHECK(index.ids()[0] == 600 * step);
}

}  // namespace dynamic
