// Finds rows that repeat so often that refining every copy would dominate a scan.
#pragma once

#include <unordered_map>

#include "nearmost/detail/core/buffer.hpp"
#include "nearmost/detail/core/copy.hpp"
#include "nearmost/detail/core/parallel.hpp"
#include "nearmost/detail/metric/sums.hpp"
#include "nearmost/detail/result/row_filter.hpp"

namespace nearmost::detail {

/// The copies of one row that a search must see, for every query to have the first k that it wants.
class KeptCopies {
 public:
  /// Is offered the copies in order, and returns whether to keep this one.
  bool take(std::int64_t group, Match match, std::size_t k) {
    if (match == Match::other && total_ - most_in_group_ >= k) return false;
    std::size_t& count = by_group_[group];
    if (count == k) return false;
    most_in_group_ = std::max(most_in_group_, ++count);
    ++total_;
    return true;
  }

 private:
  std::unordered_map<std::int64_t, std::size_t> by_group_;
  std::size_t total_ = 0;
  std::size_t most_in_group_ = 0;
};

/// Equal rows tie, and a tie goes to the lower row, so only the first k allowed copies of a row can
/// be among the k nearest. This returns `allowed` without the later
/// copies of each row that a sample shows to be common. It returns nothing if there is no such row.
inline Buffer<std::uint8_t> without_surplus_copies(const Rows& data, RowMask allowed,
                                                   const GroupFilter& groups, std::size_t k,
                                                   std::size_t queries, Job& job) {
  if (!cost::finding_repeats_pays(data.rows, queries)) return {};
  const std::size_t columns = data.columns;
  // Equal rows share a fingerprint, which is their product with a fixed pseudo-random vector.
  std::vector<double> weights(columns);
  for (std::uint64_t state = 1; double& weight : weights) {
    state = state * 0x5851F42D4C957F2D + 1;
    weight = static_cast<double>(state >> 11U) * 0x1p-80;
  }
  const auto fingerprint = [&](std::size_t row, std::vector<double>& values) {
    data.read(row, 1, values.data(), columns);
    return std::bit_cast<std::uint64_t>(
        sum_columns(columns, [&](auto at) { return at(values) * at(weights); }));
  };
  const std::size_t samples = std::min<std::size_t>({data.rows / 32, 1024, (1U << 22U) / columns});
  // The pass over the rows costs about as much as refining each of them twice.
  const std::size_t common = std::max<std::size_t>(3, 2 * samples / queries);
  std::vector<double> values(columns);
  std::unordered_map<std::uint64_t, std::size_t> counts;
  std::unordered_map<std::uint64_t, std::size_t>
      common_rows;  // fingerprint to index in `originals`
  std::vector<std::vector<double>> originals;
  for (const Id row : sample_rows(data.rows, samples)) {
    if (!allowed.allows(row)) continue;
    const std::uint64_t hash = fingerprint(row, values);
    if (++counts[hash] != common) continue;
    common_rows[hash] = originals.size();
    originals.push_back(values);
  }
  if (common_rows.empty()) return {};

  Buffer<std::uint16_t> copy_of(data.rows);
  job.for_ranges(data.rows, cost::refine_row(columns), [&](Range part) {
    std::vector<double> own(columns);
    for (std::size_t row = part.begin; row < part.end; ++row) {
      const auto found = common_rows.find(fingerprint(row, own));
      const bool is_copy = found != common_rows.end() && own == originals[found->second];
      copy_of[row] = static_cast<std::uint16_t>(is_copy ? found->second : common_rows.size());
    }
  });
  std::vector<KeptCopies> kept(common_rows.size());
  Buffer<std::uint8_t> mask(data.rows);
  for (std::size_t row = 0; row < data.rows; ++row) {
    const std::int64_t group = groups.rows == nullptr ? 0 : groups.rows->of_row[row];
    mask[row] = allowed.allows(row) &&
                (copy_of[row] == kept.size() || kept[copy_of[row]].take(group, groups.match, k));
  }
  return mask;
}

}  // namespace nearmost::detail
