// Takes the norm of each difference in the rows' own precision and in any order. It needs nothing
// prepared, so a few queries cost one pass over the data.
//
// Rounding the query to T moves it by a known distance. Long rows are summed in slices of at most
// 1024 columns, which stay in the cache for all the queries. So each term is rounded at most
// min(columns, 1024) + slices + 8 times. Underflow adds at most 4e-38 to a float sum of 2^24
// squares.
#pragma once

#include "nearmost/detail/scan/dataset.hpp"
#include "nearmost/detail/scan/filter.hpp"

namespace nearmost::detail {

/// For a plain space with at least one vector of columns. T holds every value of the data exactly.
template <class T, Norm Kind>
class DifferenceFilter final : public Filter {
 public:
  explicit DifferenceFilter(const Dataset& dataset) : dataset_(dataset) {
    const std::size_t columns = dataset.data.columns;
    const std::size_t tile = round_up(1 + 2 * cost::cached_values / columns, run_size(columns));
    profile_ = {.plan = Plan::differences,
                .first_tile = std::min<std::size_t>(tile, 64),
                .max_tile = tile,
                .max_block = cost::scan_block(columns, 64),
                .pair_cost = cost::difference_pair(static_cast<double>(columns) / lanes),
                .row_cost = dataset.read_cost() / 4};
  }

  std::unique_ptr<FilterWorker> worker(std::size_t /*max_queries*/) const override {
    return std::make_unique<Worker>(dataset_);
  }

 private:
  using V = simd::Vector<T>;
  static constexpr std::size_t lanes = simd::lanes<T>;
  static constexpr std::size_t max_run = CandidateBlock::capacity;
  static constexpr std::size_t max_slice = 1024;
  /// How many queries are compared with four rows at once. The registers set the limit.
  static constexpr std::size_t group = simd::registers / 8;

  /// Short rows come in runs that stay in the first-level cache.
  static std::size_t run_size(std::size_t columns) {
    if (columns > max_slice) return cost::scan_block(columns, 32);
    return std::min(round_up(1 + 8192 / sizeof(T) / columns, 8), max_run);
  }

  class Worker final : public FilterWorker {
   public:
    explicit Worker(const Dataset& dataset)
        : data_(dataset.data),
          columns_(data_.columns),
          stride_(round_up(columns_, lanes)),
          slices_(divide_up(columns_, max_slice)),
          error_(static_cast<double>(std::min(columns_, max_slice) + slices_ + 8) *
                 std::numeric_limits<T>::epsilon()),
          query_reader_(dataset.space),
          row_reader_(dataset.space) {}

    void prepare(const Rows& source, std::span<PreparedQuery> queries, Job& job) override {
      query_reader_.load(source, queries, true, job);
      T* rounded = queries_.reserve(queries.size() * stride_);
      sums_.reserve((slices_ > 1 ? queries.size() : group) * max_run);
      query_errors_.clear();
      const Row some_row(row_reader_.rows(data_, {0, 1}), columns_);
      const std::conditional_t<Kind == Norm::l2, Euclidean, Manhattan> norm;
      for (PreparedQuery& query : queries) {
        if (slices_ > 1) job.checkpoint();
        const Row point(query.point, columns_);
        simd::convert(point.data(), columns_, rounded, [](auto value, std::size_t) {
          return simd::clamp(value, double{std::numeric_limits<T>::max()});
        });
        const std::vector<double> moved(rounded, rounded + columns_);
        query_errors_.push_back(norm(point, moved) * (1 + 1e-9) + (sizeof(T) == 4 ? 2e-19 : 0));
        query.underestimate = 2 * query_errors_.back() + 4 * error_ * norm(point, some_row) +
                              BoundConverter::min_safe_norm;
        rounded += stride_;
      }
    }

    void scan_tile(Range tile, std::span<ResultSet* const> results) override {
      const std::size_t step = run_size(columns_);
      active_.clear();
      for (std::size_t i = 0; i < results.size(); ++i) {
        if (results[i] != nullptr) active_.push_back(i);
      }
      for (std::size_t first = tile.begin; first < tile.end; first += step) {
        const Range run{first, std::min(first + step, tile.end)};
        const T* rows = unchecked_rows(run);
        const bool is_followed = is_in_place() && run.end + step <= data_.rows;
        Range last{0, columns_};
        for (std::size_t s = 0; s + 1 < slices_; ++s) {
          const Range slice = Range{0, columns_}.part(s, slices_);
          scan_slice(run, rows, slice, rows + slice.size() - 1, results);
          last.begin = slice.end;
        }
        scan_slice(run, rows, last, is_followed ? rows + step * columns_ - last.begin : rows,
                   results);
      }
    }

   private:
    /// Takes every active query over a slice of the columns, and pushes the sums if it is the last
    /// slice. `later` points to the values to prefetch.
    void scan_slice(Range run, const T* rows, Range slice, const T* later,
                    std::span<ResultSet* const> results) {
      for (std::size_t i = 0, count = 0; i < active_.size(); i += count, later = rows) {
        count = std::bit_floor(std::min(active_.size() - i, group));
        T* sums = &sums_[slices_ > 1 ? i * max_run : 0];
        if (count == 1) add_up<1>(&active_[i], rows, run.size(), slice, later, sums);
        if (count == 2) add_up<2>(&active_[i], rows, run.size(), slice, later, sums);
        if (count == 4) add_up<group>(&active_[i], rows, run.size(), slice, later, sums);
        for (std::size_t q = i; slice.end == columns_ && q < i + count; ++q, sums += max_run)
          push(sums, run, query_errors_[active_[q]], *results[active_[q]]);
      }
    }

