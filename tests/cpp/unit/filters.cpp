// No filter discards a row that is within a query's limit, or gives it too large a bound.
//
// Whole searches rarely show such a fault: the row must be a neighbour, and a failing filter may
// not be chosen. So each filter is watched alone, pair by pair, on points placed at the edge of its
// bound.
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <memory>
#include <vector>

#include <doctest/doctest.h>
#include <Eigen/Core>

#include "../differential/cloud.hpp"
#include "nearmost/nearmost.hpp"

namespace filters {

using namespace nearmost::detail;
using differential::Random;
using Table = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

/// Notes the bound of each row that it is offered, and never lowers its threshold.
class Witness final : public ResultSet {
 public:
  std::vector<double> bounds;  ///< NaN for a row that was discarded

  void bind(const SearchParams& params, const Refiner& refiner, Workspace& workspace) override {
    ResultSet::bind(params, refiner, workspace);
    reserve_pending(0);
  }
  void absorb(std::size_t count) override {
    for (std::size_t i = 0; i < count; ++i) bounds.at(positions_[i]) = reduced_[i];
  }
  bool finish() override { return true; }
  void absorb_neighbors() override {}
};

/// Rows that are their own queries.
struct Subject {
  mutable Job job{1};
  Table points;
  ScanIndex impl;

  Subject(const Table& table, Norm norm)
      : points(table),
        impl(MetricSpace(metric_of(norm), {nearmost::Points(points), job}, 1),
             nearmost::Points(points), {plan_all_filters}) {}

  SampleStats sample(std::size_t rows) const { return {impl.dataset(), rows, job}; }

  static nearmost::Metric metric_of(Norm norm) {
    return nearmost::metric_named(norm == Norm::l1 ? "l1" : norm == Norm::l2 ? "l2" : "infinity");
  }

  /// Each query's limit is exactly its distance from the row after it. Returns how many pairs the
  /// filter discarded.
  std::size_t watch(const Filter& filter) const {
    const std::size_t rows = impl.size();
    const std::size_t count = std::min<std::size_t>({rows, 13, filter.profile().max_block});
    std::vector<PreparedQuery> queries(count);
    for (std::size_t i = 0; i < count; ++i) queries[i].number = i;

    const std::unique_ptr<FilterWorker> worker = filter.worker(count);
    worker->prepare(impl.dataset().data, queries, job);

    const SearchParams params;
    Workspace workspace;
    std::vector<std::vector<double>> distances(count, std::vector<double>(rows));
    std::vector<Witness> witnesses(count);
    std::vector<ResultSet*> results;
    for (std::size_t i = 0; i < count; ++i) {
      impl.space()->metric().distances(queries[i].row, points.data(), nullptr, rows,
                                       distances[i].data());
      witnesses[i].bounds.assign(rows, not_a_number);
      witnesses[i].bind(params, impl, workspace);
      witnesses[i].start(queries[i], distances[i][(i + 1) % rows]);
      results.push_back(&witnesses[i]);
    }
    for (std::size_t first = 0, tile = filter.profile().first_tile; first < rows; first += tile) {
      worker->scan_tile({first, std::min(first + tile, rows)}, results);
    }

    std::size_t discarded = 0;
    std::size_t faults = 0;
    for (std::size_t i = 0; i < count; ++i) {
      for (std::size_t row = 0; row < rows; ++row) {
        const double bound = witnesses[i].bounds[row];
        discarded += std::isnan(bound);
        faults += std::isnan(bound) ? distances[i][row] <= distances[i][(i + 1) % rows]
                                    : bound > queries[i].converter.to_reduced(distances[i][row]);
      }
    }
    REQUIRE(faults == 0);
    return discarded;
  }

