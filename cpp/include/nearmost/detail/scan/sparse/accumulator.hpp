// Term-at-a-time search of one tile of postings for one query.
#pragma once

#include "nearmost/detail/scan/sparse/codes.hpp"

namespace nearmost::detail {

/// A query's float32 codes, and a cache of exact distances to rows that tie.
struct SparseQuery : CodedRow {
  /// If all of a query's nonzero values are equal, as in one-hot data, then all rows with `count`
  /// of that same value and this sum of gains are at one distance from it.
  struct Tie {
    float count;
    float gain;
    double distance;
  };

  SparseReader reader;
  SparseRow row;
  SparseBound bound;
  Indicator indicator;
  std::vector<Tie> ties;
};

/// Adds up each row's gain, and pushes the rows that it does not rule out. A gain is a sum over the
/// columns that the row shares with the query, such as their dot product; codes.hpp turns it into a
/// lower bound. A row that shares no column is disjoint.
///
/// Invariant: between scans, every row's sum is -0. Adding anything but -0 leaves another value for
/// good, and a shared column never adds -0. So a row that still has it is disjoint from the query.
///
/// A float32 bound cannot break a tie, and sparse rows tie by the thousand. So the rows whose exact
/// distances are known without reading them are compared with the threshold here.
class Accumulator {
  using Kind = SparseMetric::Kind;

 public:
  Accumulator(const Rows& data, SparseMetric metric)
      : data_(data),
        metric_(metric),
        power_gain_(metric),
        gains_(round_up(postings_profile(data).row_step, lanes)) {
    std::ranges::fill(gains_, untouched);
  }

  void scan(const CodedTile& tile, Range rows, SparseQuery& query, ResultSet& result) {
    tile_ = &tile;
    rows_ = rows;
    query_ = &query;
    result_ = &result;
    min_disjoint_ = metric_.disjoint_distance(query.norm, tile.min_norm);
    rejected_norm_ = not_a_number;
    rejected_tie_.count = -1;
    for (std::size_t first = 0; first < rows.size(); first = scan_rows(first)) {
      needed_ = 0;
      read_threshold(first);
      const bool touches_few = add_lists() * lanes < tile.padded_rows();
      if (first == 0 && touches_few && !wants_disjoint()) return scan_lists();
    }
  }

 private:
  using List = CodedTile::List;
  static constexpr std::size_t lanes = simd::lanes<float>;
  static constexpr std::uint32_t all_lanes = (1U << lanes) - 1;
  static constexpr std::size_t batch = 12;  // candidates are pushed once there are this many
  static constexpr float untouched = -0.0F;
  static constexpr std::int32_t untouched_bits = INT32_MIN;

  bool wants_disjoint() const { return !(min_disjoint_ > threshold_); }

  /// Under chebyshev, a neighbour must be within the threshold of the query in every column where
  /// the query's own value exceeds the threshold. If there are such columns, only they are read,
  /// and a row gains match_gain() for each one in which it is that close.
  bool needs_matches() const { return metric_.is(Kind::chebyshev) && query_->norm > threshold_; }
  float match_gain() const { return std::max(query_->coded_norm, float{CodedRow::min_code}) / 2; }

  /// Adds the gains of the query's columns, and returns how many entries their lists have.
  std::size_t add_lists() {
    const SparseRow& row = query_->row;
    auto* lists = reserve_values(lists_, row.size());
    std::size_t count = 0;
    std::size_t entries = 0;
    const bool matches = needs_matches();
    for (std::size_t i = 0; i < row.size(); ++i) {
      if (matches) {
        const double size = std::abs(row.values[i]) * metric_.factor(row.columns[i]);
        if (!(size > threshold_) || needed_ == 1024) continue;  // float32 counts so many safely
        ++needed_;
      }
      const List list = tile_->postings.list(row.columns[i]);
      simd::unrolled<3>([&](std::size_t line) {
        simd::prefetch(list.data() + std::min(list.size(), 10 * line));
      });
      lists[count] = {list, query_->codes[i]};
      count += row.values[i] == 0 ? 0 : std::min<std::size_t>(list.size(), 1);
      entries += list.size();
    }
    added_ = {lists, count};
    for (const auto& [list, code] : added_) {
      const float size = std::abs(code);
      if (metric_.power().whole == 2) {
        add(list, [own = code](auto other) { return own * other; });
      } else if (matches) {
        add(list, [own = code, limit = test_.limit, gain = match_gain()]<class V>(V other) {
          return simd::max(own - other, other - own) > limit ? V{} : simd::splat<V>(gain);
        });
      } else if (metric_.is(Kind::chebyshev)) {
        add(list, [size]<class V>(V /*other*/) { return simd::splat<V>(size / 2); });
      } else if (metric_.has_powers() || metric_.is(Kind::canberra)) {
        add(list, [size, gain = power_gain_]<class V>(V other) {
          return gain(simd::splat<V>(size), other);
        });
      } else {
        add(list, [size, sign = std::copysign(1.0F, code)]<class V>(V other) {
          return simd::max(simd::min(sign * other, simd::splat<V>(size)), V{});
        });
      }
    }
    if (matches) test_ = {0, (1 - 2 * static_cast<float>(needed_)) * match_gain()};
    return entries;
  }