    bool is_in_place() const { return data_.is_contiguous() && data_.element_bytes() == sizeof(T); }

    /// The rows as T. They need no check here, since a value that is not finite shows in the sums.
    const T* unchecked_rows(Range run) {
      if (is_in_place()) return static_cast<const T*>(data_.values) + run.begin * columns_;
      data_.read(run.begin, run.size(), rows_.reserve(run.size() * columns_), columns_);
      data_.prefetch(run.end, run.size());
      return rows_.data();
    }

    /// Adds a slice to the sums of these queries, and starts fetching the same values of `later`.
    template <std::size_t Queries>
    [[gnu::flatten, gnu::noinline]] void add_up(const std::size_t* which, const T* rows,
                                                std::size_t count, Range slice, const T* later,
                                                T* out) {
      const std::size_t columns = columns_;
      const std::size_t last = slice.end - lanes;
      // The last vector of a slice overlaps the one before it.
      const auto fresh = simd::lane_numbers<V>() >= static_cast<T>((0 - slice.size()) % lanes);
      const auto term = [](V gap) { return Kind == Norm::l2 ? gap * gap : simd::max(gap, -gap); };
      const T* queries[Queries];
      simd::unrolled<Queries>([&](std::size_t q) { queries[q] = &queries_[which[q] * stride_]; });
      for (std::size_t first = 0; first < count; first += 4) {
        std::size_t starts[4];
        simd::unrolled<4>(
            [&](std::size_t r) { starts[r] = std::min(first + r, count - 1) * columns; });
        V totals[4 * Queries];
        const auto for_gaps = [&](std::size_t c, const auto& use) {
          V values[4];
          simd::unrolled<4>([&](std::size_t r) {
            simd::prefetch(later + starts[r] + c);
            values[r] = simd::load<V>(rows + starts[r] + c);
          });
          simd::unrolled<Queries>([&](std::size_t q) {
            const V query = simd::load<V>(queries[q] + c);
            simd::unrolled<4>([&](std::size_t r) { use(totals[4 * q + r], values[r] - query); });
          });
        };
        for_gaps(last, [&](V& total, V gap) { total = term(fresh ? gap : V{}); });
        for (std::size_t c = slice.begin; c < last; c += lanes)
          for_gaps(c, [&](V& total, V gap) { total += term(gap); });
        T sums[4 * Queries + lanes];
        simd::store_sums<lanes>(sums, totals);
        simd::unrolled<Queries>([&](std::size_t q) {
          T* to = out + q * max_run + first;
          for (std::size_t r = 0; slice.begin > 0 && r < 4; ++r) sums[4 * q + r] += to[r];
          std::memcpy(to, sums + 4 * q, 4 * sizeof(T));
        });
      }
    }

    void push(const T* sums, Range run, double query_error, ResultSet& result) {
      const BoundConverter& converter = result.query().converter;
      const double max_sum =
          converter.norm_to_reduced(converter.reduced_to_norm(result.threshold()) + query_error) *
          (1 + 2 * error_);
      std::size_t beyond = 0;
      for (const double sum : std::span(sums, run.size()))
        beyond += sum > max_sum && sum < infinity ? 1U : 0U;
      if (beyond == run.size()) return;
      // Reading the rows throws if one is not finite. Otherwise a sum overflowed, and counts as 0.
      if (!all_finite(sums, run.size())) row_reader_.rows(data_, run);
      const double threshold = result.threshold_from(run.begin);
      result.push([&](CandidateBlock& block) {
        for (std::size_t i = 0; i < run.size(); ++i) {
          const double sum = sums[i] < std::numeric_limits<T>::infinity() ? sums[i] : 0;
          if (sum > max_sum) continue;
          const double reduced = converter.norm_to_reduced(
              std::max(converter.reduced_to_norm(sum * (1 - error_)) - query_error, 0.0));
          block.add(reduced, run.begin + i, reduced <= threshold);
        }
      });
    }

    const Rows& data_;
    std::size_t columns_;
    std::size_t stride_;
    std::size_t slices_;
    double error_;  // relative, of a sum
    RowReader query_reader_;
    RowReader row_reader_;
    Buffer<T> queries_;
    Buffer<T> rows_;
    Buffer<T> sums_;                    // `max_run` for each query
    std::vector<double> query_errors_;  // how far rounding moved each
    std::vector<std::size_t> active_;
  };

  const Dataset& dataset_;
};

/// Null if none suits the dataset.
inline std::shared_ptr<const Filter> difference_filter(const Dataset& dataset) {
  if (!dataset.space.is_plain() || !dataset.space.takes_rows_as_given()) return nullptr;
  const auto make = [&]<class T>(T /*precision*/) -> std::shared_ptr<const Filter> {
    const Norm norm = dataset.space.traits().embedding->norm;
    if (norm == Norm::max || dataset.data.columns < simd::lanes<T>) return nullptr;
    if (norm == Norm::l1) return std::make_shared<DifferenceFilter<T, Norm::l1>>(dataset);
    return std::make_shared<DifferenceFilter<T, Norm::l2>>(dataset);
  };
  return dataset.data.element == Element::float64 ? make(0.0) : make(0.0F);
}

}  // namespace nearmost::detail
