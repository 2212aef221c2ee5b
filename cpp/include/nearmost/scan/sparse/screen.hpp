// Rules sparse rows out by adding up, in float32, the columns that they share with a query.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "nearmost/scan/screen.hpp"
#include "nearmost/scan/sparse_postings.hpp"

namespace nearmost::detail {

class SparseScreen final : public Screen {
  using Kind = SparseMetric::Kind;

 public:
  /// Reads and checks every row.
  SparseScreen(const Rows& data, SparseMetric metric, const WantedColumns& wanted, Job& job)
      : metric_(metric),
        exponent_(metric.is(Kind::cosine) ? 0 : usual_exponent(data)),
        tiles_(divide_up(data.rows, tile_rows)) {
    const double work = 10 * static_cast<double>(data.stored_values() + 4 * data.rows);
    job.for_each(tiles_.size(), job.threads_for(work), [&](std::size_t t) {
      const Range tile{t * tile_rows, std::min((t + 1) * tile_rows, data.rows)};
      tiles_[t] = Postings(data, tile, metric, exponent_, wanted);
    });
    profile_ = {.row_step = tile_rows,
                .first_tile = tile_rows,
                .largest_tile = tile_rows,
                .largest_block = 256,
                .pair_cost = 0.03 + tiles_[0].pair_cost(),
                .measure_cost = 100};
    for (const Postings& tile : tiles_) {
      profile_.bytes += tile.bytes();
      longest_ = std::max(longest_, tile.longest());
      largest_bulk_ = std::max(largest_bulk_, tile.largest_coded_bulk());
    }
  }

  SieveMaker sieves(std::size_t /*queries*/) const override {
    return [this] { return std::make_unique<Adding>(*this); };
  }

 private:
  static constexpr std::size_t tile_rows = Postings::most_rows;
  static constexpr std::size_t lanes = Postings::lanes;

  /// The median among a few rows that are not empty, or 0 if that does as well.
  static int usual_exponent(const Rows& data) {
    const std::span offsets(data.offsets, data.rows + 1);
    const std::int64_t stored = offsets.back() - offsets.front();
    if (stored == 0) return 0;
    std::vector<int> exponents;
    for (std::int64_t i = 0; i < 31; ++i) {
      const auto after = std::ranges::upper_bound(offsets, offsets.front() + i * stored / 31);
      const auto row = static_cast<std::size_t>(after - offsets.begin() - 1);
      exponents.push_back(SparseCoder::exponent_of(SparseRow::of(data, row).values));
    }
    std::ranges::sort(exponents);
    const int median = exponents[exponents.size() / 2];
    return std::abs(median) < 4 ? 0 : median;
  }

  struct Query {
    SparseReader reader;
    SparseRow row;
    SparseCoder code;
    SparseBound bound;
    double bulk = 0;
  };

  /// Between queries, every gain is -0. Adding anything but -0 leaves another value for good, and
  /// a shared column never adds -0. A row that still has it is `apart`, at a known distance.
  class Adding final : public Sieve {
   public:
    explicit Adding(const SparseScreen& screen)
        : screen_(screen), metric_(screen.metric_), gains_(screen.tiles_[0].padded()) {
      std::ranges::fill(gains_, untouched);
    }

    void aim(const Rows& queries, std::span<Probe> probes) override {
      room(queries_, probes.size());
      for (std::size_t i = 0; i < probes.size(); ++i) {
        Query& query = queries_[i];
        query.row = query.reader.read(queries, probes[i].number, Role::queries);
        const Row values = query.row.values;
        const bool free = metric_.is(Kind::inner_product);
        const int exponent = free ? SparseCoder::exponent_of(values) : screen_.exponent_;
        query.bulk = metric_.bulk(values);
        query.code = {metric_, values, query.bulk, exponent};
        query.bound = {metric_, query.code.bulk(), std::min(values.size(), screen_.longest_),
                       screen_.exponent_, exponent};
        probes[i].sparse = &query.row;
        probes[i].margin = Margin(free ? -infinity : 0);
        probes[i].shortfall = query.bound.shortfall(screen_.largest_bulk_);
      }
    }

    void sift(Range tile, std::span<Collector* const> collectors) override {
      tile_ = tile;
      postings_ = &screen_.tiles_[tile.begin / tile_rows];
      for (std::size_t i = 0; i < collectors.size(); ++i) {
        if (collectors[i] == nullptr) continue;
        if (i + 2 < collectors.size()) {
          for (const std::int64_t column : queries_[i + 2].row.columns) postings_->prefetch(column);
        }
        query_ = &queries_[i];
        collector_ = collectors[i];
        few_touched_ = add_lists() * 2 * lanes < postings_->padded();
        read_cutoffs();
        if (lists_suffice_ || !visit_all_rows()) visit_listed_rows();
      }
    }

   private:
    static constexpr float untouched = -0.0F;
    using List = Postings::List;

