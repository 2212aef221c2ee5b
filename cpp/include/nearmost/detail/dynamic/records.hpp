// Rows on their way into a segment of a dynamic index, and the type that they are stored in.
#pragma once

#include <Eigen/Core>

#include "nearmost/detail/core/copy.hpp"

namespace nearmost::detail {

struct Records {
  Rows rows;
  Buffer<std::int64_t> ids;
  Buffer<std::int64_t> groups;  ///< empty if the index has none
};

/// The element types that an index's rows have come in. Rows are stored in the narrowest of those
/// that holds them exactly, so that values do not widen the others merely by coming in a wide type.
class ElementTypes {
 public:
  void add(Element element) { seen_.fetch_or(bit_of(element), std::memory_order_relaxed); }

  /// The records of several parts in turn.
  Records joined(std::span<const Records> parts, Job& job) const {
    std::vector<Rows> tables;
    for (const Records& part : parts) tables.push_back(narrowed(part.rows, job));
    if (parts.size() == 1) return {tables[0], parts[0].ids, parts[0].groups};
    const auto join = [&](Buffer<std::int64_t> Records::* member) {
      std::size_t size = 0;
      for (const Records& part : parts) size += (part.*member).size();
      Buffer<std::int64_t> all(size);
      for (std::int64_t* out = all.data(); const Records& part : parts)
        out = std::ranges::copy(part.*member, out).out;
      return all;
    };
    return {narrowed(concatenated(tables, job), job), join(&Records::ids), join(&Records::groups)};
  }

 private:
  static unsigned bit_of(Element element) { return 1U << static_cast<unsigned>(element); }

  Rows narrowed(const Rows& rows, Job& job) const {
    using enum Element;
    for (const Element element : {bit, uint8, int8, float16, bfloat16, float32}) {
      if (element == rows.element) break;
      if ((seen_.load(std::memory_order_relaxed) & bit_of(element)) == 0) continue;
      if (const auto narrow = exactly_as(element, rows, job)) return *narrow;
    }
    return rows;
  }

  /// These two return whether the values are unchanged.
  template <class T>
  static bool convert(std::span<const double> row, T* out) {
    using Limits = std::numeric_limits<std::conditional_t<std::is_integral_v<T>, T, float>>;
    return std::ranges::all_of(row, [&](double value) {
      const bool is_nan = std::isnan(value) && !std::is_integral_v<T>;
      if (!is_nan && !(value >= Limits::lowest() && value <= Limits::max())) return false;
      *out = static_cast<T>(static_cast<float>(value));
      return static_cast<double>(static_cast<float>(*out++)) == value || is_nan;
    });
  }

  static bool pack(std::span<const double> row, void* out) {
    auto* bytes = static_cast<std::uint8_t*>(out);
    std::fill_n(bytes, divide_up(row.size(), 8), 0);
    for (std::size_t c = 0; c < row.size(); ++c) {
      if (row[c] != 0 && row[c] != 1) return false;
      bytes[c / 8] |= static_cast<std::uint8_t>(row[c] == 1 ? 0x80U >> c % 8 : 0U);
    }
    return true;
  }

  /// A copy in another element type, unless that would change a value.
  static std::optional<Rows> exactly_as(Element element, const Rows& from, Job& job) {
    const bool packs = element == Element::bit;
    const std::size_t stride = packs ? divide_up(from.columns, 8) : from.columns;
    return Rows{.element = element}.typed([&]<class T>(const T*) -> std::optional<Rows> {
      Buffer<T> values(from.rows * stride);
      std::vector<double> row(from.columns);
      Pacer pacer(job);
      for (std::size_t i = 0; i < from.rows; ++i) {
        pacer.add(from.columns);
        from.read(i, 1, row.data(), from.columns);
        if (!(packs ? pack(row, &values[i * stride]) : convert(row, &values[i * stride])))
          return {};
      }
      const Rows copy = owned_rows(values, from.rows, stride);
      return packs ? copy.as_bits(from.columns) : copy;
    });
  }

  std::atomic<unsigned> seen_{0};
};

}  // namespace nearmost::detail
