// One query's visit to one tile of postings.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "nearmost/detail/result/result_set.hpp"
#include "nearmost/detail/scan/sparse/postings.hpp"

namespace nearmost::detail {

struct CodedQuery {
  SparseRow row;
  std::vector<float> codes;
  SparseBound bound;
  double bulk = 0;
};

/// Between visits, every row's gain is -0. Adding anything but -0 leaves another value for good,
/// and a shared column never adds -0. A row that still has it is `apart`, at a known distance.
class Gains {
 public:
  Gains(SparseMetric metric, std::size_t padded_rows)
      : metric_(metric), gains_(padded_rows), apart_lanes_(padded_rows / lanes) {
    std::ranges::fill(gains_, untouched);
  }

  /// Offers the rows that share a column first, as they seldom leave room for the others.
  void scan_tile(const Postings& postings, Range tile, const CodedQuery& query, ResultSet& result) {
    postings_ = &postings;
    tile_ = tile;
    query_ = &query;
    result_ = &result;
    const bool touches_few = add_lists() * lanes < postings.padded();
    bar_ = query.bound.bar(result.threshold());
    if (wants_apart()) {
      offer_touched_rows<true>();
      if (wants_apart()) offer_apart_rows();
    } else if (touches_few) {
      offer_listed_rows();
    } else {
      offer_touched_rows<false>();
    }
  }

 private:
  static constexpr std::size_t lanes = Postings::lanes;
  static constexpr std::uint32_t all_lanes = (1U << lanes) - 1;
  static constexpr std::size_t batch = 12;  // of rows for the collector
  static constexpr float untouched = -0.0F;
  static constexpr std::int32_t untouched_bits = INT32_MIN;
  using List = Postings::List;

  /// Returns how many codes it added.
  std::size_t add_lists() {
    const SparseRow& row = query_->row;
    auto* lists = reserve_values(lists_, row.size());
    std::size_t count = 0;
    std::size_t added = 0;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const List list = postings_->list(row.columns[i]);
      simd::unrolled<3>([&](std::size_t line) {
        simd::prefetch(list.data() + std::min(list.size(), 10 * line));
      });
      lists[count] = {list, query_->codes[i]};
      count += row.values[i] == 0 ? 0 : std::min<std::size_t>(list.size(), 1);
      added += list.size();
    }
    added_ = {lists, count};
    for (const auto& [list, code] : added_) {
      if (metric_.is(SparseMetric::Kind::manhattan)) {
        add(list, [size = std::abs(code), sign = std::copysign(1.0F, code)]<class V>(V other) {
          return simd::max(simd::min(sign * other, simd::splat<V>(size)), V{});
        });
      } else {
        add(list, [own = code](auto other) { return own * other; });
      }
    }
    return added;
  }

  template <class Gain>
  void add(List list, Gain gain) {
    float* gains = gains_.data();
    if (!postings_->is_long(list)) {
      for (const Postings::Entry& entry : list) gains[entry.row] += gain(float{entry.code});
      return;
    }
    const float* codes = postings_->spread(list);
    for (std::size_t at = 0, end = postings_->padded(); at < end; at += lanes) {
      const auto before = simd::load<simd::Floats>(gains + at);
      const auto some = simd::load<simd::Floats>(codes + at);
      simd::store(gains + at, some == 0 ? before : before + gain(some));
    }
  }

  /// Whether a row that is apart, from this one of the tile on, may be in the answer.
  bool wants_apart(std::size_t row = 0) const {
    const double least = metric_.apart(query_->bulk, postings_->least_bulk());
    return !(least > result_->threshold()) && !(least > result_->threshold_from(tile_.begin + row));
  }

  void offer_listed_rows() {
    float* gains = gains_.data();
    const float* bulks = postings_->coded_bulks();
    for (const auto& [list, code] : added_) {
      for (const Postings::Entry& entry : list) {
        const float gain = std::exchange(gains[entry.row], untouched);
        const float score = query_->bound.score(bulks[entry.row], gain);
        if (bar_ <= score || std::bit_cast<std::int32_t>(gain) == untouched_bits) continue;
        hold(entry.row, score);
        if (held_ >= batch) offer_held();
      }
    }
    offer_held();
  }

