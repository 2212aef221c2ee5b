// Rows of zeros and ones as bits, laid out so that one query meets many rows at once.
#pragma once

#include "nearmost/detail/scan/binary/overlaps.hpp"
#include "nearmost/detail/scan/dataset.hpp"
#include "nearmost/detail/simd/bits.hpp"

namespace nearmost::detail {

/// Writes a bit for each value, set unless it is zero. A row's words lie `stride` apart, and the
/// next row's beside them. Returns whether every value is 0 or 1.
template <class T>
bool pack_bits(const T* rows, std::size_t count, std::size_t columns, std::uint32_t* words,
               std::size_t stride, std::vector<std::uint8_t>& scratch) {
  std::uint8_t* __restrict flags = reserve_values(scratch, count * columns + 32);
  std::uint8_t others = 0;
  for (std::size_t i = 0; i < count * columns; ++i) {
    flags[i] = rows[i] != 0 ? 1 : 0;
    others |= static_cast<std::uint8_t>(rows[i] != 1 ? flags[i] : 0);
  }
  for (std::size_t c = 0; c < columns; c += 32, words += stride) {
    const std::uint32_t used = UINT32_MAX >> (32 - std::min<std::size_t>(columns - c, 32));
    for (std::size_t i = 0; i < count; ++i)
      words[i] = simd::nonzero_bytes(flags + i * columns + c) & used;
  }
  return others == 0;
}

/// Turns a word of pack_bits() into the order of packed rows, whose bytes begin at the top bit.
inline std::uint32_t reversed_in_bytes(std::uint32_t bits) {
  bits = (bits & 0xF0F0F0F0U) >> 4U | (bits & 0x0F0F0F0FU) << 4U;
  bits = (bits & 0xCCCCCCCCU) >> 2U | (bits & 0x33333333U) << 2U;
  return (bits & 0xAAAAAAAAU) >> 1U | (bits & 0x55555555U) << 1U;
}

/// A panel holds the first word of each of its rows, then the second, and so on. Copies share them.
class BitPanels {
 public:
  static constexpr std::size_t rows = OverlapWorker::panel_rows;

  BitPanels(std::size_t row_count, std::size_t columns)
      : words_(divide_up(columns, 32)),
        ones_(round_up(row_count, rows)),
        bits_(ones_.size() * words_) {}

  std::size_t words() const { return words_; }
  std::size_t bytes() const { return ones_.bytes() + bits_.bytes(); }
  /// How many bits are set in each row.
  const std::int32_t* ones() const { return ones_.data(); }

  /// Fills the panel that begins at `position` with the data's rows from `first` on, and checks
  /// them. Returns whether every value is 0 or 1.
  bool fill(std::size_t position, const Rows& data, std::size_t first, RowReader& reader,
            std::vector<std::uint8_t>& scratch) {
    std::uint32_t* bits = &bits_[position * words_];
    const Range range{first, std::min(first + rows, data.rows)};
    if (range.size() < rows) std::fill_n(bits, rows * words_, 0);
    bool is_binary = true;
    if (data.is_packed()) {
      copy_packed(data, range, bits);
    } else {
      const bool is_in_place = data.element == Element::uint8 && data.is_contiguous();
      for (std::size_t row = first, run = 1 + 4096 / data.columns; row < range.end; row += run) {
        const Range some{row, std::min(row + run, range.end)};
        const auto pack = [&](const auto* values) {
          return pack_bits(values, some.size(), data.columns, bits + (row - first), rows, scratch);
        };
        is_binary &= is_in_place
                         ? pack(static_cast<const std::uint8_t*>(data.values) + row * data.columns)
                         : pack(reader.rows(data, some));
      }
    }
    simd::store(&ones_[position], count(position, [](std::size_t /*word*/) { return UINT32_MAX; }));
    return is_binary;
  }

  /// How many set bits each row of the panel at `position` shares with the words query(word).
  template <class Query>
  [[gnu::always_inline]] SharedCounts count(std::size_t position, const Query& query) const {
    constexpr std::size_t vectors = rows / lanes;
    const std::uint32_t* bits = &bits_[position * words_];
    // Nothing is cleared first, which GCC would do with a slow string instruction.
    const auto count_from = [&](std::size_t first) __attribute__((always_inline)) {
      const auto ones = [&](std::size_t word, std::size_t v) {
        return simd::partial_popcount(simd::load<simd::Words>(bits + word * rows + v * lanes) &
                                      query(word));
      };
      simd::Words partial[vectors];
      simd::unrolled<vectors>([&](std::size_t v) { partial[v] = ones(first, v); });
      const std::size_t end = std::min(words_, first + simd::max_partial_popcounts);
      for (std::size_t word = first + 1; word < end; ++word)
        simd::unrolled<vectors>([&](std::size_t v) { partial[v] += ones(word, v); });
      return SharedCounts{simd::total_popcount(partial[0]), simd::total_popcount(partial[1]),
                          simd::total_popcount(partial[2]), simd::total_popcount(partial[3])};
    };
    SharedCounts counts = count_from(0);
    for (std::size_t word = simd::max_partial_popcounts; word < words_;
         word += simd::max_partial_popcounts) {
      const SharedCounts more = count_from(word);
      simd::unrolled<vectors>([&](std::size_t v) { counts[v] += more[v]; });
    }
    return counts;
  }

 private:
  static constexpr std::size_t lanes = simd::lanes<std::uint32_t>;

  /// Transposes whole squares of words where it can, and moves the rest one by one.
  void copy_packed(const Rows& data, Range range, std::uint32_t* bits) const {
    const auto byte_at = [&](std::size_t row, std::size_t byte) {
      return static_cast<const std::uint8_t*>(data.values) +
             static_cast<std::ptrdiff_t>(range.begin + row) * data.row_stride +
             static_cast<std::ptrdiff_t>(byte) * data.column_stride;
    };
    const std::size_t whole = data.column_stride == 1 ? data.columns / 32 : 0;
    std::size_t word = 0;
    for (; range.size() == rows && word + lanes <= whole; word += lanes) {
      for (std::size_t first = 0; first < rows; first += lanes) {
        simd::Words square[lanes];
        simd::unrolled<lanes>([&](std::size_t i) {
          square[i] = simd::load<simd::Words>(byte_at(first + i, 4 * word));
        });
        simd::transpose(square);
        simd::unrolled<lanes>(
            [&](std::size_t i) { simd::store(bits + (word + i) * rows + first, square[i]); });
      }
    }
    for (; word < whole; ++word) {
      for (std::size_t row = 0; row < range.size(); ++row)
        bits[word * rows + row] = simd::load<std::uint32_t>(byte_at(row, 4 * word));
    }
    for (; word < words_; ++word) {
      const std::size_t used = std::min<std::size_t>(data.columns - 32 * word, 32);
      for (std::size_t row = 0; row < range.size(); ++row) {
        std::uint32_t value = 0;
        for (std::size_t byte = 0; 8 * byte < used; ++byte)
          value |= std::uint32_t{*byte_at(row, 4 * word + byte)} << (8 * byte);
        bits[word * rows + row] = value & reversed_in_bytes(UINT32_MAX >> (32 - used));
      }
    }
  }

  std::size_t words_;
  Buffer<std::int32_t> ones_;
  Buffer<std::uint32_t> bits_;
};

}  // namespace nearmost::detail
