// Quantized rows packed into panels, as a gemm packs them, and the micro-kernel that scans them.
#pragma once

#include "nearmost/detail/core/basics.hpp"
#include "nearmost/detail/core/buffer.hpp"
#include "nearmost/detail/scan/quantized/scalar_quantizer.hpp"

namespace nearmost::detail {

/// Differs between any two SIMD levels that cannot read each other's panels.
inline constexpr auto panel_layout =
    static_cast<std::uint32_t>(simd::registers / 8 * simd::vector_bytes * 256 + simd::byte_limit);

/// A panel holds a few vectors' worth of rows. It is a line with each row's bias, and then, for
/// each step of the kernel K, a line with one cell of each row's codes.
template <class K>
class Panels {
 public:
  static constexpr std::size_t vectors = simd::registers / 8;
  static constexpr std::size_t line = vectors * simd::vector_bytes;
  static constexpr std::size_t rows = line / K::cell;
  static constexpr std::size_t vector_rows = simd::vector_bytes / K::cell;
  /// How many queries compare() takes at once. Their sums fill the registers, apart from those for
  /// one line, one query's cell and one product.
  static constexpr std::size_t group = simd::vector_bytes == 64   ? 6
                                       : simd::vector_bytes == 32 ? 5
                                                                  : 4;

  /// The totals of a panel in which some row passed a query's threshold.
  struct Record {
    simd::Ints totals[vectors];
  };

  /// One query's part in a run of compare().
  struct Query {
    std::size_t number = 0;  ///< for the caller's use
    const typename K::Code* codes = nullptr;
    std::int32_t bias = 0;
    std::int32_t threshold = 0;
    Record* records = nullptr;        ///< has space for one a panel
    std::uint32_t* panels = nullptr;  ///< the number of each record's panel
    std::size_t count = 0;            ///< set by compare()
  };

  Panels(std::size_t row_count, std::size_t columns)
      : steps_(steps_for(columns)), bytes_(size_for(row_count, columns)) {}

  /// Shares the bytes of other panels.
  Panels(Buffer<std::uint8_t> bytes, std::size_t columns)
      : steps_(steps_for(columns)), bytes_(std::move(bytes)) {}

  static std::size_t size_for(std::size_t row_count, std::size_t columns) {
    return divide_up(row_count, rows) * (steps_for(columns) + 1) * line;
  }

  static std::size_t steps_for(std::size_t columns) {
    return divide_up(columns * sizeof(typename K::Code), K::cell);
  }

  const Buffer<std::uint8_t>& bytes() const { return bytes_; }

  void write(std::size_t row, const typename K::Code* codes, std::int32_t bias) {
    std::uint8_t* cells = &bytes_[offset_of(row)];
    std::memcpy(cells, &bias, sizeof bias);
    for (std::size_t step = 0; step < steps_; ++step) {
      std::memcpy(cells + (step + 1) * line, codes + step * per_cell, K::cell);
    }
  }

  /// Writes the codes that an L2 kernel's row would have as a query, and returns its bias as one.
  template <class Code>
  std::int32_t read_as_query(std::size_t row, Code* codes) const {
    using Stored = std::conditional_t<K::row_offset == 0, typename K::Code, std::uint8_t>;
    const std::uint8_t* cells = &bytes_[offset_of(row)];
    const std::int64_t bias = simd::load<std::int32_t>(cells);
    std::int64_t offsets[2] = {};  // what the row offset adds to the bias, in each half of a lane
    for (std::size_t step = 0; step < steps_; ++step) {
      const auto stored = simd::load<std::array<Stored, per_cell>>(cells += line);
      for (std::size_t i = 0; i < per_cell; ++i) {
        *codes++ = static_cast<Code>(K::row_offset - stored[i]);
        offsets[half_of(i)] += K::row_offset * (stored[i] - K::row_offset);
      }
    }
    std::fill_n(codes, code_stride(steps_ * per_cell) - steps_ * per_cell, Code{});
    if constexpr (K::wraps) return packed_halves(bias + offsets[0], (bias >> 16) + offsets[1]);
    return static_cast<std::int32_t>(bias + offsets[0] + offsets[1]);
  }