  template <bool NotesApart>
  [[gnu::noinline]] void offer_touched_rows() {
    float* gains = gains_.data();
    const float* bulks = postings_->coded_bulks();
    const SparseBound bound = query_->bound;
    auto bar = simd::splat<simd::Floats>(bar_);
    for (std::size_t at = 0, size = tile_.size(); at < size; at += lanes) {
      const auto some = simd::load<simd::Floats>(gains + at);
      const auto apart = [&] {
        return simd::at_most(std::bit_cast<simd::Ints>(some),
                             simd::splat<simd::Ints>(untouched_bits));
      };
      std::uint32_t beyond =
          simd::at_most(bar, bound.score(simd::load<simd::Floats>(bulks + at), some));
      if constexpr (NotesApart) beyond |= apart_lanes_[at / lanes] = apart();
      if (beyond != all_lanes) [[unlikely]] {
        for_rows(at, ~(beyond | apart()),
                 [&](std::size_t row) { hold(row, bound.score(bulks[row], gains[row])); });
        if (held_ >= batch) offer_held();
        bar = simd::splat<simd::Floats>(bar_);
      }
      simd::store(gains + at, simd::splat<simd::Floats>(untouched));
    }
    offer_held();
  }

  /// Each batch of these costs a sort of the hits, so the batches grow.
  [[gnu::noinline]] void offer_apart_rows() {
    const float* bulks = postings_->coded_bulks();
    std::size_t enough = lanes;
    double threshold = result_->threshold_from(tile_.begin);
    for (std::size_t at = 0; at < tile_.size(); at += lanes) {
      const simd::Floats scores =
          query_->bound.score(simd::load<simd::Floats>(bulks + at), simd::Floats{});
      const std::uint32_t passed =
          apart_lanes_[at / lanes] & ~simd::at_most(simd::splat<simd::Floats>(bar_), scores);
      if (passed == 0) continue;
      for_rows(at, passed, [&](std::size_t row) {
        const double distance = metric_.apart(query_->bulk, postings_->bulk(row));
        if (std::isnan(distance)) hold(row, scores[row - at]);
        if (distance <= threshold) apart_.push_back({distance, static_cast<Id>(tile_.begin + row)});
      });
      offer_held();
      if (apart_.size() < enough) continue;
      accept_apart();
      if (!wants_apart(at + lanes)) return;
      enough *= 2;
      threshold = result_->threshold_from(tile_.begin + at + lanes);
    }
    accept_apart();
  }

  /// Calls use(row) for the chosen lanes of the vector that starts with row `first`.
  template <class Use>
  void for_rows(std::size_t first, std::uint32_t chosen, const Use& use) const {
    chosen &= (1U << std::min(lanes, tile_.size() - first)) - 1;
    for (; chosen != 0; chosen &= chosen - 1)
      use(first + static_cast<std::size_t>(std::countr_zero(chosen)));
  }

  void hold(std::size_t row, float score) {
    rows_[held_] = static_cast<Id>(tile_.begin + row);
    scores_[held_++] = score;
  }

  void offer_held() {
    if (held_ == 0) return;
    result_->push([&](CandidateBlock& block) {
      for (std::size_t i = 0; i < held_; ++i) block.add(query_->bound.key(scores_[i]), rows_[i]);
    });
    held_ = 0;
    bar_ = query_->bound.bar(result_->threshold());
  }

  void accept_apart() {
    if (apart_.empty()) return;
    result_->push(apart_);
    apart_.clear();
    bar_ = query_->bound.bar(result_->threshold());
  }

  SparseMetric metric_;
  Buffer<float> gains_;
  Buffer<std::uint32_t> apart_lanes_;  // of each vector of gains
  std::vector<std::pair<List, float>> lists_;
  std::vector<Neighbor> apart_;
  std::array<Id, batch + lanes> rows_{};  // the first held_ await the collector
  std::array<float, batch + lanes> scores_{};
  std::size_t held_ = 0;

  // The present visit:
  const Postings* postings_ = nullptr;
  Range tile_;
  const CodedQuery* query_ = nullptr;
  ResultSet* result_ = nullptr;
  std::span<const std::pair<List, float>> added_;
  float bar_ = 0;
};

}  // namespace nearmost::detail
