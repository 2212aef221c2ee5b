// The pieces that differ by instruction set, each against a scalar loop.
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <tuple>
#include <vector>

#include <doctest/doctest.h>

#include "../differential/random.hpp"
#include "nearmost/detail/core/selection.hpp"
#include "nearmost/detail/metric/embedding.hpp"
#include "nearmost/detail/result/kth_smallest.hpp"
#include "nearmost/detail/result/neighbor.hpp"

namespace primitives {

using namespace nearmost::detail;
using differential::Random;
namespace simd = nearmost::simd;

/// Even, tied, or spread over every exponent and beyond.
std::vector<double> awkward_values(Random& random, std::size_t count) {
  const std::size_t kind = random.below(4);
  std::vector<double> values(count);
  for (double& value : values) {
    value = kind == 0 ? static_cast<double>(random.below(3)) : random.uniform() - 0.3;
    if (kind >= 2) value *= random.power_of_two(kind == 2 ? 40 : 1050);
  }
  return values;
}

TEST_CASE("pack and append keep the chosen lanes, in order") {
  const auto numbers = simd::lane_numbers<simd::Doubles>();
  for (std::uint32_t chosen = 0; chosen <= simd::all_lanes; ++chosen) {
    std::vector<double> expected;
    simd::Doubles flags{};
    for (std::size_t lane = 0; lane < simd::lanes<double>; ++lane) {
      flags[lane] = (chosen >> lane) & 1U;
      if (flags[lane] == 1) expected.push_back(numbers[lane]);
    }
    CHECK(simd::at_most(simd::splat(1.0), flags) == chosen);
    CHECK(simd::below(simd::splat(0.0), flags) == chosen);
    CHECK(simd::count(chosen) == expected.size());
    std::vector<double> out(expected.size());
    double* end = out.data() + out.size();
    CHECK(simd::append(out.data(), end, numbers, chosen) == end);
    CHECK(out == expected);
    const simd::Ids ids = simd::pack(simd::lane_numbers<simd::Ids>(), chosen);
    for (std::size_t i = 0; i < expected.size(); ++i) CHECK(double(ids[i]) == expected[i]);
  }
}

TEST_CASE("select finds the value that a sort puts at a rank") {
  Random random(1);
  for (int round = 0; round < 300; ++round) {
    const std::size_t count = random.magnitude(5000);
    const std::size_t rank = random.below(count);
    std::vector<double> values = awkward_values(random, count);
    std::vector<double> sorted = values;
    std::ranges::sort(sorted);
    values.resize(count + simd_padding);
    std::vector<double> scratch(2 * values.size());
    REQUIRE(select(values.data(), count, rank, min_max(values.data(), count), scratch.data()) ==
            sorted[rank]);
  }
}

TEST_CASE("the k-th smallest value is rounded up, and only a little") {
  Random random(2);
  KthSmallest lowest;
  for (std::size_t k = 1; k <= KthSmallest::max_k; ++k) {
    std::vector<double> values = awkward_values(random, k + random.below(200));
    for (double& value : values) value = std::clamp(value, -1e300, 1e300);
    const auto insert = [&](std::size_t first, std::size_t count) {
      std::vector<double> tail(count + simd_padding);
      std::copy_n(values.data() + first, count, tail.data());
      lowest.insert(tail.data(), count);
    };
    lowest.clear(k);
    insert(0, k - 1);
    CHECK(lowest.kth() == infinity);
    insert(k - 1, values.size() - k + 1);
    std::ranges::sort(values);
    CHECK(lowest.kth() >= values[k - 1]);
    CHECK(lowest.kth() <= values[k - 1] + 1e-6 * std::abs(values[k - 1]) + 1e-308);
  }
}

TEST_CASE("neighbours sort by distance with NaN last, and then by row") {
  Random random(3);
  NeighborSorter sorter;
  Job job(1);
  for (int round = 0; round < 300; ++round) {
    std::vector<Neighbor> neighbors;
    for (const double value :
         awkward_values(random, round < 2 ? 70000 : random.magnitude(1000) - 1)) {
      const bool is_undefined = round % 4 == 0 && random.one_in(5);
      neighbors.push_back(
          {is_undefined ? not_a_number : value, static_cast<Id>(neighbors.size() * 7919 % 70001)});
    }
    std::vector<Neighbor> sorted = neighbors;
    sorter.top_k(sorted, sorted.size(), nearmost::Order::nearest_first, job);
    std::ranges::sort(neighbors, {}, [](const Neighbor& neighbor) {
      const bool is_undefined = std::isnan(neighbor.distance);
      return std::tuple(is_undefined, is_undefined ? 0 : neighbor.distance, neighbor.row);
    });
    REQUIRE(std::ranges::equal(sorted, neighbors, {}, &Neighbor::row, &Neighbor::row));
  }
}

}  // namespace primitives