  template <class Gain>
  void add(List list, Gain gain) {
    float* gains = gains_.data();
    if (!tile_->is_long(list)) {
      for (const CodedTile::Entry& entry : list) gains[entry.row] += gain(float{entry.code});
      return;
    }
    const float* codes = tile_->dense_codes_of(list);
    for (std::size_t at = 0, end = tile_->padded_rows(); at < end; at += lanes) {
      const auto before = simd::load<simd::Floats>(gains + at);
      const auto some = simd::load<simd::Floats>(codes + at);
      simd::store(gains + at, some == 0 ? before : before + gain(some));
    }
  }

  /// Visits only the rows that share a column.
  [[gnu::noinline]] void scan_lists() {
    float* gains = gains_.data();
    const float* norms = tile_->coded_norms.data();
    SparseBound::Test test = test_;
    for (const auto& [list, code] : added_) {
      for (const CodedTile::Entry& entry : list) {
        const float gain = std::exchange(gains[entry.row], untouched);
        if (test.limit <= test.score(norms[entry.row], gain) || is_untouched(gain)) [[likely]]
          continue;
        consider(entry.row, gain);
        if (is_full()) flush(0);
        test = test_;
      }
    }
    push_taken();
  }

  /// Visits the rows from `first` on, and returns where it stopped. It stops early if many
  /// candidates have passed that a lower threshold would rule out by needs_matches().
  [[gnu::noinline]] std::size_t scan_rows(std::size_t first) {
    using simd::Floats;
    float* gains = gains_.data();
    const float* norms = tile_->coded_norms.data();
    SparseBound::Test test = test_;
    const double first_threshold = threshold_;
    std::size_t flushes = 0;
    std::size_t at = first;
    std::fill_n(gains, first, untouched);
    for (const std::size_t size = rows_.size(); at < size; at += lanes) {
      const auto some = simd::load<Floats>(gains + at);
      simd::store(gains + at, simd::splat<Floats>(untouched));
      const Floats scores = test.score(simd::load<Floats>(norms + at), some);
      std::uint32_t chosen = simd::at_most(simd::splat<Floats>(test.limit), scores) ^ all_lanes;
      if (chosen == 0) continue;
      chosen &= ~known_rejects(at, some);
      if (chosen == 0) continue;
      for (chosen &= (1U << std::min(lanes, size - at)) - 1; chosen != 0; chosen &= chosen - 1) {
        const auto lane = static_cast<std::size_t>(std::countr_zero(chosen));
        consider(at + lane, some[lane]);
      }
      if (!is_full()) continue;
      flush(at + lanes);
      test = test_;
      if (++flushes < 4 || threshold_ == first_threshold || !needs_matches()) continue;
      std::fill(gains + at, gains_.end(), untouched);
      return at + lanes;
    }
    push_taken();
    return at;
  }

  /// Among the vector of rows at `first`, those that are known to be beyond the threshold: disjoint
  /// rows that are too long, and rows that tie with one that was rejected.
  std::uint32_t known_rejects(std::size_t first, simd::Floats gains) const {
    using simd::at_most, simd::splat, simd::Floats, simd::Ints;
    std::uint32_t rejects = at_most(std::bit_cast<Ints>(gains), splat<Ints>(untouched_bits));
    if (wants_disjoint()) {
      const double* norms = &tile_->norms[first];
      rejects &= at_most(splat(rejected_norm_), simd::load(norms)) |
                 at_most(splat(rejected_norm_), simd::load(norms + lanes / 2)) << lanes / 2;
    }
    if (rejected_tie_.count < 0) return rejects;
    const auto equal = [](Floats a, Floats b) { return at_most(a, b) & at_most(b, a); };
    const auto counts = simd::load<Floats>(&tile_->counts[first]);
    return rejects | (equal(counts, splat<Floats>(rejected_tie_.count)) &
                      equal(gains, splat<Floats>(rejected_tie_.gain)));
  }

