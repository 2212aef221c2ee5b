// Finds rows that repeat so often that measuring every copy would dominate a scan.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <random>
#include <unordered_map>
#include <vector>

#include "nearmost/detail/core/buffer.hpp"
#include "nearmost/detail/core/parallel.hpp"
#include "nearmost/detail/core/sample.hpp"
#include "nearmost/detail/metric/sums.hpp"

namespace nearmost::detail {

/// Equal rows tie, and ties go to the lower row, so only the first `keep` allowed copies of a row
/// can be among the `keep` nearest. Returns `allowed` (null for all) without the later copies of
/// any row that a sample shows to be common; or nothing, if there is no such row.
inline Buffer<bool> without_surplus_copies(const Rows& data, const bool* allowed, std::size_t keep,
                                           std::size_t queries, Job& job) {
  const std::size_t columns = data.columns;
  std::vector<double> weights(columns);
  std::mt19937_64 random;  // NOLINT(cert-*,bugprone-random-generator-seed): the same on every run
  for (std::size_t c = 0; c < columns; ++c) {
    weights[c] = static_cast<double>(random() >> 11U) * 0x1p-80;
  }
  // Equal rows share a fingerprint. Unequal ones that do are told apart below.
  const auto fingerprint = [&](std::size_t row, std::vector<double>& values) {
    data.read(row, 1, values.data(), columns);
    return std::bit_cast<std::uint64_t>(
        sum_columns(columns, [&](auto at) { return at(values) * at(weights); }));
  };
  std::vector<double> values(columns);
  std::unordered_map<std::uint64_t, std::size_t> sightings;
  std::unordered_map<std::uint64_t, std::size_t> groups;
  std::vector<std::vector<double>> originals;
  const std::size_t samples = std::min<std::size_t>(data.rows / 32, 1024);
  // A pass over the rows costs about as much as measuring each of them twice.
  const std::size_t common = std::max<std::size_t>(3, 2 * samples / queries);
  for (const Id row : sample_rows(data.rows, samples)) {
    if (allowed != nullptr && !allowed[row]) continue;
    const std::uint64_t print = fingerprint(row, values);
    if (++sightings[print] != common) continue;
    groups[print] = originals.size();
    originals.push_back(values);
  }
  if (groups.empty()) return {};
  Buffer<std::uint16_t> group_of(data.rows);
  job.for_ranges(data.rows, 20 + static_cast<double>(columns) / 2, [&](Range part) {
    std::vector<double> own(columns);
    for (std::size_t row = part.begin; row < part.end; ++row) {
      const auto found = groups.find(fingerprint(row, own));
      const bool is_copy = found != groups.end() && own == originals[found->second];
      group_of[row] = static_cast<std::uint16_t>(is_copy ? found->second : originals.size());
    }
  });
  std::vector<std::size_t> places(originals.size(), keep);
  places.push_back(data.rows);
  Buffer<bool> contenders(data.rows);
  for (std::size_t row = 0; row < data.rows; ++row) {
    contenders[row] = (allowed == nullptr || allowed[row]) && places[group_of[row]] > 0;
    places[group_of[row]] -= contenders[row] ? 1U : 0U;
  }
  return contenders;
}

}  // namespace nearmost::detail
