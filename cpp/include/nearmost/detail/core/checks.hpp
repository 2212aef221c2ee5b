// Refusals of bad input, each naming its cause.
#pragma once

#include <charconv>
#include <string_view>

#include "nearmost/detail/core/rows.hpp"
#include "nearmost/detail/simd/vectors.hpp"

namespace nearmost::detail {

[[gnu::cold, gnu::noinline]] inline void append_text(std::string& text, std::string_view words) {
  text += words;
}

template <class Number>
  requires std::is_arithmetic_v<Number>
[[gnu::cold, gnu::noinline]] void append_text(std::string& text, Number number) {
  char digits[48];
  append_text(text, {digits, std::to_chars(digits, std::end(digits), number).ptr});
}

/// Throws std::invalid_argument with the strings and numbers joined.
template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void throw_invalid(const Parts&... parts) {
  std::string message;
  (append_text(message, parts), ...);
  throw std::invalid_argument(message);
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
    const auto nan_bits = [values](std::size_t at) {
      const auto some = simd::load<simd::Vector<T>>(values + at);
      return std::bit_cast<Bits>(some - some);  // NOLINT(misc-redundant-expression)
    };
    if (count < lanes)
      return std::all_of(values, values + count, [](T x) { return std::isfinite(x); });
    Bits found = nan_bits(count - lanes);
    for (std::size_t at = 0; at + lanes < count; at += lanes) found |= nan_bits(at);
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

/// Calls check(row) on a range of a table's rows. Threads and samples do not meet the rows in
/// order, so if a row is refused, this checks all those before it, and the error names the first
/// bad row.
template <class Check>
void check_in_order(Range rows, const Check& check) {
  try {
    for (std::size_t row = rows.begin; row < rows.end; ++row) check(row);
  } catch (const std::invalid_argument&) {
    for (std::size_t row = 0; row < rows.begin; ++row) check(row);
    throw;
  }
}

/// Runs work() on some of a table's rows. If it refuses one, the message gets that row's number in
/// the whole table, which is original(row).
template <class Original, class Work>
auto with_rows_renumbered(const Original& original, const Work& work) {
  try {
    return work();
  } catch (const std::invalid_argument& refusal) {
    const std::string_view text = refusal.what();
    const std::size_t word = text.find(" row ");
    if (word == std::string_view::npos) throw;
    std::size_t row = 0;
    const auto [end, error] = std::from_chars(&text[word] + 5, text.data() + text.size(), row);
    if (error != std::errc{}) throw;
    throw_invalid(text.substr(0, word + 5), original(row), end);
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
    std::int64_t previous = -1;
    for (const std::int64_t column : std::span(table.indices + first, table.indices + last)) {
      if (column <= previous || static_cast<std::size_t>(column) >= table.columns) {
        throw_invalid("row ", row, " of the sparse ", name_of(role), " has column ", column,
                      ", which is repeated, out of order or not below ", table.columns);
      }
      previous = column;
    }
  }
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
