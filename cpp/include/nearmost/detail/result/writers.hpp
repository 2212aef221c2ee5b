// Where each query's answer goes. Any thread may deliver any query, once.
#pragma once

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <new>
#include <numeric>
#include <span>
#include <string>
#include <vector>

#include "nearmost/detail/result/result_set.hpp"
#include "nearmost/results.hpp"

namespace nearmost::detail {

class ResultWriter {
 public:
  /// Room that a sink has lent to one thread. Starts empty.
  using ArenaChunk = std::span<Neighbor>;

  ResultWriter() = default;
  ResultWriter(const ResultWriter&) = delete;
  ResultWriter& operator=(const ResultWriter&) = delete;
  virtual ~ResultWriter() = default;

  virtual void put(std::size_t query, Found found, ArenaChunk& shelf) = 0;
  /// A hint that this query comes soon.
  virtual void prefetch(std::size_t /*query*/) const {}

  /// Hits will come from an index of these rows only.
  void renumber(const Id* rows) { rows_ = rows; }

 protected:
  void write(std::span<const Neighbor> hits, double* distances, std::int64_t* indices) const {
    for (std::size_t i = 0; i < hits.size(); ++i) {
      if (distances != nullptr) distances[i] = hits[i].distance;
      indices[i] = rows_ == nullptr ? hits[i].row : rows_[hits[i].row];
    }
  }

  const Id* rows_ = nullptr;
};

class KnnWriter final : public ResultWriter {
 public:
  KnnWriter(std::size_t k, std::size_t rows, double* distances, std::int64_t* indices)
      : k_(k),
        missing_(static_cast<std::int64_t>(rows)),
        distances_(distances),
        indices_(indices) {}

  void put(std::size_t query, Found found, ArenaChunk& /*shelf*/) override {
    const std::size_t first = query * k_;
    write(found.hits, distances_ + first, indices_ + first);
    for (std::size_t slot = first + found.count; slot < first + k_; ++slot) {
      distances_[slot] = infinity;
      indices_[slot] = missing_;
    }
  }

  void prefetch(std::size_t query) const override {
    for (const std::size_t slot : {query * k_, query * k_ + k_ / 2, query * k_ + k_ - 1}) {
      __builtin_prefetch(distances_ + slot, 1);
      __builtin_prefetch(indices_ + slot, 1);
    }
  }

 private:
  std::size_t k_;
  std::int64_t missing_;
  double* distances_;
  std::int64_t* indices_;
};

class CountWriter final : public ResultWriter {
 public:
  explicit CountWriter(std::int64_t* counts) : counts_(counts) {}

  void put(std::size_t query, Found found, ArenaChunk& /*shelf*/) override {
    counts_[query] = static_cast<std::int64_t>(found.count);
  }

 private:
  std::int64_t* counts_;
};

/// Fills in a result whose offsets are already known.
class RadiusWriter final : public ResultWriter {
 public:
  /// `offsets` holds each query's count, after a first entry. Throws OutOfMemory if they cannot
  /// fit.
  RadiusWriter(Buffer<std::int64_t> offsets, const SearchParams& params) {
    offsets[0] = 0;
    std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
    const auto total = static_cast<std::size_t>(offsets[offsets.size() - 1]);
    require_room(total, params, "");
    result_ = {offsets, Buffer<double>(params.distances ? total : 0), Buffer<std::int64_t>(total)};
  }

  static void require_room(std::size_t total, const SearchParams& params,
                           const std::string& hedge) {
    require_memory(static_cast<double>(total) * bytes_each(params),
                   ("a result of " + hedge + std::to_string(total) + " neighbours").c_str(),
                   "use a smaller radius, fewer queries at a time, or count_radius");
  }

  /// Pairs are then rewritten with two indices each.
  static double bytes_each(const SearchParams& params) {
    return (params.distances ? 16 : 8) + (params.pairs ? 16 : 0);
  }