  static bool is_untouched(float gain) {
    return std::bit_cast<std::int32_t>(gain) == untouched_bits;
  }

  /// Takes a row that has passed the float32 test, and remembers it if its exact distance is known
  /// and too large. The threshold only falls during a scan, so such a rejection stays valid.
  [[gnu::noinline]] void consider(std::size_t row, float gain) {
    double distance = not_a_number;
    if (is_untouched(gain)) {
      const double norm = tile_->norms[row];
      distance = metric_.disjoint_distance(query_->norm, norm);
      if (distance > threshold_ && norm < SparseMetric::large_norm) rejected_norm_ = norm;
    } else if (const SparseQuery::Tie* tie = tie_of(row, gain)) {
      distance = tie->distance;
      if (distance > threshold_) rejected_tie_ = *tie;
    }
    if (std::isnan(distance)) add_candidate(row, gain);
    if (distance <= threshold_) known_.push_back({distance, static_cast<Id>(rows_.begin + row)});
  }

  /// Null unless the row's count and gain settle its distance. Refines the first row of each kind.
  const SparseQuery::Tie* tie_of(std::size_t row, float gain) {
    if (query_->indicator.value != tile_->common_value) return nullptr;
    const float count = tile_->counts[row];
    std::vector<SparseQuery::Tie>& ties = query_->ties;
    for (const SparseQuery::Tie& tie : ties) {
      if (tie.count == count && tie.gain == gain) return &tie;
    }
    if (std::isnan(count) || !std::isnormal(gain)) return nullptr;
    const SparseRow stored = SparseRow::of(data_, rows_.begin + row);
    if (!metric_.depends_on_counts(query_->indicator, Indicator(stored.values))) return nullptr;
    if (ties.size() == 16) ties.erase(ties.begin());
    ++result_->workspace().stats.measured;
    ties.push_back({count, gain, metric_(query_->row, stored, result_->workspace().scratch)});
    return &ties.back();
  }

  void add_candidate(std::size_t row, float gain) {
    candidates_.push_back({query_->bound.lower_bound(tile_->coded_norms[row], gain),
                           static_cast<Id>(rows_.begin + row)});
  }

  /// Whether to flush. Pushing rows with exact distances sorts the neighbours, so it waits for
  /// about k of them.
  bool is_full() const {
    return candidates_.size() >= batch || known_.size() >= std::max(result_->params().k, lanes);
  }

  /// Pushes the rows taken so far, and reads the threshold for those from `next` on.
  [[gnu::noinline]] void flush(std::size_t next) {
    push_taken();
    read_threshold(next);
  }

  void push_taken() {
    if (!known_.empty()) result_->push(known_);
    known_.clear();
    if (candidates_.empty()) return;
    result_->push([&](CandidateBlock& block) {
      for (const Neighbor& candidate : candidates_) block.add(candidate.distance, candidate.row);
    });
    candidates_.clear();
  }

  void read_threshold(std::size_t next) {
    threshold_ = result_->threshold_from(rows_.begin + next);
    if (needed_ == 0) test_ = query_->bound.test(threshold_);
  }

  const Rows& data_;
  SparseMetric metric_;
  PowerGain power_gain_;
  Buffer<float> gains_;
  std::vector<std::pair<List, float>> lists_;
  std::vector<Neighbor> known_;       // with exact distances
  std::vector<Neighbor> candidates_;  // with lower bounds

  // The present scan:
  const CodedTile* tile_ = nullptr;
  Range rows_;
  SparseQuery* query_ = nullptr;
  ResultSet* result_ = nullptr;
  std::span<const std::pair<List, float>> added_;
  double threshold_ = 0;
  SparseBound::Test test_;
  std::size_t needed_ = 0;    // the matches that a row needs, or 0
  double min_disjoint_ = 0;   // no disjoint row of the tile is nearer
  double rejected_norm_ = 0;  // a disjoint row with this norm is beyond the threshold
  SparseQuery::Tie rejected_tie_{};
};

}  // namespace nearmost::detail
