// Each kind of search, on six points.
#include <iostream>

#include <nearmost/kd_tree.hpp>

int main() {
  const Eigen::MatrixXd points{{8, 6}, {5, 2}, {3, 0}, {0, 0}, {1, 8}, {6, 9}};
  const Eigen::MatrixXd queries{{3, 3}, {7, 7}};
  const nearmost::KdTree tree(points);

  const auto [distances, indices] = tree.query(queries, 3);
  std::cout << "nearest rows:\n" << indices << "\nat distances:\n" << distances << '\n';

  const nearmost::Neighbors others = tree.query(nearmost::self, 1);
  std::cout << "each row's nearest other row: " << others.indices.transpose() << '\n';

  const nearmost::RadiusNeighbors near = tree.query_radius(queries, 3.0);
  std::cout << "rows within 3 of the first query: " << near.offsets[1] - near.offsets[0] << '\n';

  const nearmost::Pairs pairs = tree.query_pairs(3.0);
  std::cout << "pairs within 3 of each other: " << pairs.distances.size() << '\n';

  const bool as_worked_by_hand = indices(0, 0) == 1 && distances(0, 1) == 3 &&
                                 others.indices(0) == 5 && near.offsets[1] == 2 &&
                                 pairs.distances.size() == 2;
  return as_worked_by_hand ? 0 : 1;
}
