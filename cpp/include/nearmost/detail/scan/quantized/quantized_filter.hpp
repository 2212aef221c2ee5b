// Rules rows out by the norm between points rounded to 8 or 16 bits. ScalarQuantizer has the proof.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "nearmost/detail/scan/filter.hpp"
#include "nearmost/detail/scan/quantized/packer.hpp"

namespace nearmost::detail {

template <class K>
class QuantizedFilter final : public Filter {
 public:
  /// Encodes each tile as it comes, until keep_codes() is called.
  QuantizedFilter(const Dataset& dataset, ScalarQuantizer<K> quantizer)
      : dataset_(dataset), quantizer_(std::move(quantizer)) {
    const std::size_t steps = Layout::steps_for(quantizer_.columns());
    const std::size_t panels =
        std::clamp<std::size_t>((1U << 18U) / (steps * Layout::line), 1, 4096 / Layout::rows);
    const bool is_coarse = sizeof(Code) == 1;
    profile_ = {.plan = quantizer_.projection()
                            ? (is_coarse ? Plan::projected_int8 : Plan::projected_int16)
                            : (is_coarse ? Plan::int8 : Plan::int16),
                .row_step = Layout::rows,
                .first_tile = std::min<std::size_t>(64, panels * Layout::rows),
                .max_tile = panels * Layout::rows,
                .max_block = 360,
                .pair_cost = cost::quantized_vector(static_cast<double>(steps) * K::step_cost) *
                             K::cell / simd::vector_bytes,
                .row_cost = dataset.read_cost() + cost::quantize_row(quantizer_.columns()) +
                            projection_work() / (16 * simd::lanes<double>)};
  }

  /// Encodes, and so checks, every row.
  void keep_codes(Job& job) {
    const std::size_t rows = dataset_.data.rows;
    require_memory(static_cast<double>(rows * (quantizer_.stride() * sizeof(Code) + 8)),
                   "the index", "index fewer rows at a time");
    Layout& panels = kept_.emplace(rows, quantizer_.columns());
    const double work = profile_.row_cost * static_cast<double>(rows);
    const std::size_t team = job.threads_for(work);
    const std::size_t chunk = Packer<K>::chunk(quantizer_);
    const std::size_t chunks = divide_up(rows, chunk);
    const std::size_t pieces =
        std::min(chunks, round_up(1 + static_cast<std::size_t>(work / 2e6), team));
    std::mutex mutex;
    job.share(pieces, team, [&](Job::Tasks& tasks) {
      Packer<K> packer(dataset_, quantizer_);
      double error = 0;
      for (std::size_t piece = 0; tasks.take(piece);) {
        const Range part = Range{0, chunks}.part(piece, pieces);
        for (std::size_t first = part.begin * chunk; first < part.end * chunk; first += chunk) {
          job.checkpoint();  // a metric's points can cost far more than `work` allows for
          error = std::max(error, packer.pack({first, std::min(rows, first + chunk)}, 0, panels));
        }
      }
      const std::scoped_lock lock(mutex);
      kept_error_ = std::max(kept_error_, error);
    });
    profile_.row_cost = 0;
    profile_.bytes =
        panels.bytes() + (quantizer_.projection() ? quantizer_.projection()->bytes() : 0);
  }

  std::unique_ptr<FilterWorker> worker(std::size_t max_queries) const override {
    return std::make_unique<Worker>(*this, max_queries);
  }

 private:
  using Layout = Panels<K>;
  using Code = typename K::Code;
  using Encoder = typename ScalarQuantizer<K>::Encoder;

  double projection_work() const {
    if (quantizer_.projection() == nullptr) return 0;
    return 2 * static_cast<double>(quantizer_.columns() * dataset_.space.point_columns());
  }

  class Worker final : public FilterWorker {
   public:
    Worker(const QuantizedFilter& filter, std::size_t most_queries)
        : filter_(filter),
          quantizer_(filter.quantizer_),
          queries_(filter.dataset_.space),
          encoder_(quantizer_, most_queries),
          codes_(most_queries * quantizer_.stride()),
          roundings_(most_queries),
          panels_each_(divide_up(std::min(filter.profile_.max_tile, filter.dataset_.data.rows),
                                 Layout::rows)),
          records_(std::min(most_queries, Layout::group) * panels_each_),
          numbers_(records_.size()) {
      if (filter.kept_) return;
      packer_.emplace(filter.dataset_, quantizer_);
      tile_.emplace(panels_each_ * Layout::rows, quantizer_.columns());
    }

    void prepare(const Rows& queries, std::span<PreparedQuery> probes) override {
      queries_.load(queries, probes, true);
      for (std::size_t i = 0; i < probes.size(); ++i) encoder_.place(i, probes[i].point);
      const double row_error = filter_.kept_ ? filter_.kept_error_ : quantizer_.usual_error();
      encoder_.encode(probes.size(), Role::queries, codes_.data(), roundings_.data());
      for (std::size_t i = 0; i < probes.size(); ++i) {
        const Rounding& rounding = roundings_[i];
        probes[i].is_out_of_range = rounding.clipped > (K::norm == Norm::l1 ? 2 : 0.4) * K::limit;
        const double steps = rounding.error + row_error + rounding.clipped + quantizer_.noise();
        probes[i].underestimate = quantizer_.projection() ? infinity : steps / quantizer_.scale();
      }
    }

