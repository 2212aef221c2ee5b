// Samples and copies of a table's rows.
#pragma once

#include <tuple>

#include "nearmost/detail/core/buffer.hpp"
#include "nearmost/detail/core/parallel.hpp"
#include "nearmost/detail/core/rows.hpp"

namespace nearmost::detail {

template <Storable T>
Rows owned_rows(const Buffer<T>& values, std::size_t rows, std::size_t columns) {
  Rows result = Rows::dense(values.data(), rows, columns);
  result.owner = values.owner();
  return result;
}

inline Rows owned_rows(const Buffer<double>& values, const Buffer<std::int64_t>& offsets,
                       const Buffer<std::int64_t>& indices, std::size_t columns) {
  Rows result =
      Rows::sparse(values.data(), offsets.data(), indices.data(), offsets.size() - 1, columns);
  result.owner = std::make_shared<std::tuple<Buffer<double>, Buffer<std::int64_t>,  //
                                             Buffer<std::int64_t>>>(values, offsets, indices);
  return result;
}

/// The chosen rows' ids or groups, given those of all the rows. Empty if `labels` is.
inline Buffer<std::int64_t> copy_labels(std::span<const std::int64_t> labels,
                                        std::span<const Id> chosen) {
  Buffer<std::int64_t> copy(labels.empty() ? 0 : chosen.size());
  for (std::size_t i = 0; i < copy.size(); ++i) copy[i] = labels[chosen[i]];
  return copy;
}

/// Some of a table's rows, or nullopt for all of them.
using RowSubset = std::optional<std::span<const Id>>;

/// Up to `wanted` ascending rows: a stratified sample, with one row from each of as many equal
/// ranges. Its place there follows the golden ratio, so that periodic data cannot bias the sample.
inline std::vector<Id> sample_rows(std::size_t rows, std::size_t wanted) {
  std::vector<Id> chosen(std::min(rows, wanted));
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    const Range stratum = Range{0, rows}.part(i, chosen.size());
    const std::uint64_t fraction = (i + 1) * 0x9E3779B97F4A7C15U >> 32U;
    chosen[i] = static_cast<Id>(stratum.begin + (fraction * stratum.size() >> 32U));
  }
  return chosen;
}

inline Rows copy_sparse(const Rows& from, Job& job, const RowSubset& chosen) {
  const std::size_t count = chosen ? chosen->size() : from.rows;
  const auto row = [&](std::size_t i) { return chosen ? (*chosen)[i] : i; };
  Buffer<std::int64_t> offsets(count + 1);
  offsets[0] = 0;
  for (std::size_t i = 0; i < count; ++i) {
    offsets[i + 1] = offsets[i] + from.offsets[row(i) + 1] - from.offsets[row(i)];
  }
  Buffer<double> values(static_cast<std::size_t>(offsets[count]));
  Buffer<std::int64_t> indices(values.size());
  Pacer pacer(job);
  for (std::size_t i = 0; i < count; ++i) {
    const std::int64_t first = from.offsets[row(i)];
    const std::int64_t length = offsets[i + 1] - offsets[i];
    std::copy_n(static_cast<const double*>(from.values) + first, length,
                values.data() + offsets[i]);
    std::copy_n(from.indices + first, length, indices.data() + offsets[i]);
    pacer.add(static_cast<std::size_t>(length));
  }
  return owned_rows(values, offsets, indices, from.columns);
}

/// A contiguous copy, in the same element type.
inline Rows copy_rows(const Rows& from, Job& job, const RowSubset& chosen = {}) {
  if (from.is_sparse()) return copy_sparse(from, job, chosen);
  if (from.is_packed()) return copy_rows(from.bytes_of_bits(), job, chosen).as_bits(from.columns);
  const std::size_t count = chosen ? chosen->size() : from.rows;
  const std::size_t columns = from.columns;
  require_memory(static_cast<double>(count * columns * from.element_bytes()), "a copy of the data",
                 "set copy to false to borrow it");
  return from.typed([&]<class T>(const T*) {
    Buffer<T> values(count * columns);
    job.for_ranges(count, cost::copy_row(columns), [&](Range part) {
      if (!chosen)
        return from.read(part.begin, part.size(), &values[part.begin * columns], columns);
      for (std::size_t i = part.begin; i < part.end; ++i) {
        from.read((*chosen)[i], 1, &values[i * columns], columns);
      }
    });
    return owned_rows(values, count, columns);
  });
}

/// The rows of some dense tables in turn, in an element type that holds them all.
inline Rows concatenated(std::span<const Rows> tables, Job& job) {
  Rows all = tables[0];
  for (const Rows& table : tables.subspan(1)) {
    all.rows += table.rows;
    if (table.element == all.element) continue;
    const bool is_wide = table.element == Element::float64 || all.element == Element::float64;
    all.element = is_wide ? Element::float64 : Element::float32;
  }
  if (all.is_packed()) {
    std::vector<Rows> bytes;
    for (const Rows& table : tables) bytes.push_back(table.bytes_of_bits());
    return concatenated(bytes, job).as_bits(all.columns);
  }
  return all.typed([&]<class T>(const T*) {
    Buffer<T> values(all.rows * all.columns);
    for (T* out = values.data(); const Rows& table : tables) {
      job.for_ranges(table.rows, cost::copy_row(all.columns), [&](Range part) {
        table.read(part.begin, part.size(), out + part.begin * all.columns, all.columns);
      });
      out += table.rows * all.columns;
    }
    return owned_rows(values, all.rows, all.columns);
  });
}

}  // namespace nearmost::detail
