// Result writers copy each query's answer into the arrays that a search returns.
#pragma once

#include <mutex>

#include "nearmost/detail/result/workspace.hpp"
#include "nearmost/results.hpp"

namespace nearmost::detail {

/// One query's answer. A search that only counts lists no neighbours.
struct Answer {
  std::size_t query;
  std::span<const Neighbor> neighbors;
  std::size_t count;
};

/// The memory that a writer has set aside for one thread.
struct ArenaChunk {
  std::span<Neighbor> unused = {};
  std::size_t taken = 0;  ///< in this chunk and in those before it
};

/// Any thread may write any query's answer, once.
class ResultWriter : public Interface {
 public:
  virtual void write(const Answer& answer, ArenaChunk& chunk) = 0;
  /// A hint that this query's answer comes soon.
  virtual void prefetch(std::size_t /*query*/) const {}

 protected:
  static void copy(std::span<const Neighbor> neighbors, double* distances, std::int64_t* indices) {
    for (std::size_t i = 0; i < neighbors.size(); ++i) {
      if (distances != nullptr) distances[i] = neighbors[i].distance;
      indices[i] = neighbors[i].row;
    }
  }
};

/// Writes k slots a query. An empty slot holds infinity and `no_row`.
class KnnWriter final : public ResultWriter {
 public:
  KnnWriter(std::size_t k, std::int64_t no_row, double* distances, std::int64_t* indices)
      : k_(k), no_row_(no_row), distances_(distances), indices_(indices) {}

  void write(const Answer& answer, ArenaChunk& /*chunk*/) override {
    const std::size_t first = answer.query * k_;
    copy(answer.neighbors, distances_ + first, indices_ + first);
    for (std::size_t slot = first + answer.count; slot < first + k_; ++slot) {
      distances_[slot] = infinity;
      indices_[slot] = no_row_;
    }
  }

  void prefetch(std::size_t query) const override {
    for (const std::size_t slot : {query * k_, query * k_ + k_ / 2, query * k_ + k_ - 1}) {
      simd::prefetch(distances_ + slot);
      simd::prefetch(indices_ + slot);
    }
  }

 private:
  std::size_t k_;
  std::int64_t no_row_;
  double* distances_;
  std::int64_t* indices_;
};

/// The bytes that a radius search's result takes for each neighbour. Pairs are copied once more.
inline double bytes_per_neighbor(const SearchParams& params) {
  return (params.distances ? 16 : 8) + (params.pairs ? 16 : 0);
}

inline void require_radius_result(std::size_t total, double bytes_each,
                                  const char* qualifier = "") {
  require_memory(static_cast<double>(total) * bytes_each,
                 ("a result of " + (qualifier + std::to_string(total)) + " neighbours").c_str(),
                 "use a smaller radius, fewer queries at a time, or count_radius");
}

/// Writes each query's count. A nonzero `bytes_each` is the memory that listing one neighbour will
/// take afterwards. The writer then throws OutOfMemory as soon as the count so far would not fit.
class CountWriter final : public ResultWriter {
 public:
  explicit CountWriter(std::span<std::int64_t> counts, double bytes_each = 0)
      : counts_(counts), bytes_each_(bytes_each) {}

  void write(const Answer& answer, ArenaChunk& /*chunk*/) override {
    counts_[answer.query] = static_cast<std::int64_t>(answer.count);
    if (bytes_each_ == 0) return;
    const auto total = static_cast<double>(total_ += answer.count);
    const double share = static_cast<double>(++done_) / static_cast<double>(counts_.size());
    if (total * bytes_each_ <= available_) return;
    require_radius_result(static_cast<std::size_t>(std::round(total / share)), bytes_each_,
                          "about ");
  }

