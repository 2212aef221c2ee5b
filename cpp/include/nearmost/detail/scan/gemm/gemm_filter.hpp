// Rules rows out by |q|^2 - 2 q.x + |x|^2 on centred points, with a gemm for the middle term.
//
// A sum over d columns is taken in slices of at most 1024, which are then added up. In whatever
// order that is done, no term meets more than r = min(d, 1024) + d / 1024 roundings.
//
// With u the roundoff of T, centring and scaling the points moves the squared distance by at most
// 13 u N, where N = |q|^2 + |x|^2. The two squared lengths together, and the doubled product, each
// err by at most 1.01 r u N, and the last additions by 4 u N. So taking (2.1 r + 24) u N off gives
// a lower bound. As N is the pair's own, rows of any size can be mixed.
#pragma once

#include "nearmost/detail/scan/filter.hpp"
#include "nearmost/detail/scan/gemm/gemm.hpp"
#include "nearmost/detail/scan/sample_stats.hpp"

namespace nearmost::detail {

template <class T>
class GemmFilter final : public Filter {
 public:
  GemmFilter(const Dataset& dataset, const SampleStats& sample)
      : dataset_(dataset),
        frame_{sample.extent().centre, 1 / sample.extent().half_side},
        radius_(sample.extent().radius) {
    const std::size_t columns = sample.columns();
    const std::size_t tile = divide_up(cost::scan_block(columns, 4096 / sizeof(T)), 2);
    profile_ = {.plan = sizeof(T) == 4 ? Plan::gemm_float32 : Plan::gemm_float64,
                .first_tile = std::min<std::size_t>(tile, 128),
                .max_tile = tile,
                .max_block = cost::scan_block(columns, 256),
                .pair_cost = cost::gemm_vector(columns) / lanes,
                .row_cost = dataset.read_cost() + cost::centre_row(columns)};
  }

  std::unique_ptr<FilterWorker> worker(std::size_t /*max_queries*/) const override {
    return std::make_unique<Worker>(dataset_, frame_, radius_);
  }

 private:
  using Vector = simd::Vector<T>;
  static constexpr std::size_t lanes = simd::lanes<T>;
  static constexpr std::size_t slice = 1024;
  /// Coordinates are clamped to `limit`, so that no sum of squares overflows. No such sum loses
  /// more than `underflow` to underflow.
  static constexpr double limit = sizeof(T) == 4 ? 1e15 : 1e140;
  static constexpr double underflow = sizeof(T) == 4 ? 1e-30 : 1e-290;

  class Worker final : public FilterWorker {
   public:
    Worker(const Dataset& dataset, const Frame& frame, double radius)
        : data_(dataset.data),
          frame_(frame),
          squared_radius_(square(radius * frame.scale)),
          columns_(frame.centre.size()),
          stride_(round_up(columns_, lanes)),
          query_reader_(dataset.space),
          row_reader_(dataset.space) {}

    void prepare(const Rows& source, std::span<PreparedQuery> queries, Job& job) override {
      gemm_ = Gemm(2 * static_cast<double>(queries.size() * columns_ * data_.rows));
      pacer_.emplace(job);
      query_reader_.load(source, queries, true, job);
      T* placed = queries_.reserve(queries.size() * stride_);
      query_lengths_.clear();
      for (PreparedQuery& query : queries) {
        query_lengths_.push_back(place(query.point, placed));
        for (const T* end = placed + stride_; placed < end; ++placed) *placed *= -2;
        // The error is twice the share of N at worst. A neighbour is taken to be no longer than
        // twice the query, or than the sample's radius.
        const double lengths = 5 * static_cast<double>(query_lengths_.back()) + squared_radius_;
        query.squared_underestimate = 2 * error_share() * lengths / square(frame_.scale);
        query.underestimate =
            query.squared_underestimate < infinity ? BoundConverter::min_safe_norm : infinity;
      }
    }

