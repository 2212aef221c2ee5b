// k-means on quantized rows, with the 16-bit kernel and so in exact integer arithmetic.
#pragma once

#include "nearmost/detail/scan/quantized/panels.hpp"

namespace nearmost::detail {

/// Writes a row's codes as a query has them: negated, widened to 16 bits, and padded with zeros.
using CodeReader = FunctionRef<std::size_t, std::int16_t*>;

/// A point x has the *score* ceil(|c|^2 / 2) - x.c for the centroid c. That differs from half their
/// squared distance by a term of x alone, so the nearest centroid has the lowest score.
class Centroids {
  using Layout = Panels<ShortProducts>;

 public:
  /// `codes` has a multiple of CellArrays::step rows, of code_stride(columns) values each.
  Centroids(std::span<const std::int16_t> codes, std::size_t columns)
      : stride_(code_stride(columns)), count_(codes.size() / stride_), panels_(count_, columns) {
    for (std::size_t c = 0; c < count_; ++c) {
      std::int64_t squares = 1;
      for (const std::int64_t code : codes.subspan(c * stride_, stride_)) squares += code * code;
      panels_.write(c, &codes[c * stride_], static_cast<std::int32_t>(squares / 2));
    }
  }

  std::size_t count() const { return count_; }

  /// One thread's scores of a batch of points.
  class Scores {
   public:
    explicit Scores(const Centroids& centroids)
        : centroids_(centroids), unused_(centroids.count_ / Layout::rows) {}

    /// Scores the points that read() gives for the numbers in this range.
    void compute(Range points, CodeReader read) {
      const std::size_t stride = centroids_.stride_;
      const std::size_t panels = unused_.size();
      codes_.reserve(points.size() * stride);
      records_.reserve(points.size() * panels);
      auto* queries = reserve_values(queries_, points.size());
      for (std::size_t i = 0; i < points.size(); ++i) {
        read(points.begin + i, &codes_[i * stride]);
        queries[i] = {.codes = &codes_[i * stride],
                      .threshold = INT32_MAX,
                      .records = &records_[i * panels],
                      .panels = unused_.data()};
      }
      centroids_.panels_.compare({0, panels}, {queries, points.size()});
    }

    const std::int16_t* codes(std::size_t i) const { return &codes_[i * centroids_.stride_]; }

    /// The batch's point i has a score for each centroid.
    std::span<const std::int32_t> of(std::size_t i) const {
      return {reinterpret_cast<const std::int32_t*>(&records_[i * unused_.size()]),
              centroids_.count_};
    }

    /// The first centroid with the lowest score.
    Id nearest(std::size_t i) const {
      constexpr std::size_t lanes = simd::lanes<std::int32_t>;
      const std::span scores = of(i);
      const auto vector_at = [&](std::size_t c) { return simd::load<simd::Ints>(&scores[c]); };
      simd::Ints lowest = vector_at(0);
      for (std::size_t c = 0; c < scores.size(); c += lanes)
        lowest = simd::min(lowest, vector_at(c));
      lowest = simd::splat<simd::Ints>(simd::lowest(lowest));
      std::size_t c = 0;
      while (simd::at_most(vector_at(c), lowest) == 0) c += lanes;
      return static_cast<Id>(c) +
             static_cast<Id>(std::countr_zero(simd::at_most(vector_at(c), lowest)));
    }

   private:
    const Centroids& centroids_;
    std::vector<std::uint32_t> unused_;  // the kernel writes each record's panel number here
    Buffer<std::int16_t> codes_;
    Buffer<Layout::Record> records_;
    std::vector<Layout::Query> queries_;
  };

  /// Calls use(scores, place in the batch, number) for each of `points` points, in parallel.
  void for_scores(std::size_t points, CodeReader read, Job& job,
                  FunctionRef<const Scores&, std::size_t, std::size_t> use) const {
    job.for_ranges(points, cost::score_centroids(count_, stride_), [&](Range part) {
      Scores scores(*this);
      for (std::size_t first = part.begin; first < part.end; first += Layout::group) {
        const Range some{first, std::min(first + Layout::group, part.end)};
        scores.compute(some, read);
        for (std::size_t i = 0; i < some.size(); ++i) use(scores, i, first + i);
      }
    });
  }

 private:
  std::size_t stride_;
  std::size_t count_;
  Panels<ShortProducts> panels_;
};

/// Reorders centroids into a greedy path, so that consecutive ones tend to lie close together.
inline Buffer<std::int16_t> along_path(const Buffer<std::int16_t>& codes, std::size_t columns,
                                       Job& job) {
  const std::size_t stride = code_stride(columns);
  const Centroids centroids(codes, columns);
  Centroids::Scores scores(centroids);
  Buffer<std::int16_t> ordered(codes.size());
  std::vector<Id> left(centroids.count());
  std::iota(left.begin(), left.end(), Id{0});
  auto next = left.begin();
  for (std::int16_t* out = ordered.data(); !left.empty(); out += stride) {
    job.checkpoint();
    std::copy_n(&codes[*next * stride], stride, out);
    left.erase(next);
    scores.compute({0, 1}, [&](std::size_t /*number*/, std::int16_t* negated) {
      std::transform(out, out + stride, negated, std::negate{});
    });
    next = std::ranges::min_element(left, {}, [all = scores.of(0)](Id c) { return all[c]; });
  }
  return ordered;
}

/// The codes of `count` centroids, by a few rounds of Lloyd's algorithm on a sample of the rows. A
/// mean is rounded towards zero, so that no centroid is longer than the longest row.
inline Buffer<std::int16_t> k_means(std::size_t rows, std::size_t columns, std::size_t count,
                                    CodeReader read, Job& job) {
  const std::size_t stride = code_stride(columns);
  const std::vector<Id> chosen = sample_rows(rows, count * cost::k_means_rows_per_cell);
  Buffer<std::int16_t> sample(chosen.size() * stride);
  job.for_ranges(chosen.size(), cost::refine_row(4 * stride), [&](Range part) {
    for (std::size_t i = part.begin; i < part.end; ++i) read(chosen[i], &sample[i * stride]);
  });
  const auto read_sample = [&](std::size_t i, std::int16_t* out) {
    std::copy_n(&sample[i * stride], stride, out);
  };
  Buffer<std::int16_t> codes(count * stride);
  for (std::size_t c = 0; c < count; ++c) {
    const std::int16_t* row = &sample[c * chosen.size() / count * stride];
    std::transform(row, row + stride, &codes[c * stride], std::negate{});
  }
  std::vector<Id> nearest(chosen.size());
  for (int round = 0; round < cost::k_means_rounds; ++round) {
    Centroids(codes, columns)
        .for_scores(chosen.size(), read_sample, job,
                    [&](const Centroids::Scores& scores, std::size_t at, std::size_t i) {
                      nearest[i] = scores.nearest(at);
                    });
    std::vector<double> sums(codes.size());
    std::vector<double> sizes(count);
    for (std::size_t i = 0; i < chosen.size(); ++i) {
      ++sizes[nearest[i]];
      for (std::size_t c = 0; c < stride; ++c)
        sums[nearest[i] * stride + c] -= sample[i * stride + c];
    }
    for (std::size_t at = 0; at < codes.size(); ++at) {
      if (sizes[at / stride] > 0)
        codes[at] = static_cast<std::int16_t>(sums[at] / sizes[at / stride]);
    }
  }
  return along_path(codes, columns, job);
}

}  // namespace nearmost::detail
