// Rules rows out by the norm between points that are rounded to 8 or 16 bits. The bound is proved
// in scalar_quantizer.hpp, and kernels.hpp defines a kernel K's totals, biases and values.
#pragma once

#include <mutex>

#include "nearmost/detail/scan/quantized/coded_filter.hpp"
#include "nearmost/detail/scan/symmetric/symmetric_join.hpp"

namespace nearmost::detail {

template <class K>
class QuantizedFilter final : public CodedFilter {
 public:
  QuantizedFilter(const Dataset& dataset, ScalarQuantizer<K> quantizer)
      : CodedFilter(dataset), quantizer_(std::move(quantizer)) {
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

  void store_codes(Job& job) override {
    const std::size_t rows = dataset_.data.rows;
    require_memory(static_cast<double>(rows * (quantizer_.stride() * sizeof(typename K::Code) + 8)),
                   "the index", "index fewer rows at a time");
    Layout panels(rows, quantizer_.columns());
    StoredCodes codes;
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
      codes.settings.error = std::max(codes.settings.error, error);
    });
    quantizer_.describe(codes);
    codes.settings.layout = panel_layout;
    codes.settings.plan = profile_.plan;
    codes.panels = panels.bytes();
    adopt(codes);
  }

  std::unique_ptr<FilterWorker> worker(std::size_t max_queries) const override {
    return std::make_unique<Worker>(*this, max_queries);
  }

 private:
  using Layout = Panels<K>;
  static constexpr bool is_l2 = K::norm == Norm::l2;

  Layout stored_panels() const { return {stored_->panels, quantizer_.columns()}; }

  std::function<void(std::size_t, std::int16_t*)> code_reader() const override {
    if constexpr (is_l2) {
      return [panels = stored_panels()](std::size_t row, std::int16_t* out) {
        panels.read_as_query(row, out);
      };
    }
    return {};
  }

  Buffer<std::uint8_t> reordered_panels(std::span<const Id> order, Job& job) const override {
    if constexpr (is_l2) return stored_panels().reordered(order, job).bytes();
    return {};
  }

  void join(CandidateLists& lists, std::size_t team, Job& job) const override {
    if constexpr (is_l2) {
      SymmetricJoin<K>::run(stored_panels(), quantizer_.columns(), profile_.max_tile, lists, team,
                            job);
    }
  }

  class Worker final : public CodedWorker {
   public:
    Worker(const QuantizedFilter& filter, std::size_t max_queries)
        : quantizer_(filter.quantizer_),
          reader_(filter.dataset_.space),
          encoder_(quantizer_, max_queries),
          max_panels_(divide_up(std::min(filter.profile_.max_tile, filter.dataset_.data.rows),
                                Layout::rows)),
          records_(std::min(max_queries, Layout::group) * max_panels_),
          panel_numbers_(records_.size()),
          panels_(filter.stored_ ? filter.stored_panels()
                                 : Layout(max_panels_ * Layout::rows, quantizer_.columns())),
          row_error_(filter.stored_ ? filter.stored_->settings.error : 0),
          order_(filter.stored_ ? filter.stored_->cells.order.data() : nullptr) {
      if (!filter.stored_) packer_.emplace(filter.dataset_, quantizer_);
    }

    void prepare(const Rows& source, std::span<PreparedQuery> queries, Job& job) override {
      reader_.load(source, queries, true, job);
      for (std::size_t i = 0; i < queries.size(); ++i) encoder_.set_point(i, queries[i].point);
      encoder_.encode(queries.size(), Role::queries);
      const double row_error = packer_ ? quantizer_.usual_error() : row_error_;
      for (std::size_t i = 0; i < queries.size(); ++i) {
        const auto [error, clipped, bias] = encoder_.rounding(i);
        queries[i].is_out_of_range = clipped > (K::norm == Norm::l1 ? 2 : 0.4) * K::limit;
        const double steps = error + row_error + clipped + quantizer_.noise();
        queries[i].underestimate = quantizer_.projection() ? infinity : steps / quantizer_.scale();
      }
    }

    void scan_tile(Range tile, std::span<ResultSet* const> results) override {
      if (packer_) {
        origin_ = tile.begin;
        row_error_ = packer_->pack(tile, origin_, panels_);
      }
      for (Id i = 0; i < results.size(); ++i) visit(tile, {i, 0}, results);
      scan_group(tile, results);
    }