    void scan_tile(Range tile, std::span<ResultSet* const> results) override {
      const std::size_t padded = round_up(tile.size(), 32);
      T* rows = rows_.reserve(tile.size() * stride_);
      row_lengths_.assign(padded, std::numeric_limits<T>::quiet_NaN());  // passes no threshold
      row_reader_.for_points(data_, tile, [&](std::size_t row, const auto* point) {
        row_lengths_[row - tile.begin] = place(point, rows + (row - tile.begin) * stride_);
      });
      const std::size_t stride = padded + lanes;  // a power of two would crowd the cache's sets
      const std::size_t size = results.size() * stride;
      T* products = reserve_values(products_, columns_ > slice ? 2 * size : size);
      for (std::size_t c = 0; c < columns_; c += slice) {
        const std::size_t width = std::min(slice, columns_ - c);
        T* out = c == 0 ? products : products + size;
        gemm_(matrix_view(&queries_[c], results.size(), width, stride_),
              matrix_view(rows + c, tile.size(), width, stride_),
              matrix_view(out, results.size(), tile.size(), stride));
        for (std::size_t i = 0; c > 0 && i < size; ++i) products[i] += out[i];
        pacer_->add(size * width / 32);
      }
      for (std::size_t i = 0; i < results.size(); ++i) {
        if (results[i] == nullptr) continue;
        push(products + i * stride, static_cast<double>(query_lengths_[i]) - underflow, tile,
             *results[i]);
      }
    }

   private:
    /// Centres and scales a point. Returns its squared length, less its share of the error.
    template <class From>
    T place(const From* point, T* placed) {
      simd::store(placed + stride_ - lanes, Vector{});
      frame_.place(point, limit, placed);
      Vector squares{};
      for (std::size_t first = 0; first < stride_; first += slice) {
        Vector partial{};
        for (std::size_t c = first; c < std::min(first + slice, stride_); c += lanes)
          partial += square(simd::load<Vector>(placed + c));
        squares += partial;
      }
      pacer_->add(columns_);
      return simd::sum(squares) * static_cast<T>(1 - error_share());
    }

    double error_share() const {
      const std::size_t roundings = std::min(columns_, slice) + columns_ / slice;
      return (2.1 * static_cast<double>(roundings) + 24) *
             static_cast<double>(std::numeric_limits<T>::epsilon()) / 2;
    }

    void push(const T* products, double query_length, Range tile, ResultSet& result) const {
      const double scale = frame_.scale;
      const T* lengths = row_lengths_.data();
      // A total is at most 2 N, so the error taken off the lengths covers rounding this limit to T.
      const double max_total = result.threshold() * scale * scale * (1 + 0x1p-22) - query_length;
      const auto threshold = simd::splat<Vector>(
          static_cast<T>(std::min(max_total, static_cast<double>(std::numeric_limits<T>::max()))));
      for (std::size_t first = 0; first < tile.size(); first += 32) {
        std::uint32_t passing = 0;
        simd::unrolled<32 / lanes>([&](std::size_t v) {
          const std::size_t at = first + v * lanes;
          const Vector totals =
              simd::load<Vector>(lengths + at) + simd::load<Vector>(products + at);
          passing |= simd::at_most(totals, threshold) << (v * lanes);
        });
        if (passing == 0) continue;
        result.push([&](CandidateBlock& block) {
          for (; passing != 0; passing &= passing - 1) {
            const std::size_t at = first + static_cast<std::size_t>(std::countr_zero(passing));
            const double squared = static_cast<double>(lengths[at] + products[at]) + query_length;
            block.add(std::max(squared, 0.0) / (scale * scale), tile.begin + at);
          }
        });
      }
    }

    const Rows& data_;
    const Frame& frame_;
    double squared_radius_;  // of a sample of the placed rows
    std::size_t columns_;
    std::size_t stride_;
    RowReader query_reader_;
    RowReader row_reader_;
    Gemm gemm_;
    std::optional<Pacer> pacer_;
    Buffer<T> queries_;  // centred, scaled, and multiplied by -2
    Buffer<T> rows_;
    std::vector<T> query_lengths_;
    std::vector<T> row_lengths_;
    std::vector<T> products_;
  };

  const Dataset& dataset_;
  Frame frame_;
  double radius_;
};

}  // namespace nearmost::detail
