// nanoflann at its fastest: the column count fixed at compile time, the points read in place, and
// the distances left squared.
#include <nanoflann.hpp>
#include <stdexcept>

#include "interface.hpp"

namespace {

constexpr std::size_t leaf_size = 16;

struct AnyTree {
  virtual ~AnyTree() = default;
  virtual void search(const double* queries, std::size_t count, std::size_t k, bool one_by_one,
                      double* distances, std::int64_t* indices) const = 0;
};

template <int Columns>
struct Cloud {
  const double* points;
  std::size_t rows;

  std::size_t kdtree_get_point_count() const { return rows; }
  double kdtree_get_pt(std::size_t row, std::size_t column) const {
    return points[row * Columns + column];
  }
  bool kdtree_get_bbox(auto& /*box*/) const { return false; }
};

template <int Columns>
class Tree : public AnyTree {
 public:
  Tree(const double* points, std::size_t rows)
      : cloud_{points, rows}, index_(Columns, cloud_, {leaf_size}) {}

  void search(const double* queries, std::size_t count, std::size_t k, bool one_by_one,
              double* distances, std::int64_t* indices) const override {
#pragma omp parallel for schedule(dynamic, 256) if (!one_by_one)
    for (std::size_t query = 0; query < count; ++query) {
      nanoflann::KNNResultSet<double, std::int64_t> nearest(k);
      nearest.init(indices + query * k, distances + query * k);
      index_.findNeighbors(nearest, queries + query * Columns, {});
    }
  }

 private:
  using Metric = nanoflann::L2_Simple_Adaptor<double, Cloud<Columns>>;

  Cloud<Columns> cloud_;
  nanoflann::KDTreeSingleIndexAdaptor<Metric, Cloud<Columns>, Columns> index_;
};

AnyTree* make_tree(const double* points, std::size_t rows, std::size_t columns) {
  if (columns == 2) return new Tree<2>(points, rows);
  if (columns == 3) return new Tree<3>(points, rows);
  if (columns == 8) return new Tree<8>(points, rows);
  throw std::invalid_argument("nanoflann is compiled here for 2, 3 and 8 columns");
}

}  // namespace

const char* version() { return VERSION; }

void* build(const double* points, std::size_t rows, std::size_t columns) {
  return make_tree(points, rows, columns);
}

void destroy(void* tree) { delete static_cast<AnyTree*>(tree); }

void search(const void* tree, const double* queries, std::size_t count, std::size_t k,
            bool one_by_one, double* distances, std::int64_t* indices) {
  static_cast<const AnyTree*>(tree)->search(queries, count, k, one_by_one, distances, indices);
}
