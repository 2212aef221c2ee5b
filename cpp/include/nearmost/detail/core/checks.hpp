// Refusals of bad input, each naming its cause.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

#include "nearmost/detail/core/rows.hpp"
#include "nearmost/detail/simd/vectors.hpp"

namespace nearmost::detail {

/// Some words or a number, in a message.
class MessagePart {
 public:
  MessagePart(const char* words) : words_(words) {}
  MessagePart(std::string_view words) : words_(words) {}
  MessagePart(const std::string& words) : words_(words) {}

  template <class Number>
    requires std::is_arithmetic_v<Number>
  [[gnu::cold, gnu::noinline]] MessagePart(Number number) {
    char* first = digits_.data();
    length_ =
        static_cast<std::size_t>(std::to_chars(first, first + digits_.size(), number).ptr - first);
  }

  std::string_view text() const {
    return length_ == 0 ? words_ : std::string_view(digits_.data(), length_);
  }

 private:
  std::string_view words_;
  std::array<char, 32> digits_{};
  std::size_t length_ = 0;
};

[[noreturn, gnu::cold, gnu::noinline]] inline void throw_joined(
    std::initializer_list<MessagePart> phrases) {
  std::string message;
  for (const MessagePart& phrase : phrases) message += phrase.text();
  throw std::invalid_argument(message);
}

/// Throws std::invalid_argument with the parts joined.
template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void throw_invalid(const Parts&... parts) {
  throw_joined({MessagePart(parts)...});
}

/// Whose rows these are, for messages and for metrics that treat the two sides differently.
enum class Role : std::uint8_t { data, queries };

inline const char* name_of(Role role) { return role == Role::data ? "data" : "queries"; }

[[noreturn]] inline void throw_not_finite(double value, Role role, std::size_t row,
                                          std::size_t column) {
  throw_invalid("found ", std::isnan(value) ? "NaN" : "infinity", " in the ", name_of(role),
                " at row ", row, ", column ", column, "; it must be finite");
}

template <class T>
bool all_finite(const T* values, std::size_t count) {
  if constexpr (!std::is_floating_point_v<T>) {
    return true;
  } else {
    // x - x is +0 if x is finite, and NaN otherwise.
    using Bits = simd::Vector<std::uint64_t>;
    constexpr std::size_t lanes = simd::lanes<T>;
    const auto flaws = [values](std::size_t at) {
      const auto some = simd::load<simd::Vector<T>>(values + at);
      return std::bit_cast<Bits>(some - some);  // NOLINT(misc-redundant-expression)
    };
    if (count < lanes)
      return std::all_of(values, values + count, [](T x) { return std::isfinite(x); });
    Bits found = flaws(count - lanes);
    for (std::size_t at = 0; at + lanes < count; at += lanes) found |= flaws(at);
    return simd::fold(found, [](auto a, auto b) { return a | b; }) == 0;
  }
}

/// Refuses an infinity, and NaN unless it is allowed, in the row with this number.
inline void check_finite(const double* row, std::size_t columns, Role role, std::size_t number,
                         bool allows_nan = false) {
  if (all_finite(row, columns)) return;
  for (std::size_t c = 0; c < columns; ++c) {
    if (std::isinf(row[c]) || (std::isnan(row[c]) && !allows_nan)) {
      throw_not_finite(row[c], role, number, c);
    }
  }
}

[[gnu::cold]] inline void throw_bad_column(const Rows& table, Role role) {
  for (std::size_t row = 0; row < table.rows; ++row) {
    std::int64_t previous = -1;
    for (auto at = table.offsets[row]; at < table.offsets[row + 1];
         previous = table.indices[at++]) {
      const std::int64_t column = table.indices[at];
      if (column <= previous || static_cast<std::size_t>(column) >= table.columns) {
        throw_invalid("row ", row, " of the sparse ", name_of(role), " has column ", column,
                      ", which is repeated, out of order or not below ", table.columns);
      }
    }
  }
}

/// Refuses sparse rows whose offsets or columns would lead outside their arrays.
inline void check_structure(const Rows& table, Role role) {
  if (!table.is_sparse()) return;
  for (std::size_t row = 0; row < table.rows; ++row) {
    const std::int64_t first = table.offsets[row];
    const std::int64_t last = table.offsets[row + 1];
    if (first < 0 || last < first || last > table.offsets[table.rows]) {
      throw_invalid("the offsets of the sparse ", name_of(role), " do not ascend at row ", row);
    }
  }
  // In one pass without a branch: the columns may descend only where a row begins.
  const std::int64_t* columns = table.indices + table.offsets[0];
  const std::int64_t* end = table.indices + table.offsets[table.rows];
  if (columns == end) return;
  std::size_t flaws = static_cast<std::size_t>(columns[0]) >= table.columns ? 1 : 0;
  for (const std::int64_t* at = columns + 1; at < end; ++at) {
    flaws +=
        (at[0] <= at[-1] ? 1U : 0U) + (static_cast<std::size_t>(*at) >= table.columns ? 1U : 0U);
  }
  for (std::size_t row = 1; row < table.rows; ++row) {
    const std::int64_t* at = table.indices + table.offsets[row];
    if (at > columns && table.offsets[row] < table.offsets[row + 1])
      flaws -= at[0] <= at[-1] ? 1U : 0U;
  }
  if (flaws > 0) throw_bad_column(table, role);
}

inline void check_queries(const Rows& queries, std::size_t columns) {
  if (queries.columns != columns) {
    throw_invalid("the queries have ", queries.columns, " columns, but the data has ", columns);
  }
  check_structure(queries, Role::queries);
}

inline void check_shape(const Rows& data) {
  if (data.rows == 0 || data.columns == 0) {
    throw_invalid("the data is empty: it has ", data.rows, " rows and ", data.columns, " columns");
  }
  if (data.rows > max_rows) {
    throw_invalid("the data has ", data.rows, " rows, but an index holds at most ", max_rows);
  }
  check_structure(data, Role::data);
}

}  // namespace nearmost::detail