  /// A copy whose row i is this one's row order[i].
  Panels reordered(std::span<const Id> order, Job& job) const {
    Panels copy(order.size(), steps_ * per_cell);
    job.for_ranges(
        divide_up(order.size(), rows), rows * cost::refine_row(8 * steps_), [&](Range part) {
          for (std::size_t row = part.begin * rows; row < part.end * rows; ++row) {
            const std::uint8_t* from = &bytes_[offset_of(order[std::min(row, order.size() - 1)])];
            std::uint8_t* to = &copy.bytes_[offset_of(row)];
            for (std::size_t at = 0; at < panel_bytes(); at += line)
              std::memcpy(to + at, from + at, K::cell);
          }
        });
    return copy;
  }

  /// Stores the encoder's first `count` points as the rows from `first` on, which begins a panel.
  /// The rest of their last panel gets codes that belong to no row.
  [[gnu::flatten]] void put(std::size_t first, std::size_t count,
                            const typename ScalarQuantizer<K>::Encoder& encoder) {
    for (std::size_t from = 0; from < round_up(count, rows); from += vector_rows) {
      std::uint8_t* cells = &bytes_[offset_of(first + from)];
      const typename K::Code* codes[vector_rows];
      for (std::size_t row = 0; row < vector_rows; ++row) {
        // An 8-byte cell has two lanes. The second is no row, so its bias must pass no threshold.
        const std::int32_t bias[] = {encoder.rounding(from + row).bias, INT32_MAX};
        std::memcpy(cells + row * K::cell, bias, K::cell);
        codes[row] = encoder.codes(from + row);
      }
      for (std::size_t step = 0, steps = steps_; step < steps; step += vector_rows) {
        simd::Vector<Cell> block[vector_rows];
        simd::unrolled<vector_rows>([&](std::size_t row) {
          block[row] = simd::load<simd::Vector<Cell>>(codes[row] + step * per_cell);
        });
        simd::transpose(block);
        simd::unrolled<vector_rows>([&](std::size_t i) {
          if (step + i < steps) simd::store(cells + (step + i + 1) * line, block[i]);
        });
      }
    }
  }

  /// Records, for each query, the panels where some row's total is at most its threshold.
  void compare(Range panels, std::span<Query> queries) const {
    for (; queries.size() >= group; queries = queries.subspan(group))
      compare_group<group>(panels, queries.data());
    for (; queries.size() >= 2; queries = queries.subspan(2))
      compare_group<2>(panels, queries.data());
    if (!queries.empty()) compare_group<1>(panels, queries.data());
  }

  /// It always writes a record, and advances the count only if a row passes, since early in a scan
  /// a branch on that could not be predicted. If it is `Symmetric`, it records values in place of
  /// totals, and a row also passes if its value is at most its own entry of `row_limits`.
  template <std::size_t Queries, bool Symmetric = false>
  [[gnu::flatten, gnu::noinline]] void compare_group(
      Range panels, Query* queries, const std::int32_t* row_limits = nullptr) const {
    const std::uint8_t* codes[Queries];
    simd::unrolled<Queries>([&](std::size_t q) {
      codes[q] = reinterpret_cast<const std::uint8_t*>(queries[q].codes);
      queries[q].count = 0;
    });
    const std::size_t length = steps_ * K::cell;
    const std::uint8_t* at = &bytes_[panels.begin * panel_bytes()];
    for (std::size_t panel = panels.begin; panel < panels.end; ++panel) {
      simd::Ints sums[Queries * vectors];
      simd::unrolled<Queries * vectors>([&](std::size_t i) {
        sums[i] = simd::load<simd::Ints>(at + i % vectors * simd::vector_bytes);
      });
      at += line;
      std::size_t offset = 0;
      do {
        simd::Ints cells[vectors];
        simd::unrolled<vectors>(
            [&](std::size_t v) { cells[v] = simd::load<simd::Ints>(at + v * simd::vector_bytes); });
        simd::unrolled<Queries>([&](std::size_t q) {
          const auto query = std::bit_cast<simd::Ints>(
              simd::splat<simd::Vector<Cell>>(simd::load<Cell>(codes[q] + offset)));
          simd::unrolled<vectors>([&](std::size_t v) {
            sums[q * vectors + v] =
                simd::scheduling_barrier(K::step(sums[q * vectors + v], cells[v], query));
          });
        });
        at += line;
        offset += K::cell;
      } while (offset < length);
      simd::unrolled<Queries>([&](std::size_t q) {
        Query& query = queries[q];
        const std::size_t count = query.count;
        Record& record = query.records[count];
        const auto threshold = simd::splat<simd::Ints>(query.threshold);
        simd::Ints lowest;
        simd::unrolled<vectors>([&](std::size_t v) {
          simd::Ints total = K::total(sums[q * vectors + v], query.bias);
          if (Symmetric)
            total = simd::wrapping_add(total, simd::splat<simd::Ints>(K::remainder(query.bias)));
          record.totals[v] = total;
          if constexpr (Symmetric) {
            const auto own = simd::load<simd::Ints>(row_limits + panel * rows + v * vector_rows);
            total = simd::wrapping_subtract(total, simd::max(own, threshold));
          }
          lowest = v == 0 ? total : simd::min(lowest, total);
        });
        query.panels[count] = static_cast<std::uint32_t>(panel);
        query.count = count + (simd::at_most(lowest, Symmetric ? simd::Ints{} : threshold) != 0);
      });
    }
  }