    static bool is_touched(float gain) {
      return std::bit_cast<std::uint32_t>(gain) != std::bit_cast<std::uint32_t>(untouched);
    }

    /// Returns how many codes it added.
    std::size_t add_lists() {
      const SparseRow& row = query_->row;
      lists_.clear();
      std::size_t added = 0;
      for (std::size_t i = 0; i < row.size(); ++i) {
        const List list = postings_->list(row.columns[i]);
        if (list.size == 0 || row.values[i] == 0) continue;
        lists_.emplace_back(list, query_->code(row.values[i]));
        added += list.size;
        __builtin_prefetch(list.rows);
        __builtin_prefetch(list.codes);
      }
      for (const auto& [list, code] : lists_) {
        if (metric_.is(Kind::manhattan)) {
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
      if (list.rows == nullptr) {
        for (std::size_t at = 0; at < list.size; at += lanes) {
          simd::store(gains + at, simd::load<simd::Floats>(gains + at) +
                                      gain(simd::load<simd::Floats>(list.codes + at)));
        }
      } else {
#pragma GCC unroll 4
        for (std::size_t i = 0; i < list.size; ++i) gains[list.rows[i]] += gain(list.codes[i]);
      }
    }

    void visit_listed_rows() {
      float* gains = gains_.data();
      const float* bulks = postings_->coded_bulks();
      for (const auto& [list, code] : lists_) {
        for (const std::size_t row : std::span(list.rows, list.size)) {
          const float gain = std::exchange(gains[row], untouched);
          const float score = query_->bound.score(bulks[row], gain);
          if (!(bar_ <= score) && is_touched(gain)) offer(row, score);
        }
      }
    }

    /// Gives up, and returns false, once the lists suffice for the rest.
    bool visit_all_rows() {
      float* gains = gains_.data();
      const float* bulks = postings_->coded_bulks();
      const SparseBound bound = query_->bound;
      std::size_t size = tile_.size();
      batch_ = lanes;
      auto bar = simd::splat<simd::Floats>(bar_);
      for (std::size_t at = 0; at < size; at += lanes) {
        const auto scores =
            bound.score(simd::load<simd::Floats>(bulks + at), simd::load<simd::Floats>(gains + at));
        const std::uint32_t passed = simd::at_most(bar, scores) ^ ((1U << lanes) - 1);
        if (passed != 0) [[unlikely]] {
          visit(at, passed);
          bar = simd::splat<simd::Floats>(bar_);
          if (lists_suffice_) size = 0;
        }
        simd::store(gains + at, simd::splat<simd::Floats>(untouched));
      }
      accept_apart();
      return size > 0;
    }

    [[gnu::noinline]] void visit(std::size_t first, std::uint32_t passed) {
      for (; passed != 0; passed &= passed - 1) {
        const std::size_t row = first + static_cast<std::size_t>(std::countr_zero(passed));
        if (row >= tile_.size()) break;
        const double apart =
            is_touched(gains_[row]) ? undefined : metric_.apart(query_->bulk, postings_->bulk(row));
        if (std::isnan(apart)) {
          offer(row, query_->bound.score(postings_->coded_bulks()[row], gains_[row]));
        } else if (apart <= apart_cutoff_) {
          apart_.push_back({apart, static_cast<Id>(tile_.begin + row)});
        }
      }
      if (apart_.size() >= batch_) accept_apart();
    }

    void offer(std::size_t row, float score) {
      collector_->offer(static_cast<Id>(tile_.begin + row), query_->bound.key(score));
      bar_ = query_->bound.bar(collector_->cutoff());
    }

    /// Each batch costs a sort of the hits, so they grow.
    void accept_apart() {
      if (apart_.empty()) return;
      collector_->accept(apart_);
      apart_.clear();
      batch_ *= 2;
      read_cutoffs();
    }

    void read_cutoffs() {
      bar_ = query_->bound.bar(collector_->cutoff());
      apart_cutoff_ = collector_->cutoff_ahead();
      lists_suffice_ =
          few_touched_ && metric_.apart(query_->bulk, postings_->least_bulk()) > apart_cutoff_;
    }

    const SparseScreen& screen_;
    SparseMetric metric_;
    Buffer<float> gains_;
    std::vector<Query> queries_;
    std::vector<std::pair<List, float>> lists_;
    std::vector<Hit> apart_;
    // One query's visit to one tile:
    Range tile_;
    const Postings* postings_ = nullptr;
    const Query* query_ = nullptr;
    Collector* collector_ = nullptr;
    float bar_ = 0;
    double apart_cutoff_ = 0;
    std::size_t batch_ = 0;
    bool few_touched_ = false;
    bool lists_suffice_ = false;  // no row that is apart can be in the answer
  };

  SparseMetric metric_;
  int exponent_;
  std::vector<Postings> tiles_;
  std::size_t longest_ = 0;
  float largest_bulk_ = 0;
};

}  // namespace nearmost::detail
