// Encoded rows, laid out for a kernel, and the register loop that compares queries with them.
#pragma once

#include "nearmost/detail/core/basics.hpp"
#include "nearmost/detail/core/buffer.hpp"
#include "nearmost/detail/scan/quantized/scalar_quantizer.hpp"

namespace nearmost::detail {

/// A panel is a line of its rows' biases, then a line of cells for each step. A line is a few
/// vectors wide.
template <class K>
class Panels {
 public:
  static constexpr std::size_t vectors = simd::registers / 8;
  static constexpr std::size_t line = vectors * simd::vector_bytes;
  static constexpr std::size_t rows = line / K::cell;
  static constexpr std::size_t abreast = simd::vector_bytes / K::cell;  ///< the rows in one vector
  /// As many queries as leave registers for a line, a query and a product.
  static constexpr std::size_t group = simd::vector_bytes == 64   ? 6
                                       : simd::vector_bytes == 32 ? 5
                                                                  : 4;

  /// The totals of a panel in which some row passed a query's threshold.
  struct Record {
    simd::Ints totals[vectors];
  };

  /// One query's part in a run of compare().
  struct Lane {
    const typename K::Code* codes;
    std::int32_t bias;
    std::int32_t threshold;
    Record* records;        ///< room for one a panel
    std::uint32_t* panels;  ///< the number of each record's panel
    std::size_t count;      ///< set by compare()
  };

  Panels(std::size_t row_count, std::size_t columns)
      : steps_(steps_for(columns)), bytes_(divide_up(row_count, rows) * panel_bytes()) {}

  static std::size_t steps_for(std::size_t columns) {
    return divide_up(columns * sizeof(typename K::Code), K::cell);
  }

  std::size_t bytes() const { return bytes_.size(); }

  /// Stores the `abreast` rows from `first` on, whose codes lie `stride` apart and may be read to a
  /// whole vector.
  [[gnu::flatten]] void put(std::size_t first, const typename K::Code* codes, std::size_t stride,
                            const Rounding* roundings) {
    constexpr std::size_t per_cell = K::cell / sizeof(typename K::Code);
    std::uint8_t* cells = &bytes_[first / rows * panel_bytes() + first % rows * K::cell];
    for (std::size_t row = 0; row < abreast; ++row) {
      // The second half of a wide cell is no row, and must pass no threshold.
      const std::int32_t bias[] = {roundings[row].bias, INT32_MAX};
      std::memcpy(cells + row * K::cell, bias, K::cell);
    }
    for (std::size_t step = 0, steps = steps_; step < steps; step += abreast) {
      simd::Vector<Cell> square[abreast];
      simd::unrolled<abreast>([&](std::size_t row) {
        square[row] = simd::load<simd::Vector<Cell>>(codes + row * stride + step * per_cell);
      });
      simd::transpose(square);
      simd::unrolled<abreast>([&](std::size_t i) {
        if (step + i < steps) simd::store(cells + (step + i + 1) * line, square[i]);
      });
    }
  }

  /// Gives a value to the cells of a last panel that has fewer rows than it could.
  void clear_panel_of(std::size_t row) {
    std::fill_n(&bytes_[row / rows * panel_bytes()], panel_bytes(), 0);
  }

  /// Records, for each of `Queries` lanes, the panels where a total is at most its threshold. Early
  /// in a scan most panels have one, so there is no branch on that.
  template <std::size_t Queries>
  [[gnu::flatten, gnu::noinline]] void compare(Range panels, Lane* lanes) const {
    const std::uint8_t* codes[Queries];
    simd::unrolled<Queries>([&](std::size_t q) {
      codes[q] = reinterpret_cast<const std::uint8_t*>(lanes[q].codes);
      lanes[q].count = 0;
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
            sums[q * vectors + v] = simd::in_turn(K::step(sums[q * vectors + v], cells[v], query));
          });
        });
        at += line;
        offset += K::cell;
      } while (offset < length);
      simd::unrolled<Queries>([&](std::size_t q) {
        Lane& lane = lanes[q];
        const std::size_t count = lane.count;
        Record& record = lane.records[count];
        auto least = simd::splat<simd::Ints>(INT32_MAX);
        simd::unrolled<vectors>([&](std::size_t v) {
          record.totals[v] = K::total(sums[q * vectors + v], lane.bias);
          least = simd::min(least, record.totals[v]);
        });
        lane.panels[count] = static_cast<std::uint32_t>(panel);
        lane.count = count + (simd::at_most(least, simd::splat<simd::Ints>(lane.threshold)) != 0);
      });
    }
  }

  /// Calls use(row in the panel, total) for each of a record's totals that passes.
  template <class Use>
  static void for_passing(const Record& record, std::int32_t threshold, const Use& use) {
    constexpr std::size_t lanes = simd::vector_bytes / 4;
    std::uint64_t passing = 0;
    simd::unrolled<vectors>([&](std::size_t v) {
      passing |= std::uint64_t{simd::at_most(record.totals[v], simd::splat<simd::Ints>(threshold))}
                 << (v * lanes);
    });
    for (; passing != 0; passing &= passing - 1) {
      const auto lane = static_cast<std::size_t>(std::countr_zero(passing));
      use(lane * 4 / K::cell,
          simd::load<std::int32_t>(reinterpret_cast<const char*>(&record) + 4 * lane));
    }
  }

 private:
  using Cell = std::conditional_t<K::cell == 4, std::int32_t, std::int64_t>;

  std::size_t panel_bytes() const { return (steps_ + 1) * line; }

  std::size_t steps_;
  Buffer<std::uint8_t> bytes_;
};

}  // namespace nearmost::detail