  /// Calls use(row in the panel, total) for each of a record's totals that is at most the threshold
  /// or, if they are given, its row's limit.
  template <class Use>
  static void for_passing(const Record& record, std::int32_t threshold, const Use& use,
                          const std::int32_t* row_limits = nullptr) {
    constexpr std::size_t lanes = simd::vector_bytes / 4;
    std::uint64_t passing = 0;
    simd::unrolled<vectors>([&](std::size_t v) {
      auto limits = simd::splat<simd::Ints>(threshold);
      if (row_limits != nullptr)
        limits = simd::max(limits, simd::load<simd::Ints>(row_limits + v * lanes));
      passing |= std::uint64_t{simd::at_most(record.totals[v], limits)} << (v * lanes);
    });
    for (; passing != 0; passing &= passing - 1) {
      const auto lane = static_cast<std::size_t>(std::countr_zero(passing));
      use(lane * 4 / K::cell,
          simd::load<std::int32_t>(reinterpret_cast<const char*>(&record) + 4 * lane));
    }
  }

 private:
  using Cell = std::conditional_t<K::cell == 4, std::int32_t, std::int64_t>;

  static constexpr std::size_t per_cell = K::cell / sizeof(typename K::Code);

  std::size_t panel_bytes() const { return (steps_ + 1) * line; }
  std::size_t offset_of(std::size_t row) const {
    return row / rows * panel_bytes() + row % rows * K::cell;
  }

  std::size_t steps_;
  Buffer<std::uint8_t> bytes_;
};

/// Reads, quantizes and packs rows, for one thread.
template <class K>
class Packer {
 public:
  Packer(const Dataset& dataset, const ScalarQuantizer<K>& quantizer)
      : data_(dataset.data),
        reader_(dataset.space),
        batch_(quantizer.projection() ? max_batch : Panels<K>::rows),
        encoder_(quantizer, batch_) {}

  /// Whole panels, and enough rows for the projection's matrix product to be fast.
  static constexpr std::size_t max_batch = 192;

  /// Puts rows in panels that begin with row `origin`. Returns their largest rounding error.
  double pack(Range rows, std::size_t origin, Panels<K>& panels) {
    double error = 0;
    for (std::size_t first = rows.begin; first < rows.end; first += batch_) {
      const std::size_t count = std::min(batch_, rows.end - first);
      reader_.for_points(data_, {first, first + count}, [&](std::size_t row, const auto* point) {
        encoder_.set_point(row - first, point);
      });
      encoder_.encode(count, Role::data);
      for (std::size_t i = 0; i < count; ++i) error = std::max(error, encoder_.rounding(i).error);
      panels.put(first - origin, count, encoder_);
    }
    return error;
  }

 private:
  const Rows& data_;
  RowReader reader_;
  std::size_t batch_;
  typename ScalarQuantizer<K>::Encoder encoder_;
};

}  // namespace nearmost::detail
