// Rows as packed bits, laid out so that one query meets many of them at once.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "nearmost/detail/core/buffer.hpp"
#include "nearmost/detail/scan/binary/overlaps.hpp"
#include "nearmost/detail/scan/dataset.hpp"
#include "nearmost/detail/simd/bits.hpp"

namespace nearmost::detail {

class BitPacker {
 public:
  explicit BitPacker(std::size_t columns) : columns_(columns) {}

  /// Writes a bit for each value, set unless it is zero. A row's words lie `stride` apart, and the
  /// next row's beside them. Returns whether every value is 0 or 1.
  template <class T>
  bool pack(const T* rows, std::size_t count, std::uint32_t* words, std::size_t stride) {
    const std::size_t columns = columns_;
    std::uint8_t* __restrict truths = reserve_values(truths_, count * columns + 32);
    std::uint8_t others = 0;
    for (std::size_t i = 0; i < count * columns; ++i) {
      truths[i] = rows[i] != 0 ? 1 : 0;
      others |= static_cast<std::uint8_t>(rows[i] != 1 ? truths[i] : 0);
    }
    for (std::size_t c = 0; c < columns; c += 32, words += stride) {
      const std::uint32_t own = UINT32_MAX >> (32 - std::min<std::size_t>(columns - c, 32));
      for (std::size_t i = 0; i < count; ++i) {
        words[i] = simd::nonzero_bytes(truths + i * columns + c) & own;
      }
    }
    return others == 0;
  }

 private:
  std::size_t columns_;
  std::vector<std::uint8_t> truths_;
};

/// A panel holds the first word of each of its rows, then the second, and so on.
class BitRows {
 public:
  static constexpr std::size_t lanes = simd::vector_bytes / 4;
  static constexpr std::size_t vectors = std::tuple_size_v<Shared>;
  static constexpr std::size_t panel_rows = Overlaps::panel_rows;

  /// Reads and checks every row, unless it finds that they are not valid().
  BitRows(const Dataset& dataset, Job& job)
      : words_(divide_up(dataset.data.columns, 32)),
        ones_(round_up(dataset.data.rows, panel_rows)),
        bits_(ones_.size() * words_) {
    std::atomic<bool> valid = true;
    const std::vector<std::uint32_t> full(words_, UINT32_MAX);
    job.for_ranges(ones_.size() / panel_rows, panel_rows * dataset.read_cost(), [&](Range panels) {
      BitPacker packer(dataset.data.columns);
      RowReader reader(dataset.space);
      for (std::size_t panel = panels.begin; panel < panels.end && valid; ++panel) {
        const std::size_t first = panel * panel_rows;
        const bool binary = fill(dataset.data, first, packer, reader);
        if (!binary && !dataset.space.traits().reads_truth) valid = false;
        simd::store(&ones_[first], shared_with(full.data(), first));
      }
    });
    valid_ = valid;
  }

  /// Whether the bits say all that the metric reads.
  bool valid() const { return valid_; }
  std::size_t words() const { return words_; }
  std::size_t bytes() const { return ones_.bytes() + bits_.bytes(); }
  /// The set bits of each row.
  const std::int32_t* ones() const { return ones_.data(); }

  /// How many set bits each row of the panel at `first` shares with the query.
  [[gnu::always_inline]] Shared shared_with(const std::uint32_t* query, std::size_t first) const {
    const std::uint32_t* bits = &bits_[first * words_];
    Shared counts{};
    for (std::size_t word = 0; word < words_;) {
      std::array<simd::Words, vectors> tallies{};
      for (const std::size_t end = std::min(words_, word + simd::most_tallies); word < end;
           ++word) {
        simd::unrolled<vectors>([&](std::size_t v) {
          const auto rows = simd::load<simd::Words>(bits + word * panel_rows + v * lanes);
          tallies[v] += simd::bit_tally(rows & query[word]);
        });
      }
      simd::unrolled<vectors>([&](std::size_t v) { counts[v] += simd::total_bits(tallies[v]); });
    }
    return counts;
  }

 private:
  /// Returns whether the panel's values are all 0 or 1.
  bool fill(const Rows& data, std::size_t first, BitPacker& packer, RowReader& reader) {
    std::uint32_t* bits = &bits_[first * words_];
    const std::size_t count = std::min(panel_rows, data.rows - first);
    if (count < panel_rows) std::fill_n(bits, panel_rows * words_, 0);
    bool binary = true;
    const std::size_t run = 1 + 4096 / data.columns;
    for (std::size_t i = 0; i < count; i += run) {
      const Range some{first + i, first + std::min(i + run, count)};
      const auto pack = [&](const auto* rows) {
        binary &= packer.pack(rows, some.size(), bits + i, panel_rows);
      };
      if (data.element == Element::uint8 && data.is_contiguous()) {
        pack(static_cast<const std::uint8_t*>(data.values) + some.begin * data.columns);
      } else {
        pack(reader.rows(data, some));
      }
    }
    return binary;
  }

  std::size_t words_;
  Buffer<std::int32_t> ones_;
  Buffer<std::uint32_t> bits_;
  bool valid_ = true;
};

}  // namespace nearmost::detail