  void put(std::size_t query, Found found, ArenaChunk& /*shelf*/) override {
    const std::int64_t first = result_.offsets[query];
    if (static_cast<std::int64_t>(found.count) != result_.offsets[query + 1] - first) {
      throw_invalid("the data or the metric changed during the search");
    }
    write(found.hits, result_.distances.empty() ? nullptr : result_.distances.data() + first,
          result_.indices.data() + first);
  }

  const RadiusNeighbors& result() const { return result_; }

 private:
  RadiusNeighbors result_;
};

/// Counts for a RadiusWriter, and throws OutOfMemory as soon as the counts so far are too many.
class SizingWriter final : public ResultWriter {
 public:
  SizingWriter(std::span<std::int64_t> counts, const SearchParams& params)
      : counts_(counts), params_(params) {}

  void put(std::size_t query, Found found, ArenaChunk& /*shelf*/) override {
    counts_[query] = static_cast<std::int64_t>(found.count);
    const auto total = static_cast<double>(total_ += found.count);
    const double share = static_cast<double>(++done_) / static_cast<double>(counts_.size());
    if (total * RadiusWriter::bytes_each(params_) <= available_) return;
    RadiusWriter::require_room(static_cast<std::size_t>(std::round(total / share)), params_,
                               "about ");
  }

 private:
  std::span<std::int64_t> counts_;
  const SearchParams& params_;
  double available_ = available_memory();
  std::atomic<std::size_t> total_{0};
  std::atomic<std::size_t> done_{0};
};

/// Holds answers of unknown size until all are in, which takes memory of its own. Throws
/// std::bad_alloc once the answers so far suggest that the rest will not fit.
class BufferingWriter final : public ResultWriter {
 public:
  BufferingWriter(std::size_t queries, const SearchParams& params, const Job& job)
      : starts_(queries),
        counts_(queries + 1),
        bytes_each_(RadiusWriter::bytes_each(params)),
        job_(job) {}

  void put(std::size_t query, Found found, ArenaChunk& shelf) override {
    if (shelf.size() < found.count) shelf = lend(found.count);
    std::copy(found.hits.begin(), found.hits.end(), shelf.begin());
    starts_[query] = shelf.data();
    counts_[query + 1] = static_cast<std::int64_t>(found.count);
    shelf = shelf.subspan(found.count);
  }

  RadiusNeighbors gather(const SearchParams& params, Job& job) const {
    RadiusWriter writer(counts_, params);  // turns the counts into offsets
    writer.renumber(rows_);
    const std::size_t queries = starts_.size();
    const double each = static_cast<double>(counts_[queries]) / static_cast<double>(queries + 1);
    job.for_ranges(queries, 20 + 2 * each, [&](Range part) {
      ArenaChunk unused;
      for (std::size_t query = part.begin; query < part.end; ++query) {
        if (query + 8 < part.end) __builtin_prefetch(starts_[query + 8]);
        const auto count = static_cast<std::size_t>(counts_[query + 1] - counts_[query]);
        writer.put(query, {{starts_[query], count}, count}, unused);
      }
    });
    return writer.result();
  }

 private:
  ArenaChunk lend(std::size_t wanted) {
    const std::scoped_lock lock(mutex_);
    const std::size_t size = std::max(wanted, std::clamp<std::size_t>(lent_, 256, 1U << 18U));
    lent_ += size;
    const auto held = static_cast<double>(lent_ * sizeof(Neighbor));
    if (held > next_check_) {
      next_check_ = held * 1.125;
      const double expected = static_cast<double>(lent_) * static_cast<double>(starts_.size()) /
                              static_cast<double>(std::min(job_.done() + 1, starts_.size()));
      if (1.25 * expected * (sizeof(Neighbor) + bytes_each_) - held > available_memory()) {
        throw std::bad_alloc();
      }
    }
    Buffer<Neighbor>& shelf = shelves_.emplace_back(size);
    return {shelf.data(), size};
  }

  Buffer<const Neighbor*> starts_;
  Buffer<std::int64_t> counts_;
  double bytes_each_;
  const Job& job_;
  std::mutex mutex_;
  std::vector<Buffer<Neighbor>> shelves_;
  std::size_t lent_ = 0;
  double next_check_ = unchecked_bytes / 2;
};

}  // namespace nearmost::detail
