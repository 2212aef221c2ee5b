// Rules rows out by the norm between points that are rounded to 8 or 16 bits. The bound is proved
// in scalar_quantizer.hpp, and kernels.hpp defines a kernel K's totals, biases and values.
#pragma once

#include <mutex>

#include "nearmost/detail/scan/filter.hpp"
#include "nearmost/detail/scan/quantized/panels.hpp"

namespace nearmost::detail {

template <class K>
class QuantizedFilter final : public Filter {
 public:
  /// Each worker encodes each tile as it comes, until store_codes() is called.
  QuantizedFilter(const Dataset& dataset, ScalarQuantizer<K> quantizer)
      : dataset_(dataset), quantizer_(std::move(quantizer)) {
    const std::size_t columns = quantizer_.columns();
    const std::size_t steps = Layout::steps_for(columns);
    const std::size_t tile =
        Layout::rows * cost::quantized_panels(steps * Layout::line, Layout::rows);
    constexpr bool is_8_bit = sizeof(typename K::Code) == 1;
    profile_ = {.plan = is_8_bit ? Plan::int8 : Plan::int16,
                .row_step = Layout::rows,
                .first_tile = std::min<std::size_t>(64, tile),
                .max_tile = tile,
                .max_block = cost::max_quantized_block,
                .pair_cost = cost::quantized_vector(static_cast<double>(steps) * K::step_cost) /
                             Layout::vector_rows,
                .row_cost = dataset.read_cost() + cost::quantize_row(columns)};
    if (quantizer_.projection() == nullptr) return;
    profile_.plan = is_8_bit ? Plan::projected_int8 : Plan::projected_int16;
    profile_.row_cost += cost::project_row(dataset.space.point_columns(), columns);
  }

