// A metric of one's own, which a ball tree prunes with.
#include <cmath>
#include <cstddef>
#include <iostream>

#include <nearmost/ball_tree.hpp>

/// The earth mover's distance between two histograms that have the same total.
struct EarthMover {
  // Without this promise the metric still works, and every row is measured.
  static constexpr bool triangle_inequality = true;

  double operator()(nearmost::Row a, nearmost::Row b) const {
    double carried = 0;
    double work = 0;
    for (std::size_t bin = 0; bin < a.size(); ++bin) {
      carried += a[bin] - b[bin];
      work += std::abs(carried);
    }
    return work;
  }
};

int main() {
  Eigen::ArrayXXd histograms = Eigen::ArrayXXd::Random(20'000, 4).abs();
  histograms.colwise() /= histograms.rowwise().sum().eval();
  histograms.row(123) << 0.1, 0.2, 0.3, 0.4;

  const nearmost::BallTree tree(histograms, {.metric = EarthMover{}});
  nearmost::Stats work;
  const auto [distances, indices] =
      tree.query(Eigen::Vector4d(0.1, 0.2, 0.3, 0.4), 3, {.stats = &work});
  std::cout << "rows " << indices << " at " << distances << ", after comparing " << work.distances
            << " of " << tree.size() << '\n';
  return indices(0) == 123 && work.distances < tree.size() / 10 ? 0 : 1;
}