    std::size_t scan_some(Range positions, std::span<const Visit> visits,
                          std::span<ResultSet* const> results) override {
      std::size_t made = 0;
      for (const Visit& each : visits) made += visit(positions, each, results) ? 1U : 0U;
      scan_group(positions, results);
      return made;
    }

    double reach(std::size_t query, double threshold) const override {
      const double norm = is_l2 ? std::sqrt(threshold) : threshold;
      return norm * quantizer_.scale() + encoder_.rounding(query).error + row_error_;
    }

    void read_codes(std::size_t query, std::int16_t* out) const override {
      std::copy_n(encoder_.codes(query), quantizer_.stride(), out);
    }

   private:
    /// What turns a total into a value.
    double remainder(std::size_t query) const {
      return K::remainder(encoder_.rounding(query).bias);
    }

    /// No row whose codes are within this many steps of the query's has a larger total.
    std::int32_t max_total(std::size_t query, double steps) const {
      // Truncation rounds a negative limit up, and no total lies between two integers.
      return static_cast<std::int32_t>(
          std::min(value_of<K::norm>(steps) - remainder(query), INT32_MAX - 1.0));
    }

    /// Adds the query to the group if it wants the tile, and scans for the group once that is full.
    bool visit(Range tile, Visit wanted, std::span<ResultSet* const> results) {
      const std::size_t i = wanted.query;
      if (results[i] == nullptr) return false;
      const double steps = reach(i, results[i]->threshold());
      if (wanted.gap > steps) return false;
      group_[size_] = {.number = i,
                       .codes = encoder_.codes(i),
                       .bias = encoder_.rounding(i).bias,
                       .threshold = max_total(i, steps),
                       .records = &records_[size_ * max_panels_],
                       .panels = &panel_numbers_[size_ * max_panels_]};
      if (++size_ == Layout::group) scan_group(tile, results);
      return true;
    }

    [[gnu::noinline]] void scan_group(Range tile, std::span<ResultSet* const> results) {
      const std::span group(group_, std::exchange(size_, 0));
      panels_.compare(
          {(tile.begin - origin_) / Layout::rows, divide_up(tile.end - origin_, Layout::rows)},
          group);
      for (const auto& query : group) {
        if (query.count > 0) push(query, tile, *results[query.number]);
      }
    }

    /// Pushes the recorded rows that still pass. Their bound is the norm between the codes, less
    /// the two points' rounding errors.
    void push(const typename Layout::Query& query, Range tile, ResultSet& result) const {
      const double added = remainder(query.number);
      const double error = encoder_.rounding(query.number).error + row_error_;
      const double unit = 1 / quantizer_.scale();
      for (std::size_t next = 0; next < query.count;) {
        const std::int32_t limit =
            next == 0 ? query.threshold
                      : max_total(query.number, reach(query.number, result.threshold()));
        result.push([&](CandidateBlock& block) {
          for (; next < query.count && block.size + Layout::rows <= CandidateBlock::capacity;
               ++next) {
            const std::size_t first = origin_ + query.panels[next] * Layout::rows;
            Layout::for_passing(query.records[next], limit, [&](std::size_t row, double total) {
              block.add(total + added, first + row, first + row - tile.begin < tile.size());
            });
          }
          for (double& value : std::span(block.reduced, block.size)) {
            value = lower_bound_of<K::norm>(value, error, unit);
          }
          for (Id& row : std::span(block.positions, order_ == nullptr ? 0 : block.size))
            row = order_[row];
        });
      }
    }

    const ScalarQuantizer<K>& quantizer_;
    RowReader reader_;
    typename ScalarQuantizer<K>::Encoder encoder_;
    std::size_t max_panels_;  // in a tile
    Buffer<typename Layout::Record> records_;
    Buffer<std::uint32_t> panel_numbers_;
    Layout panels_;           // the stored codes, or else those of one tile
    double row_error_;        // the largest among those
    const Id* order_;         // the row at each of their positions, or null if they are the same
    std::size_t origin_ = 0;  // the position that the first panel begins with
    std::optional<Packer<K>> packer_;  // set unless the filter stores the codes
    typename Layout::Query group_[Layout::group] = {};
    std::size_t size_ = 0;  // of the group
  };

  ScalarQuantizer<K> quantizer_;
};

}  // namespace nearmost::detail
