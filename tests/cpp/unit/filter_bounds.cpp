// The bit counts, and the bounds behind the bit, direct and sparse filters, with no search between.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <random>
#include <vector>

#include <doctest/doctest.h>

#include "nearmost/detail/scan/binary/bit_filter.hpp"
#include "nearmost/detail/scan/sparse/codes.hpp"
#include "nearmost/metrics.hpp"

namespace filter_bounds {

using namespace nearmost;
using namespace nearmost::detail;

TEST_CASE("each byte that is not zero sets its own bit") {
  for (std::size_t at = 0; at < 32; ++at) {
    for (const std::uint8_t value : std::array<std::uint8_t, 4>{1, 2, 128, 255}) {
      std::array<std::uint8_t, 32> bytes{};
      bytes[at] = value;
      REQUIRE(simd::nonzero_bytes(bytes.data()) == 1U << at);
    }
  }
}

TEST_CASE("max_partial_popcounts partial counts add up, even of words that are all ones") {
  std::mt19937 random(0);
  simd::Words partial{};
  std::array<int, simd::lanes<int>> expected{};
  for (std::size_t step = 0; step < simd::max_partial_popcounts; ++step) {
    simd::Words bits{};
    for (std::size_t lane = 0; lane < expected.size(); ++lane) {
      bits[lane] = lane == 1 ? UINT32_MAX : static_cast<std::uint32_t>(random());
      expected[lane] += std::popcount(std::uint32_t{bits[lane]});
    }
    partial += simd::partial_popcount(bits);
  }
  CHECK(std::bit_cast<decltype(expected)>(simd::total_popcount(partial)) == expected);
}

TEST_CASE_TEMPLATE("an overlap passes at its own distance, and not well below it", M, Hamming,
                   Jaccard, Dice, RogersTanimoto, RussellRao, SokalSneath) {
  std::mt19937 random(1);
  for (const std::uint32_t columns : {7U, 1000U, (1U << 24U) - 1}) {
    for (int trial = 0; trial < 2000; ++trial) {
      std::array<double, 3> cuts{};
      for (double& cut : cuts) {
        cut = static_cast<double>(random() % (columns + 1) >> (trial % 2 == 0 ? 0 : random() % 24));
      }
      std::ranges::sort(cuts);
      const Overlap overlap{cuts[0], cuts[1], cuts[0] + cuts[2] - cuts[1], 1.0 * columns};
      const double distance = M::from_overlap(overlap);
      if (!(distance < 1)) continue;
      const std::vector ones(OverlapWorker::panel_rows, static_cast<std::int32_t>(overlap.second));
      SharedCounts shared{};
      shared.fill(simd::splat<simd::Ints>(static_cast<std::int32_t>(overlap.both)));
      const auto passes = [&](double limit) {
        return OverlapTest(M::overlap_limit(limit), overlap.first, columns)
                   .passing(ones.data(), shared) != 0;
      };
      REQUIRE(passes(distance));
      if (distance > 0.001) REQUIRE_FALSE(passes(distance - 0.001));
    }
  }
}

TEST_CASE("a power's lower bound is below it, and close") {
  std::mt19937_64 random(2);
  for (const double p : {1.0 / 64, 0.3, 0.5, 1.0, 1.5, 17.0, 64.0}) {
    for (int trial = 0; trial < 20000; ++trial) {
      const double any = std::bit_cast<double>(random() % std::bit_cast<std::uint64_t>(infinity));
      const double x = trial < 2100 ? std::ldexp(1.0, 1023 - trial) : std::pow(any, 1 / (1 + p));
      const double bound = pow_lower_bound(simd::splat(x), p)[0];
      const double power = std::pow(x, p);
      REQUIRE(bound <= power * (1 + 1e-12));
      if (std::isnormal(x) && power > 1e-307 && power < 1e308) {
        REQUIRE(bound >= power * (1 - 2e-4 * (p + 1)));
      }
    }
  }
  CHECK(std::isnan(pow_lower_bound(simd::splat(infinity), 0.5)[0]));
}

TEST_CASE("a sparse bound is below the distance, though every addition rounds down") {
  // After the first gain, each is too small to change a float32 sum.
  constexpr std::size_t size = 3000;
  std::vector<std::int64_t> columns(size);
  for (std::size_t i = 0; i < size; ++i) columns[i] = static_cast<std::int64_t>(i);
  std::vector<double> scratch;
  for (const char* name : {"euclidean", "sqeuclidean", "manhattan", "cosine", "inner_product"}) {
    Job job(1);
    const auto fitted = metric_named(name).fit({Rows{.columns = size}, job});
    const SparseMetric metric(*fitted);
    const bool sums_gaps = metric.power().p == 1;
    std::vector values(size, sums_gaps ? 0x1.fcp-25 : 0x1.fep-13);
    values[0] = 1;
    CodedRow row;
    row.assign(metric, values, 0);
    float gain = 0;
    for (std::size_t i = 0; i < size; ++i) gain += sums_gaps ? row.codes[i] : square(row.codes[i]);
    const SparseBound bound(metric, row.coded_norm, size, 0, 0);
    const double distance = metric({columns, values}, {columns, values}, scratch);
    CHECK(bound.lower_bound(row.coded_norm, gain) <= distance);
    CHECK(bound.test(distance).score(row.coded_norm, gain) < bound.test(distance).limit);
  }
}

}  // namespace filter_bounds