    void scan_tile(Range tile, std::span<ResultSet* const> results) override {
      origin_ = tile_ ? tile.begin : 0;
      row_error_ = tile_ ? packer_->pack(tile, origin_, *tile_) : filter_.kept_error_;
      std::size_t count = 0;
      for (std::size_t query = 0; query < results.size(); ++query) {
        if (results[query] == nullptr) continue;
        lanes_[count] = {&codes_[query * quantizer_.stride()],
                         roundings_[query].bias,
                         threshold(query, results[query]->threshold()),
                         &records_[count * panels_each_],
                         &numbers_[count * panels_each_],
                         0};
        members_[count++] = query;
        if (count == Layout::group) compare(tile, std::exchange(count, 0), results);
      }
      compare(tile, count, results);
    }

   private:
    /// What turns a total into a value.
    double addend(std::size_t query) const { return K::wraps ? 0 : roundings_[query].bias; }

    /// No row whose norm is within the cutoff has a larger total.
    std::int32_t threshold(std::size_t query, double threshold) const {
      const double norm = K::norm == Norm::l2 ? std::sqrt(threshold) : threshold;
      const double steps = norm * quantizer_.scale() + roundings_[query].error + row_error_;
      const double value = K::norm == Norm::l2 ? steps * steps / 2 + 1 : steps;
      // Truncation rounds a negative threshold up, and no total lies between two whole numbers.
      return static_cast<std::int32_t>(std::min(value - addend(query), INT32_MAX - 1.0));
    }

    void compare(Range tile, std::size_t count, std::span<ResultSet* const> results) {
      const Layout& layout = tile_ ? *tile_ : *filter_.kept_;
      const Range panels{(tile.begin - origin_) / Layout::rows,
                         divide_up(tile.end - origin_, Layout::rows)};
      if (count == Layout::group) {
        layout.template compare<Layout::group>(panels, lanes_);
      } else {
        for (std::size_t i = 0; i + 1 < count; i += 2)
          layout.template compare<2>(panels, lanes_ + i);
        if (count % 2 == 1) layout.template compare<1>(panels, lanes_ + count - 1);
      }
      for (std::size_t i = 0; i < count; ++i) {
        if (lanes_[i].count > 0) offer(lanes_[i], members_[i], tile.end, *results[members_[i]]);
      }
    }

    void offer(const typename Layout::Lane& lane, std::size_t query, std::size_t end,
               ResultSet& result) const {
      const double added = addend(query);
      const double error = roundings_[query].error + row_error_;
      const double unit = 1 / quantizer_.scale();
      for (std::size_t next = 0; next < lane.count;) {
        result.push([&](CandidateBlock& tail) {
          const std::int32_t limit =
              next == 0 ? lane.threshold : threshold(query, result.threshold());
          std::size_t kept = 0;
          for (; next < lane.count && kept + Layout::rows <= CandidateBlock::capacity; ++next) {
            const std::size_t first = origin_ + lane.panels[next] * Layout::rows;
            Layout::for_passing(lane.records[next], limit,
                                [&](std::size_t row, std::int32_t total) {
                                  tail.reduced[kept] = total + added;
                                  tail.positions[kept] = static_cast<Id>(first + row);
                                  kept += first + row < end ? 1U : 0U;
                                });
          }
          for (std::size_t i = 0; i < kept; ++i) {
            const double value = tail.reduced[i];
            const double steps =
                K::norm == Norm::l2 ? std::sqrt(simd::max(2 * value - 2, 0.0)) : value;
            const double norm = simd::max(steps - error, 0.0) * unit;
            tail.reduced[i] = K::norm == Norm::l2 ? norm * norm : norm;
          }
          tail.size = kept;
        });
      }
    }

    const QuantizedFilter& filter_;
    const ScalarQuantizer<K>& quantizer_;
    RowReader queries_;
    Encoder encoder_;
    std::vector<Code> codes_;
    std::vector<Rounding> roundings_;
    std::size_t panels_each_;
    Buffer<typename Layout::Record> records_;
    Buffer<std::uint32_t> numbers_;
    std::optional<Packer<K>> packer_;
    std::optional<Layout> tile_;
    std::size_t origin_ = 0;  // the row that the first panel begins with
    double row_error_ = 0;
    typename Layout::Lane lanes_[Layout::group] = {};
    std::size_t members_[Layout::group] = {};
  };

  const Dataset& dataset_;
  ScalarQuantizer<K> quantizer_;
  std::optional<Layout> kept_;
  double kept_error_ = 0;
};

}  // namespace nearmost::detail