 private:
  std::span<std::int64_t> counts_;
  double bytes_each_;
  double available_ = bytes_each_ == 0 ? 0 : available_memory();
  std::atomic<std::size_t> total_{0};
  std::atomic<std::size_t> done_{0};
};

/// Fills in a radius result whose counts are known.
class RadiusWriter final : public ResultWriter {
 public:
  /// `counts` has an unused entry and then each query's count. It becomes the result's offsets.
  RadiusWriter(Buffer<std::int64_t> counts, const SearchParams& params) {
    counts[0] = 0;
    std::partial_sum(counts.begin(), counts.end(), counts.begin());
    const auto total = static_cast<std::size_t>(counts[counts.size() - 1]);
    require_radius_result(total, bytes_per_neighbor(params));
    result_ = {counts, Buffer<double>(params.distances ? total : 0), Buffer<std::int64_t>(total)};
  }

  void write(const Answer& answer, ArenaChunk& /*chunk*/) override {
    const std::int64_t first = result_.offsets[answer.query];
    if (static_cast<std::int64_t>(answer.count) != result_.offsets[answer.query + 1] - first) {
      throw_invalid("the data, the metric or `allowed` changed during the search");
    }
    copy(answer.neighbors, result_.distances.empty() ? nullptr : result_.distances.data() + first,
         result_.indices.data() + first);
  }

  const RadiusNeighbors& result() const { return result_; }

 private:
  RadiusNeighbors result_;
};

/// Keeps radius answers in an arena until all their counts are known. That takes twice the result's
/// memory, so it throws std::bad_alloc once the answers so far suggest that the rest will not fit.
class BufferingWriter final : public ResultWriter {
 public:
  BufferingWriter(std::size_t queries, const SearchParams& params, Job& job)
      : starts_(queries), counts_(queries + 1), params_(params), job_(job) {}

  void write(const Answer& answer, ArenaChunk& chunk) override {
    if (chunk.unused.size() < answer.count) renew(chunk, answer.count);
    std::ranges::copy(answer.neighbors, chunk.unused.begin());
    starts_[answer.query] = chunk.unused.data();
    counts_[answer.query + 1] = static_cast<std::int64_t>(answer.count);
    chunk.unused = chunk.unused.subspan(answer.count);
  }

  RadiusNeighbors result() const {
    RadiusWriter writer(counts_, params_);
    const Buffer<std::int64_t>& offsets = writer.result().offsets;
    const std::size_t values = 2 * writer.result().indices.size() / offsets.size();
    job_.for_ranges(
        starts_.size(), cost::refine_row(0) + cost::copy_row(2 * values), [&](Range part) {
          ArenaChunk unused;
          for (std::size_t query = part.begin; query < part.end; ++query) {
            if (query + 8 < part.end) simd::prefetch(starts_[query + 8]);
            const auto count = static_cast<std::size_t>(offsets[query + 1] - offsets[query]);
            writer.write({query, {starts_[query], count}, count}, unused);
          }
        });
    return writer.result();
  }

 private:
  void renew(ArenaChunk& chunk, std::size_t min_size) {
    const std::scoped_lock lock(mutex_);
    const std::size_t size =
        std::max(min_size, std::clamp<std::size_t>(2 * chunk.taken, 128, 1U << 18U));
    total_ += size;
    const auto held = static_cast<double>(total_ * sizeof(Neighbor));
    if (held > next_check_) {
      next_check_ = held * 1.125;
      const double expected = static_cast<double>(total_) * static_cast<double>(starts_.size()) /
                              static_cast<double>(std::min(job_.done() + 1, starts_.size()));
      const double needed = 1.25 * expected * (sizeof(Neighbor) + bytes_per_neighbor(params_));
      if (needed - held > available_memory()) throw std::bad_alloc();
    }
    chunk = {chunks_.emplace_back(size), chunk.taken + size};
  }

  Buffer<const Neighbor*> starts_;
  Buffer<std::int64_t> counts_;
  const SearchParams& params_;
  Job& job_;
  std::mutex mutex_;
  std::vector<Buffer<Neighbor>> chunks_;
  std::size_t total_ = 0;
  double next_check_ = unchecked_bytes / 2;
};

}  // namespace nearmost::detail
