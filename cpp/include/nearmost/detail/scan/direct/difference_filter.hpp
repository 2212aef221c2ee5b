// Takes the norm of each difference in the rows' own precision and in any order. It needs nothing
// prepared, so a few queries cost one pass over the data.
//
// Rounding the query to T moves it by a known distance. The sum is taken in slices of about 1024
// columns, so each term is rounded at most min(columns, 1024) + columns / 1024 + 8 times. Underflow
// adds at most 4e-38 to a float sum of 2^24 squares.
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
    const std::size_t tile = round_up(1 + 2 * cost::cached_values / columns, 8);
    profile_ = {.plan = Plan::differences,
                .first_tile = std::min<std::size_t>(tile, 64),
                .max_tile = tile,
                .max_block = dataset.block_up_to(64),
                .pair_cost = cost::difference_pair(static_cast<double>(columns) / lanes),
                .row_cost = dataset.read_cost() / 4};
  }

  std::unique_ptr<FilterWorker> worker(std::size_t /*max_queries*/) const override {
    return std::make_unique<Worker>(dataset_);
  }

 private:
  using V = simd::Vector<T>;
  static constexpr std::size_t lanes = simd::lanes<T>;
  static constexpr std::size_t max_run = 128;
  static constexpr std::size_t slice = 1024;
  /// The queries that meet four rows at once, as far as the registers go.
  static constexpr std::size_t group = simd::registers / 8;

  class Worker final : public FilterWorker {
   public:
    explicit Worker(const Dataset& dataset)
        : data_(dataset.data),
          columns_(data_.columns),
          stride_(round_up(columns_, lanes)),
          error_(static_cast<double>(std::min(columns_, slice) + columns_ / slice + 8) *
                 std::numeric_limits<T>::epsilon()),
          query_reader_(dataset.space),
          row_reader_(dataset.space) {}

    void prepare(const Rows& source, std::span<PreparedQuery> queries, Job& job) override {
      query_reader_.load(source, queries, true, job);
      T* rounded = queries_.reserve(queries.size() * stride_);
      query_errors_.clear();
      const Row some_row(row_reader_.rows(data_, {0, 1}), columns_);
      const std::conditional_t<Kind == Norm::l2, Euclidean, Manhattan> norm;
      for (PreparedQuery& query : queries) {
        const Row point(query.point, columns_);
        simd::convert(point.data(), columns_, rounded, [](auto value, std::size_t) {
          return simd::clamp(value, double{std::numeric_limits<T>::max()});
        });
        const std::vector<double> moved(rounded, rounded + columns_);
        query_errors_.push_back(norm(point, moved) * (1 + 1e-9) + (sizeof(T) == 4 ? 2e-19 : 0));
        query.underestimate =
            2 * query_errors_.back() + 4 * error_ * norm(point, some_row) + BoundConverter::faint;
        rounded += stride_;
      }
    }

    void scan_tile(Range tile, std::span<ResultSet* const> results) override {
      // A run has few enough rows to stay in the first-level cache.
      const std::size_t step = std::min(round_up(1 + 8192 / sizeof(T) / columns_, 8), max_run);
      active_.clear();
      for (std::size_t i = 0; i < results.size(); ++i) {
        if (results[i] != nullptr) active_.push_back(i);
      }
      for (std::size_t first = tile.begin; first < tile.end; first += step) {
        const Range run{first, std::min(first + step, tile.end)};
        const T* rows = unchecked_rows(run);
        const bool is_followed = is_in_place() && run.end + step <= data_.rows;
        const T* later = is_followed ? rows + step * columns_ : rows;
        for (std::span rest(active_); !rest.empty(); later = rows) {
          const std::size_t count = std::bit_floor(std::min(rest.size(), group));
          if (count == 1) add_up<1>(rest.data(), rows, run.size(), later);
          if (count == 2) add_up<2>(rest.data(), rows, run.size(), later);
          if (count == 4) add_up<group>(rest.data(), rows, run.size(), later);
          for (std::size_t q = 0; q < count; ++q)
            push(sums_[q], run, query_errors_[rest[q]], *results[rest[q]]);
          rest = rest.subspan(count);
        }
      }
    }

   private:
    bool is_in_place() const { return data_.is_contiguous() && data_.element_bytes() == sizeof(T); }

    /// A value that is not finite shows in the sums.
    const T* unchecked_rows(Range run) {
      if (is_in_place()) return static_cast<const T*>(data_.values) + run.begin * columns_;
      data_.read(run.begin, run.size(), rows_.reserve(run.size() * columns_), columns_);
      data_.prefetch(run.end, run.size());
      return rows_.data();
    }

    /// Fills in the sums of these queries, and starts fetching as many rows from `later` on.
    template <std::size_t Queries>
    [[gnu::flatten, gnu::noinline]] void add_up(const std::size_t* which, const T* rows,
                                                std::size_t count, const T* later) {
      const std::size_t columns = columns_;
      const std::size_t last = columns - lanes;
      // The last vector of a row overlaps the one before it.
      const auto fresh = simd::lane_numbers<V>() >= static_cast<T>(stride_ - columns);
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
        const auto add_columns = [&](std::size_t begin) {
          for (std::size_t c = begin; c < std::min(begin + slice, last); c += lanes)
            for_gaps(c, [&](V& total, V gap) { total += term(gap); });
        };
        for_gaps(last, [&](V& total, V gap) { total = term(fresh ? gap : V{}); });
        add_columns(0);
        for (std::size_t begin = slice; begin < last; begin += slice) {
          V earlier[4 * Queries];
          simd::unrolled<4 * Queries>(
              [&](std::size_t i) { earlier[i] = std::exchange(totals[i], V{}); });
          add_columns(begin);
          simd::unrolled<4 * Queries>([&](std::size_t i) { totals[i] += earlier[i]; });
        }
        T sums[4 * Queries + lanes];
        simd::store_sums<lanes>(sums, totals);
        simd::unrolled<Queries>(
            [&](std::size_t q) { std::memcpy(sums_[q] + first, sums + 4 * q, 4 * sizeof(T)); });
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
      // This refuses a bad row. Otherwise a sum overflowed, and says nothing about its distance.
      if (!all_finite(sums, run.size())) row_reader_.rows(data_, run);
      for (std::size_t i = 0; i < run.size(); ++i) {
        const double sum = sums[i] < std::numeric_limits<T>::infinity() ? sums[i] : 0;
        reduced_[i] = converter.norm_to_reduced(
            std::max(converter.reduced_to_norm(sum * (1 - error_)) - query_error, 0.0));
      }
      push_rows(result, reduced_, run);
    }

    const Rows& data_;
    std::size_t columns_;
    std::size_t stride_;
    double error_;  // relative, of a sum
    RowReader query_reader_;
    RowReader row_reader_;
    Buffer<T> queries_;
    Buffer<T> rows_;
    std::vector<double> query_errors_;  // how far rounding moved each
    std::vector<std::size_t> active_;
    T sums_[group][max_run] = {};
    double reduced_[max_run + simd_padding] = {};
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
