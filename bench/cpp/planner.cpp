// A motion planner's loop: find the nearest row, then add the query. `planner LIBRARY` prints the
// seconds that it takes and the sum of the squared distances, or nothing if it lacks that library.
#include <cstdio>
#include <random>
#include <string_view>

#include <nearmost/dynamic_index.hpp>

#include "timing.hpp"

#ifdef HAS_NANOFLANN
#include <nanoflann.hpp>
#endif

namespace {

constexpr std::size_t columns = 6;
using Point = std::array<double, columns>;

double plan_with_nearmost(const std::vector<Point>& points) {
  nearmost::DynamicIndex index(columns);
  index.add(points[0]);
  double total = 0;
  for (const Point& point : std::span(points).subspan(1)) {
    double distance = 0;
    std::int64_t id = 0;
    index.query(point, 1, &distance, &id);
    total += distance * distance;
    index.add(point);
  }
  return total;
}

#ifdef HAS_NANOFLANN
struct Cloud {
  const std::vector<Point>& points;
  std::size_t rows;

  std::size_t kdtree_get_point_count() const { return rows; }
  double kdtree_get_pt(std::size_t row, std::size_t column) const { return points[row][column]; }
  bool kdtree_get_bbox(auto& /*box*/) const { return false; }
};

double plan_with_nanoflann(const std::vector<Point>& points) {
  using Metric = nanoflann::L2_Simple_Adaptor<double, Cloud>;
  Cloud cloud{points, 1};
  nanoflann::KDTreeSingleIndexDynamicAdaptor<Metric, Cloud, columns> index(columns, cloud, {16});
  double total = 0;
  for (std::uint32_t row = 1; row < points.size(); ++row) {
    double square = 0;
    std::uint32_t found = 0;
    nanoflann::KNNResultSet<double, std::uint32_t> nearest(1);
    nearest.init(&found, &square);
    index.findNeighbors(nearest, points[row].data(), {});
    total += square;
    ++cloud.rows;
    index.addPoints(row, row);
  }
  return total;
}
#endif

}  // namespace

int main(int count, char** arguments) {
  const std::string_view library = count > 1 ? arguments[1] : "nearmost";
  auto* plan = library == "nearmost" ? plan_with_nearmost : nullptr;
#ifdef HAS_NANOFLANN
  if (library == "nanoflann") plan = plan_with_nanoflann;
#endif
  if (plan == nullptr) return 0;
  std::mt19937 generator;
  std::vector<Point> points(50'001);
  for (Point& point : points) {
    for (double& value : point) value = std::uniform_real_distribution<>()(generator);
  }
  double total = 0;
  const double nanoseconds = best_time([&] { total = plan(points); });
  std::printf("%g %.12g\n", nanoseconds / 1e9, total);
}