  template <class K>
  std::size_t watch(const ScalarQuantizer<K>& quantizer) {
    QuantizedFilter<K> filter(impl.dataset(), quantizer);
    const std::size_t discarded = watch(filter);
    filter.store_codes(job);
    return std::min(discarded, watch(filter));
  }
};

/// Of values that T holds exactly.
template <class T = double>
Table hard_points(Random& random, std::size_t rows, std::size_t columns) {
  constexpr double largest = std::numeric_limits<T>::max();
  differential::Cloud cloud(random, rows - 1, 1, columns, false);
  for (double& value : cloud.values()) value = T(std::fmax(std::fmin(value, largest), -largest));
  return Eigen::Map<Table>(cloud.values().data(), Eigen::Index(rows), Eigen::Index(columns));
}

#define KERNELS \
  ByteProducts, ShortProducts, ByteGapSums, ShortGapSums, ByteLargestGaps, ShortLargestGaps

TEST_CASE_TEMPLATE("a quantized filter holds where rounding widens every gap", K, KERNELS) {
  Random random(1);
  for (const Eigen::Index columns : {1, 2, 7, 16, 33, 300}) {
    CAPTURE(columns);
    const Subject model(Table::Random(64, columns), K::norm);
    const SampleStats sample = model.sample(64);
    const ScalarQuantizer<K> quantizer(sample, nullptr);
    // In every column, each even row rounds down by almost half a step and the next rounds up,
    // away from it. So the triangle inequality is tight.
    Table points(100, columns);
    for (Eigen::Index row = 0; row < points.rows(); row += 2) {
      const auto steps = static_cast<double>(random.magnitude(8));
      for (Eigen::Index c = 0; c < columns; ++c) {
        const double code = std::floor(random.bell() * 0.3 * quantizer.scale());
        const double centre = sample.extent().centre[std::size_t(c)];
        points(row, c) = centre + (code + 0.499) / quantizer.scale();
        points(row + 1, c) = centre + (code + steps - 0.499) / quantizer.scale();
      }
    }
    CHECK(Subject(points, K::norm).watch(quantizer) > 0);
  }
}

TEST_CASE_TEMPLATE("a quantized filter holds at its range's corners, and beyond", K, KERNELS) {
  for (const Eigen::Index columns : {Eigen::Index{5}, Eigen::Index{max_quantized_columns}}) {
    const Subject model(Table::Random(9, columns), K::norm);
    const ScalarQuantizer<K> quantizer(model.sample(9), nullptr);
    Table points = Table::Ones(6, columns);
    points.array().colwise() *= Eigen::Array<double, 6, 1>(9, -9, 9, 1e300, -1e300, 0);
    Subject(points, K::norm).watch(quantizer);
  }
}

TEST_CASE_TEMPLATE("a quantized filter holds on generated points", K, KERNELS) {
  Random random(2);
  for (int round = 0; round < 100; ++round) {
    CAPTURE(round);
    Subject subject(hard_points(random, 70, random.magnitude(200)), K::norm);
    subject.watch(ScalarQuantizer<K>(subject.sample(48), nullptr));
  }
}

TEST_CASE_TEMPLATE("a projection holds for gaps that it does not shorten", K, ByteProducts,
                   ShortProducts) {
  for (const Eigen::Index rank : {2, 16, 25}) {
    CAPTURE(rank);
    Table points = Table::Random(200, rank).lazyProduct(Table::Random(rank, 128).eval());
    const Subject model(points, Norm::l2);
    const SampleStats sample = model.sample(200);
    const auto projection = Projection::fit(sample, model.job);
    REQUIRE(projection);
    for (const double factor : {1.0, 1.3, 1e5, 1e300}) {
      for (const double share : {0.5, 1e-2, 1e-4}) {
        Table near = factor * points;
        for (Eigen::Index row = 1; row < 13; ++row) {
          near.row(row) = near.row(row - 1) + share * near.row(row);
        }
        const std::size_t discarded =
            Subject(near, Norm::l2).watch(ScalarQuantizer<K>(sample, projection));
        CHECK((discarded > 0 || factor > 1));
      }
    }
  }
}

TEST_CASE_TEMPLATE("a gemm filter holds where its terms cancel", T, float, double) {
  const auto watch = [](const Table& points) {
    const Subject subject(points, Norm::l2);
    return subject.watch(GemmFilter<T>(subject.impl.dataset(), subject.sample(48)));
  };
  Random random(3);
  for (int round = 0; round < 200; ++round) {
    CAPTURE(round);
    const std::size_t columns = random.magnitude(round % 10 == 0 ? 5000 : 400);
    watch(hard_points(random, 70, columns));
    // Two tight clusters, far from the centre. Equal columns make the roundings add up.
    Table points = Table::Random(70, 1).eval().replicate(1, Eigen::Index(columns));
    points *= std::ldexp(1.0, round % 40 - 42);
    points.topRows(35).array() += 1;
    points.bottomRows(35).array() -= random.uniform();
    CHECK(watch(points) > 0);
  }
}

TEST_CASE_TEMPLATE("a difference filter holds on generated points", T, float, double) {
  Random random(4);
  for (int round = 0; round < 100; ++round) {
    CAPTURE(round);
    const Table points =
        hard_points<T>(random, 70, 15 + random.magnitude(round % 5 == 0 ? 5000 : 400));
    const Subject squares(points, Norm::l2);
    const Subject magnitudes(points, Norm::l1);
    squares.watch(DifferenceFilter<T, Norm::l2>(squares.impl.dataset()));
    magnitudes.watch(DifferenceFilter<T, Norm::l1>(magnitudes.impl.dataset()));
  }
}

}  // namespace filters