  /// Encodes, and so checks, every row.
  void store_codes(Job& job) {
    const std::size_t rows = dataset_.data.rows;
    require_memory(static_cast<double>(rows * (quantizer_.stride() * sizeof(typename K::Code) + 8)),
                   "the index", "index fewer rows at a time");
    Layout& panels = stored_.emplace(rows, quantizer_.columns());
    const double work = profile_.row_cost * static_cast<double>(rows);
    const std::size_t team = job.threads_for(work);
    constexpr std::size_t batch = Packer<K>::max_batch;
    const Range batches{0, divide_up(rows, batch)};
    // Long pieces keep threads from waiting for each other's page faults.
    const std::size_t pieces = std::min(batches.end, round_up(cost::tasks_for(work / 10), team));
    std::mutex mutex;
    job.share(pieces, team, [&](Job::Tasks& tasks) {
      Packer<K> packer(dataset_, quantizer_);
      double error = 0;
      for (std::size_t piece = 0; tasks.take(piece);) {
        const Range part = batches.part(piece, pieces);
        for (std::size_t first = part.begin * batch; first < part.end * batch; first += batch) {
          job.checkpoint();  // a metric's points can cost far more than `work` allows for
          error = std::max(error, packer.pack({first, std::min(rows, first + batch)}, 0, panels));
        }
      }
      const std::scoped_lock lock(mutex);
      stored_error_ = std::max(stored_error_, error);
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

  class Worker final : public FilterWorker {
   public:
    Worker(const QuantizedFilter& filter, std::size_t max_queries)
        : filter_(filter),
          quantizer_(filter.quantizer_),
          reader_(filter.dataset_.space),
          encoder_(quantizer_, max_queries),
          max_panels_(divide_up(std::min(filter.profile_.max_tile, filter.dataset_.data.rows),
                                Layout::rows)),
          records_(std::min(max_queries, Layout::group) * max_panels_),
          panel_numbers_(records_.size()) {
      if (filter.stored_) return;
      packer_.emplace(filter.dataset_, quantizer_);
      tile_.emplace(max_panels_ * Layout::rows, quantizer_.columns());
    }

    void prepare(const Rows& source, std::span<PreparedQuery> queries, Job& job) override {
      reader_.load(source, queries, true, job);
      for (std::size_t i = 0; i < queries.size(); ++i) encoder_.set_point(i, queries[i].point);
      encoder_.encode(queries.size(), Role::queries);
      const double row_error = tile_ ? quantizer_.usual_error() : filter_.stored_error_;
      for (std::size_t i = 0; i < queries.size(); ++i) {
        const auto [error, clipped, bias] = encoder_.rounding(i);
        queries[i].is_out_of_range = clipped > (K::norm == Norm::l1 ? 2 : 0.4) * K::limit;
        const double steps = error + row_error + clipped + quantizer_.noise();
        queries[i].underestimate = quantizer_.projection() ? infinity : steps / quantizer_.scale();
      }
    }

    void scan_tile(Range tile, std::span<ResultSet* const> results) override {
      origin_ = tile_ ? tile.begin : 0;
      row_error_ = tile_ ? packer_->pack(tile, origin_, *tile_) : filter_.stored_error_;
      std::size_t count = 0;
      for (std::size_t i = 0; i < results.size(); ++i) {
        if (results[i] == nullptr) continue;
        group_[count] = {.number = i,
                         .codes = encoder_.codes(i),
                         .bias = encoder_.rounding(i).bias,
                         .threshold = max_total(i, results[i]->threshold()),
                         .records = &records_[count * max_panels_],
                         .panels = &panel_numbers_[count * max_panels_],
                         .count = 0};
        if (++count == Layout::group) scan_group(tile, std::exchange(count, 0), results);
      }
      scan_group(tile, count, results);
    }

   private:
    /// The query's bias, to be added to a kernel's total. A kernel that wraps has added it.
    double bias(std::size_t query) const { return K::wraps ? 0 : encoder_.rounding(query).bias; }

    /// No row whose reduced distance is within the threshold has a larger total.
    std::int32_t max_total(std::size_t query, double threshold) const {
      const double norm = K::norm == Norm::l2 ? std::sqrt(threshold) : threshold;
      const double steps = norm * quantizer_.scale() + encoder_.rounding(query).error + row_error_;
      const double value = K::norm == Norm::l2 ? steps * steps / 2 + 1 : steps;
      // Truncation rounds a negative limit up, and no total lies between two integers.
      return static_cast<std::int32_t>(std::min(value - bias(query), INT32_MAX - 1.0));
    }

    void scan_group(Range tile, std::size_t count, std::span<ResultSet* const> results) {
      const Layout& layout = tile_ ? *tile_ : *filter_.stored_;
      const Range panels{(tile.begin - origin_) / Layout::rows,
                         divide_up(tile.end - origin_, Layout::rows)};
      if (count == Layout::group) {
        layout.template compare<Layout::group>(panels, group_);
      } else {
        for (std::size_t i = 0; i + 1 < count; i += 2)
          layout.template compare<2>(panels, group_ + i);
        if (count % 2 == 1) layout.template compare<1>(panels, group_ + count - 1);
      }
      for (const auto& query : std::span(group_, count)) {
        if (query.count > 0) push(query, tile.end, *results[query.number]);
      }
    }

    /// Pushes the recorded rows that still pass. Their bound is the norm between the codes, less
    /// the two points' rounding errors.
    void push(const typename Layout::Query& query, std::size_t end, ResultSet& result) const {
      const double added = bias(query.number);
      const double error = encoder_.rounding(query.number).error + row_error_;
      const double unit = 1 / quantizer_.scale();
      for (std::size_t next = 0; next < query.count;) {
        const std::int32_t limit =
            next == 0 ? query.threshold : max_total(query.number, result.threshold());
        result.push([&](CandidateBlock& block) {
          for (; next < query.count && block.size + Layout::rows <= CandidateBlock::capacity;
               ++next) {
            const std::size_t first = origin_ + query.panels[next] * Layout::rows;
            Layout::for_passing(query.records[next], limit, [&](std::size_t row, double total) {
              block.add(total + added, first + row, first + row < end);
            });
          }
          for (double& value : std::span(block.reduced, block.size)) {
            const double steps =
                K::norm == Norm::l2 ? std::sqrt(simd::max(2 * value - 2, 0.0)) : value;
            const double norm = simd::max(steps - error, 0.0) * unit;
            value = K::norm == Norm::l2 ? norm * norm : norm;
          }
        });
      }
    }

    const QuantizedFilter& filter_;
    const ScalarQuantizer<K>& quantizer_;
    RowReader reader_;
    typename ScalarQuantizer<K>::Encoder encoder_;
    std::size_t max_panels_;  // in a tile
    Buffer<typename Layout::Record> records_;
    Buffer<std::uint32_t> panel_numbers_;
    std::optional<Packer<K>> packer_;
    std::optional<Layout> tile_;  // set unless the filter stores the codes
    std::size_t origin_ = 0;      // the row that the first panel begins with
    double row_error_ = 0;        // the largest in the tile
    typename Layout::Query group_[Layout::group] = {};
  };

  const Dataset& dataset_;
  ScalarQuantizer<K> quantizer_;
  std::optional<Layout> stored_;
  double stored_error_ = 0;
};

}  // namespace nearmost::detail
