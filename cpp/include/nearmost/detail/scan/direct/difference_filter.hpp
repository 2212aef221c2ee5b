// Takes the norm of each difference in the rows' own precision and in any order. It needs nothing
// prepared, so a few queries cost one pass over the data.
//
// Rounding the query to T moves it by a known distance. After that, each term of the sum is rounded
// at most columns + 8 times, and underflow adds at most 1e-38 to a float sum of 2^17 squares.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <memory>
#include <span>
#include <vector>

#include "nearmost/detail/scan/dataset.hpp"
#include "nearmost/detail/scan/filter.hpp"

namespace nearmost::detail {

/// For a plain space. T holds every value of the data exactly.
template <class T, Norm Kind>
class DifferenceFilter final : public Filter {
 public:
  static constexpr std::size_t lanes = simd::lanes<T>;

  static bool suits(const Dataset& dataset) {
    return dataset.space.is_plain() && dataset.space.takes_rows_as_given() &&
           dataset.data.columns >= lanes && dataset.data.columns <= 1U << 17U;
  }

  explicit DifferenceFilter(const Dataset& dataset) : dataset_(dataset) {
    const std::size_t columns = dataset.data.columns;
    const std::size_t tile = round_up(1 + (1U << 16U) / columns, 8);
    profile_ = {.plan = Plan::differences,
                .first_tile = std::min<std::size_t>(tile, 64),
                .max_tile = tile,
                .max_block = 64,
                .pair_cost = cost::difference_pair(static_cast<double>(columns) / lanes),
                .row_cost = dataset.read_cost() / 4};
  }

  std::unique_ptr<FilterWorker> worker(std::size_t /*max_queries*/) const override {
    return std::make_unique<Worker>(dataset_);
  }

 private:
  using V = simd::Vector<T>;
  static constexpr std::size_t longest_run = 128;
  /// The queries that meet four rows at once, as far as the registers go.
  static constexpr std::size_t group = simd::registers / 8;

  class Worker final : public FilterWorker {
   public:
    explicit Worker(const Dataset& dataset)
        : data_(dataset.data),
          columns_(data_.columns),
          stride_(round_up(columns_, lanes)),
          error_(static_cast<double>(columns_ + 8) * std::numeric_limits<T>::epsilon()),
          query_reader_(dataset.space),
          row_reader_(dataset.space) {}

    void prepare(const Rows& queries, std::span<PreparedQuery> probes) override {
      query_reader_.load(queries, probes, true);
      queries_ = reserve_aligned(query_room_, probes.size() * stride_);
      moves_.resize(probes.size());
      const Row some_row(row_reader_.rows(data_, {0, 1}), columns_);
      for (std::size_t i = 0; i < probes.size(); ++i) {
        const Row point(probes[i].point, columns_);

        T* rounded = queries_ + i * stride_;
        simd::convert(point.data(), columns_, rounded, [](auto value, std::size_t) {
          return simd::clamp(value, double{std::numeric_limits<T>::max()});
        });
        const std::vector<double> moved(rounded, rounded + columns_);
        moves_[i] = norm_between(point, moved) * (1 + 1e-9) + (sizeof(T) == 4 ? 1e-19 : 0);
        probes[i].underestimate =
            2 * moves_[i] + 4 * error_ * norm_between(point, some_row) + BoundConverter::faint;
      }
    }

    void scan_tile(Range tile, std::span<ResultSet* const> results) override {
      // Few enough rows to stay in the fastest cache.
      const std::size_t most =
          std::clamp<std::size_t>(round_up(1 + 8192 / sizeof(T) / columns_, 8), 8, longest_run);
      waiting_.clear();
      for (std::size_t i = 0; i < results.size(); ++i) {
        if (results[i] != nullptr) waiting_.push_back(i);
      }
      for (std::size_t first = tile.begin; first < tile.end; first += most) {
        const Range run{first, std::min(first + most, tile.end)};
        const T* rows = rows_of(run);
        const bool is_followed = is_in_place() && run.end + most <= data_.rows;
        const T* later = is_followed ? rows + most * columns_ : rows;
        for (std::span rest(waiting_); !rest.empty(); later = rows) {
          const std::size_t count = std::bit_floor(std::min(rest.size(), group));
          if (count == 1) add_up<1>(rest.data(), rows, run.size(), later);
          if (count == 2) add_up<2>(rest.data(), rows, run.size(), later);
          if (count == 4) add_up<group>(rest.data(), rows, run.size(), later);
          for (std::size_t q = 0; q < count; ++q)
            offer(sums_[q], run, moves_[rest[q]], *results[rest[q]]);
          rest = rest.subspan(count);
        }
      }
    }

