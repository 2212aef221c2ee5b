// Each filter that works on an embedding, forced to run on several threads, against the plain loop.
// The generated cases of the differential test seldom suit a projection.
#include <doctest/doctest.h>

#include "../differential/oracle.hpp"

namespace plans {

using nearmost::Plan;

TEST_CASE("a forced filter runs, and equals the plain loop") {
  using Table = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  const Table rows = Table::Random(2060, 10).lazyProduct(Table::Random(10, 96).eval());
  const nearmost::Points data(rows.data(), 2000, 96);
  const nearmost::Points queries(&rows(2000, 0), 60, 96);
  for (const char* metric : {"euclidean", "cosine"}) {
    nearmost::Options options{.metric = nearmost::metric_named(metric), .threads = 3};
    differential::Oracle oracle(data, options);
    std::vector<differential::Ranking> rankings;
    for (std::size_t query = 0; query < 60; ++query)
      rankings.push_back(oracle.rank(queries, query));
    for (const Plan plan : {Plan::projected_int8, Plan::projected_int16, Plan::int8, Plan::int16,
                            Plan::gemm_float32, Plan::gemm_float64, Plan::direct, Plan::cells}) {
      CAPTURE(static_cast<int>(plan));
      options.first_filter = plan;
      nearmost::Stats stats;
      const auto [distances, indices] =
          nearmost::BruteForce(data, options).query(queries, 5, {.threads = 3, .stats = &stats});
      CHECK(stats.ran(plan));
      std::size_t wrong = 0;
      for (std::size_t slot = 0; slot < 60 * 5; ++slot) {
        const auto [distance, row] = rankings[slot / 5][slot % 5];
        wrong += distances.data()[slot] != distance || indices.data()[slot] != row;
      }
      CHECK(wrong == 0);
    }
  }
}

}  // namespace plans
