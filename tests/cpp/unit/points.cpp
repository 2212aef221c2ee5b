// Each kind of container gives its own coefficients, in place where it can.
#include <array>
#include <cstdint>
#include <limits>
#include <span>
#include <stdexcept>
#include <vector>

#include <doctest/doctest.h>

#include "nearmost/points.hpp"

namespace points {

using nearmost::Points;
using Table = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

void check_values(const Points& found, const Table& expected) {
  Table table(found.rows, found.columns);
  found.read(0, found.rows, table.data(), found.columns);
  REQUIRE((table.rows() == expected.rows() && table.cols() == expected.cols()));
  CHECK(table == expected);
}

template <class Expression>
void check_coefficients(const Expression& expression) {
  Table expected(expression.rows(), expression.cols());
  for (Eigen::Index r = 0; r < expected.rows(); ++r) {
    for (Eigen::Index c = 0; c < expected.cols(); ++c)
      expected(r, c) = static_cast<double>(expression(r, c));
  }
  check_values(expression, expected);
}

TEST_CASE_TEMPLATE("an Eigen expression gives its own coefficients", M, Eigen::MatrixXd, Table) {
  using Eigen::seq;
  using Eigen::seqN;
  M m = M::Random(12, 11);
  check_coefficients(m(3, seq(0, 10, 2)));
  check_coefficients(m(seq(0, 10, 2), 3));
  check_coefficients(m(seq(1, 11, 3), seq(10, 0, -2)));
  check_coefficients(m(seqN(1, 4, 2), seqN(0, 3, 3)).transpose());
  check_coefficients(m(std::vector{7, 0, 7}, seq(2, 5)));
  check_coefficients(m.row(2)(seq(1, 9, 4)));
  check_coefficients(m.reverse());
  check_coefficients(m.diagonal().transpose());
  check_coefficients(m.col(4).transpose().array());
  check_coefficients(Eigen::Map<M, 0, Eigen::Stride<Eigen::Dynamic, 2>>(m.data(), 4, 3, {20, 2}));
  check_coefficients(Eigen::Map<Eigen::RowVectorXd, 0, Eigen::InnerStride<3>>(m.data(), 9));
  check_values(m(seqN(1, Eigen::fix<3>, 2), 5), Table{{m(1, 5), m(3, 5), m(5, 5)}});
  CHECK(Points(m.block(1, 2, 3, 4).transpose().array()).values == &m(1, 2));
  CHECK(Points(Eigen::Ref<const M>(m)).values == m.data());
}

struct alignas(16) Padded {
  float x, y, z;
};
struct Labelled {
  char label;
  double z, y, x;
};
struct Uneven {
  float x, y, weight, z;
};
struct Mixed {
  float x;
  double y;
  int z : 5;
};
struct [[gnu::packed]] Packed {
  char label;
  float x, y, z;
};
struct Overlaid {
  union {
    float data[4];
    __extension__ struct {
      float x, y, z;
    };
  };
};
struct Coloured : Overlaid {
  std::uint32_t colour;
};

const Table two{{1, 2, 3}, {4, 5, 6}};

TEST_CASE_TEMPLATE("a struct gives x, y and z", P, Padded, Labelled, Uneven, Mixed, Packed,
                   Coloured) {
  std::vector<P> cloud(2);
  cloud[0].x = 1, cloud[0].y = 2, cloud[0].z = 3;
  cloud[1].x = 4, cloud[1].y = 5, cloud[1].z = 6;
  check_values(cloud, two);
  check_values(cloud[1], two.row(1));
  check_values(std::span(cloud).first(0), Table(0, 3));
  const bool is_copied =
      std::is_same_v<P, Uneven> || std::is_same_v<P, Mixed> || std::is_same_v<P, Packed>;
  CHECK((Points(cloud).owner != nullptr) == is_copied);
}

TEST_CASE_TEMPLATE("a range of fixed-size points", P, std::array<double, 3>, std::array<short, 3>,
                   Eigen::Vector3f, Eigen::RowVector3d, Eigen::Array3i) {
  std::vector<P> cloud{{1, 2, 3}, {4, 5, 6}};
  check_values(cloud, two);
  check_values(std::span(cloud), two);
  check_values(cloud[0], two.row(0));
  const Points moved = std::vector(cloud);
  CHECK(moved.owner != nullptr);
  check_values(moved, two);
}

TEST_CASE("C arrays and temporary matrices") {
  const float table[2][3] = {{1, 2, 3}, {4, 5, 6}};
  check_values(table, two);
  check_values(table[1], two.row(1));
  CHECK(nearmost::Queries(table[1]).rows()->values == table[1]);
  CHECK(nearmost::Queries(Eigen::Vector3d(1, 2, 3)).rows()->owner == nullptr);
  const Points moved = Eigen::MatrixXd(two);
  check_values(moved, two);
}

TEST_CASE_TEMPLATE("an integer must be exact as a double", T, std::int64_t, std::uint64_t) {
  Eigen::MatrixX<T> m = Eigen::MatrixX<T>::Constant(3, 2, T{1} << 60U);
  m(0, 0) = std::numeric_limits<T>::min();
  check_coefficients(m);
  for (const T value : {m(2, 1) + 1, std::numeric_limits<T>::max()}) {
    m(2, 1) = value;
    const doctest::Contains place("row 2, column 1, which float64 cannot hold exactly; subtract");
    CHECK_THROWS_WITH_AS(Points{m}, place, std::invalid_argument);
    CHECK_THROWS_WITH_AS(Points{m * 1}, place, std::invalid_argument);
    CHECK_THROWS_AS(Points(&value, 1, 1), std::invalid_argument);
  }
}

}  // namespace points
