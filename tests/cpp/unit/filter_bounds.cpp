// The bit counts, and the bounds behind the bit, floor and sparse filters, with no search between.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <random>
#include <vector>

#include <doctest/doctest.h>

#include "nearmost/detail/metric/boolean.hpp"
#include "nearmost/detail/scan/binary/bit_filter.hpp"
#include "nearmost/detail/scan/sparse/codes.hpp"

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

TEST_CASE("the most tallies add up, even of words that are all ones") {
  std::mt19937 random(0);
  simd::Words tallies{};
  std::array<int, BitRows::lanes> expected{};
  for (std::size_t step = 0; step < simd::most_tallies; ++step) {
    simd::Words bits{};
    for (std::size_t lane = 0; lane < expected.size(); ++lane) {
      bits[lane] = lane == 1 ? UINT32_MAX : static_cast<std::uint32_t>(random());
      expected[lane] += std::popcount(std::uint32_t{bits[lane]});
    }
    tallies += simd::bit_tally(bits);
  }
  CHECK(std::bit_cast<decltype(expected)>(simd::total_bits(tallies)) == expected);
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
      const std::vector ones(BitRows::panel_rows, static_cast<std::int32_t>(overlap.second));
      Shared shared{};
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

TEST_CASE("a power's floor is below it, and close") {
  std::mt19937_64 random(2);
  for (const double p : {1.0 / 64, 0.3, 0.5, 1.0, 1.5, 17.0, 64.0}) {
    for (int trial = 0; trial < 20000; ++trial) {
      const double any = std::bit_cast<double>(random() % std::bit_cast<std::uint64_t>(infinity));
      const double x = trial < 2100 ? std::ldexp(1.0, 1023 - trial) : std::pow(any, 1 / (1 + p));
      const double floor = power_floor(simd::splat(x), p)[0];
      const double power = std::pow(x, p);
      REQUIRE(floor <= power * (1 + 1e-12));
      if (std::isnormal(x) && power > 1e-307 && power < 1e308) {
        REQUIRE(floor >= power * (1 - 2e-4 * (p + 1)));
      }
    }
  }
  CHECK(std::isnan(power_floor(simd::splat(infinity), 0.5)[0]));
}

TEST_CASE("a sparse bound is below the distance, though every addition rounds down") {
  // After the first gain, each is too small to change a float32 sum.
  constexpr std::size_t size = 3000;
  std::vector<std::int64_t> columns(size);
  for (std::size_t i = 0; i < size; ++i) columns[i] = static_cast<std::int64_t>(i);
  std::vector<double> scratch;
  for (const char* name : {"euclidean", "sqeuclidean", "manhattan", "cosine", "inner_product"}) {
    const SparseMetric metric = SparseMetric::named(name).value();
    const bool sums_gaps = metric.is(SparseMetric::Kind::manhattan);
    std::vector values(size, sums_gaps ? 0x1.fcp-25 : 0x1.fep-13);
    values[0] = 1;
    const SparseCoder code(metric, values, metric.bulk(values), 0);
    float gain = 0;
    std::vector<float> codes(size);
    code.encode(values, codes.data());
    for (const float each : codes) gain += sums_gaps ? each : square(each);
    const SparseBound bound(metric, code.bulk(), size, 0, 0);
    const float score = bound.score(code.bulk(), gain);
    const double distance = metric({columns, values}, {columns, values}, scratch);
    CHECK(bound.key(score) <= distance);
    CHECK(score < bound.bar(distance));
  }
}

}  // namespace filter_bounds
