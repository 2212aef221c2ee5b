// An index that leaves out the rows with a NaN, and keeps the numbers of the others.
#pragma once

#include "nearmost/detail/query/subset.hpp"

namespace nearmost::detail {

/// The rows without a NaN, ascending.
inline Buffer<Id> complete_rows(const Rows& table, Job& job) {
  Buffer<Id> numbers(table.rows);
  job.for_ranges(table.rows, cost::copy_row(table.stored_values() / table.rows), [&](Range part) {
    std::vector<double> dense(table.is_sparse() ? 0 : table.columns);
    for (std::size_t row = part.begin; row < part.end; ++row) {
      if (!table.is_sparse()) table.read(row, 1, dense.data(), dense.size());
      const Row values = table.is_sparse() ? SparseRow::of(table, row).values : Row(dense);
      const bool has_nan = !all_finite(values.data(), values.size()) &&
                           std::ranges::any_of(values, [](double x) { return std::isnan(x); });
      numbers[row] = has_nan ? invalid_id : static_cast<Id>(row);
    }
  });
  return Buffer<Id>::copy_of(
      {numbers.begin(), std::remove(numbers.begin(), numbers.end(), invalid_id)});
}

/// Calls use(table) on the complete rows alone. An error gives a row's original number.
template <class Use>
auto with_complete_rows(const Rows& table, std::span<const Id> complete, Job& job, const Use& use) {
  if (complete.size() == table.rows) return use(table);
  const auto original = [&](std::size_t row) {
    return row < complete.size() ? complete[row] : row;
  };
  return with_rows_renumbered(original, [&] { return use(copy_rows(table, job, complete)); });
}

/// A query with a NaN finds nothing.
class OmittingIndex final : public WrappingIndex {
 public:
  /// Row i of `index` is row numbers[i] of `size`. If there are no numbers, its rows are ignored.
  OmittingIndex(const std::shared_ptr<const IndexImpl>& index, Buffer<Id> numbers, std::size_t size)
      : WrappingIndex(index, size), numbers_(std::move(numbers)) {}

  const Buffer<Id>& numbers() const { return numbers_; }
  bool omits_nan() const override { return true; }
  std::size_t bytes() const override { return inner().bytes() + numbers_.bytes(); }

  /// A row that was left out is all NaN. The rows must be dense.
  Rows rows(Job& job, const RowSubset& chosen = {}) const override {
    const std::size_t count = chosen ? chosen->size() : size();
    std::vector<Id> kept;
    std::vector<std::size_t> slots;
    for (std::size_t i = 0; i < count; ++i) {
      const Id row = chosen ? (*chosen)[i] : static_cast<Id>(i);
      const Id* found = std::ranges::lower_bound(numbers_, row);
      if (found == numbers_.end() || *found != row) continue;
      kept.push_back(static_cast<Id>(found - numbers_.begin()));
      slots.push_back(i);
    }
    Rows from = inner().rows(job, kept);
    if (kept.size() == count) return from;
    const auto spread = [&]<class T>(T nan) {
      Buffer<T> values(count * columns());
      std::ranges::fill(values, nan);
      for (std::size_t i = 0; i < kept.size(); ++i)
        from.read(i, 1, &values[slots[i] * columns()], columns());
      return owned_rows(values, count, columns());
    };
    return from.element == Element::float64 ? spread(not_a_number) : spread(std::nanf(""));
  }

  void search(Batch& batch) const override {
    if (batch.count > max_rows)
      throw_invalid("nan_policy omit takes at most ", max_rows, " queries at a time");
    const Buffer<Id> asking =
        batch.queries == nullptr ? numbers_ : complete_rows(*batch.queries, batch.job);
    const std::span<const Id> complete = asking;
    ArenaChunk chunk;
    for (std::size_t query = 0, next = 0; query < batch.count; ++query) {
      const bool asks = next < complete.size() && complete[next] == query;
      asks ? void(++next) : batch.writer.write({query, {}, 0}, chunk);
    }
    batch.advance(batch.count - complete.size());
    if (complete.empty()) return;
    SubBatch part(batch, complete, numbers_.data());
    part.batch.params.allowed.original_rows = numbers_.data();
    for (const double limit : part.batch.params.limits) {
      if (std::isnan(limit))
        throw_invalid("a radius or max_distance may be NaN only for a query that has a NaN");
    }
    if (batch.queries == nullptr) {
      search_wanted_rows(inner(), part.batch);
    } else {
      const Rows queries =
          with_complete_rows(*batch.queries, complete, batch.job, [&](const Rows& table) {
            if (!batch.params.is_box && space() != nullptr)
              space()->check(table, Role::queries, batch.job);
            return table;
          });
      part.batch.queries = &queries;
      numbers_.empty() ? write_empty_answers(part.batch) : search_wanted_rows(inner(), part.batch);
    }
    batch.stats += part.batch.stats;
  }

 private:
  Buffer<Id> numbers_;
};

}  // namespace nearmost::detail
