// Iterative closest point: moves a scan onto a model, one allocation-free query a point.
#include <cmath>
#include <cstdint>
#include <iostream>

#include <Eigen/Geometry>
#include <nearmost/kd_tree.hpp>

int main() {
  Eigen::Matrix3Xd model = Eigen::Matrix3Xd::Random(3, 5'000);
  for (auto point : model.colwise()) {
    point.z() = std::sin(3 * point.x()) * std::cos(4 * point.y()) / 2;
  }
  const Eigen::Isometry3d motion = Eigen::Translation3d(0.05, -0.03, 0.02) *
                                   Eigen::AngleAxisd(0.1, Eigen::Vector3d(1, 2, 2) / 3);
  const Eigen::Matrix3Xd truth = model.leftCols(500);
  Eigen::Matrix3Xd scan = motion * truth;

  const nearmost::KdTree tree(model.transpose());  // one row a point
  Eigen::Matrix3Xd matches(3, scan.cols());
  for (int step = 0; step < 50; ++step) {
    for (Eigen::Index i = 0; i < scan.cols(); ++i) {
      double distance = 0;
      std::int64_t nearest = 0;
      tree.query(scan.col(i), 1, &distance, &nearest);
      matches.col(i) = model.col(nearest);
    }
    scan = Eigen::Isometry3d(Eigen::umeyama(scan, matches, false)) * scan;
  }

  const double error = (scan - truth).cwiseAbs().maxCoeff();
  std::cout << "largest error after alignment: " << error << '\n';
  return error < 1e-9 ? 0 : 1;
}