   private:
    static double norm_between(Row a, Row b) {
      return Kind == Norm::l2 ? Euclidean{}(a, b) : Manhattan{}(a, b);
    }

    bool is_in_place() const { return data_.is_contiguous() && data_.element_bytes() == sizeof(T); }

    /// Not checked: a value that is not finite shows in the sums.
    const T* rows_of(Range run) {
      if (is_in_place()) return static_cast<const T*>(data_.values) + run.begin * columns_;
      T* rows = reserve_aligned(row_room_, run.size() * columns_);
      data_.read(run.begin, run.size(), rows, columns_);
      data_.prefetch(run.end, run.size());
      return rows;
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
      simd::unrolled<Queries>([&](std::size_t q) { queries[q] = queries_ + which[q] * stride_; });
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
        for (std::size_t c = 0; c < last; c += lanes)
          for_gaps(c, [&](V& total, V gap) { total += term(gap); });
        T sums[4 * Queries + lanes];
        simd::store_sums<lanes>(sums, totals);
        simd::unrolled<Queries>(
            [&](std::size_t q) { std::memcpy(sums_[q] + first, sums + 4 * q, 4 * sizeof(T)); });
      }
    }

    void offer(const T* sums, Range run, double move, ResultSet& result) {
      const BoundConverter& converter = result.query().converter;
      const double reach =
          converter.norm_to_reduced(converter.reduced_to_norm(result.threshold()) + move) *
          (1 + 2 * error_);
      std::size_t beyond = 0;
      for (const double sum : std::span(sums, run.size()))
        beyond += sum > reach && sum < infinity ? 1U : 0U;
      if (beyond == run.size()) return;
      double* keys = keys_;
      std::copy_n(sums, run.size(), keys);
      if (!all_finite(keys, run.size())) {
        row_reader_.rows(data_, run);  // refuses a bad row; otherwise a sum overflowed
        std::replace(keys, keys + run.size(), infinity, 0.0);
      }
      for (double& key : std::span(keys, run.size())) {
        key = converter.norm_to_reduced(
            std::max(converter.reduced_to_norm(key * (1 - error_)) - move, 0.0));
      }
      push_rows(result, keys, run);
    }

    const Rows& data_;
    std::size_t columns_;
    std::size_t stride_;
    double error_;  // relative, of a sum
    RowReader query_reader_;
    RowReader row_reader_;
    std::vector<T> query_room_;
    std::vector<T> row_room_;
    T* queries_ = nullptr;
    std::vector<double> moves_;
    std::vector<std::size_t> waiting_;
    T sums_[group][longest_run] = {};
    double keys_[longest_run + simd_padding] = {};
  };

  const Dataset& dataset_;
};

/// Null if none suits the corpus.
inline std::shared_ptr<const Filter> difference_filter(const Dataset& dataset) {
  const auto make = [&]<class T, Norm Kind>() -> std::shared_ptr<const Filter> {
    if (dataset.space.traits().embedding->norm != Kind ||
        !DifferenceFilter<T, Kind>::suits(dataset)) {
      return nullptr;
    }
    return std::make_shared<DifferenceFilter<T, Kind>>(dataset);
  };
  const auto in = [&]<class T>(T /*precision*/) {
    const auto filter = make.template operator()<T, Norm::l2>();
    return filter ? filter : make.template operator()<T, Norm::l1>();
  };
  return dataset.data.element == Element::float64 ? in(0.0) : in(0.0F);
}

}  // namespace nearmost::detail
