// One seeded case: a problem, every index of it, and searches compared with the oracle bit for bit.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "oracle.hpp"
#include "problem.hpp"

namespace differential {

struct Totals {
  std::size_t searches = 0;
  std::size_t refused = 0;  ///< cases whose metric cannot be fitted, as to a constant column
  /// Of the answers that call no libm function, so it is the same for every build and machine.
  std::uint64_t digest = 0;
  nearmost::Stats stats;  ///< shows which plans ran
};

class Trial {
 public:
  Trial(std::uint64_t seed, std::size_t max_rows, Totals& totals)
      : random_(seed), problem_(random_, max_rows), totals_(totals) {}

  /// Empty if every answer is right, and otherwise what went wrong first.
  std::string run() {
    try {
      if (fit_oracle()) search_every_index();
      return {};
    } catch (const std::exception& error) {
      return text(problem_.story, "\n  ", index_story_, search_story_, "\n  ", error.what());
    }
  }

 private:
  /// One query that is checked. Large batches are sampled.
  struct Sample {
    std::size_t query;
    Ranking ranking;
  };

  bool fit_oracle() {
    try {
      oracle_.emplace(problem_.data, problem_.options);
      return true;
    } catch (const std::invalid_argument& error) {
      if (!std::string(error.what()).starts_with("cannot estimate")) throw;
      ++totals_.refused;
      return false;
    }
  }

  void search_every_index() {
    self_ = problem_.data.rows > 1 && problem_.can_search_itself() && random_.one_in(3);
    const Rows& queries = self_ ? problem_.data : problem_.queries;
    count_ = queries.rows;
    const std::size_t samples = std::min<std::size_t>(count_, 24);
    for (std::size_t i = 0; i < samples; ++i) {
      const auto part = nearmost::detail::Range{0, count_}.part(i, samples);
      const std::size_t query = part.begin + random_.below(part.size());
      samples_.push_back({query, oracle_->rank(queries, query)});
    }
    using enum nearmost::Algorithm;
    search(build(brute, "brute"));
    search(build(kd_tree, "kd_tree"));
    search(build(ball_tree, "ball_tree"));
    if (random_.one_in(4)) search(build(automatic, "automatic"));
  }

  nearmost::Searchable build(nearmost::Algorithm algorithm, const char* name) {
    nearmost::Options options = problem_.options;
    options.algorithm = algorithm;
    options.leaf_size = random_.one_in(2) ? 0 : random_.magnitude(300);
    options.copy = !random_.one_in(4);
    options.threads = random_.pick({1, 1, 2, 3});
    if (random_.one_in(4)) options.expect = {count_, random_.magnitude(100)};
    const std::size_t filter = 2 + random_.below(13);  // a Plan that is no tree
    if (random_.one_in(2)) options.first_filter = static_cast<nearmost::Plan>(filter);
    index_story_ = text(name, ", leaf_size ", options.leaf_size, ", threads ", options.threads,
                        options.copy ? "" : ", borrowed",
                        options.first_filter ? text(", filter ", filter) : "", "; ");
    search_story_ = "build";
    // Where they cannot bound the metric, these measure every pair.
    if (problem_.data.rows % 2 == 0) {
      if (algorithm == nearmost::Algorithm::kd_tree)
        return nearmost::KdTree(problem_.data, options);
      if (algorithm == nearmost::Algorithm::ball_tree)
        return nearmost::BallTree(problem_.data, options);
    }
    return nearmost::Index(problem_.data, options);
  }

  void search(const nearmost::Searchable& index) {
    choose_options();
    check_nearest(index);
    choose_options();
    const std::vector<double> radii = any_radii();
    const auto kind = random_.below(3);
    if (kind == 0 || is_too_large_to_hold(radii)) {
      check_counts(index, radii);
    } else if (kind == 1 && self_) {
      check_pairs(index, radii[0]);
    } else {
      check_radius(index, radii);
    }
    totals_.searches += 2;
  }

  void choose_options() {
    options_ = {.stats = &totals_.stats};
    options_.traversal = static_cast<nearmost::Traversal>(random_.below(3));
    options_.threads = random_.pick({1, 1, 2, 3});
    search_story_ = text(self_ ? "self, " : "", "traversal ", static_cast<int>(options_.traversal),
                         ", threads ", options_.threads);
    if (!random_.one_in(4)) return;
    const double share = random_.pick({0.0, 0.01, 0.1, 0.5, 0.99});
    allowed_ = std::make_unique<bool[]>(rows());
    for (std::size_t row = 0; row < rows(); ++row) allowed_[row] = random_.uniform() < share;
    options_.allowed = {allowed_.get(), rows()};
    search_story_ += text(", allowed ", share);
  }

  /// Mostly a distance that occurs, or the double next to it.
  double any_limit(const Sample& sample) {
    if (random_.one_in(20)) return random_.pick({0.0, 5e-324, 1.0, 1e308, infinity});
    double limit = sample.ranking[random_.magnitude(rows()) - 1].distance;
    if (random_.one_in(3)) limit = std::nextafter(limit, random_.pick({-infinity, infinity}));
    return std::isnan(limit) || (limit < 0 && !oracle_->has_negative_distances()) ? 0 : limit;
  }

  double any_limit() { return any_limit(samples_[random_.below(samples_.size())]); }

  std::vector<double> any_radii() {
    const double common = any_limit();
    std::vector<double> radii(random_.one_in(2) ? 1 : count_, common);
    if (radii.size() > 1) {
      for (const Sample& sample : samples_) radii[sample.query] = any_limit(sample);
    }
    search_story_ += radii.size() > 1 ? ", a radius each" : text(", radius ", radii[0]);
    return radii;
  }

  bool is_too_large_to_hold(const std::vector<double>& radii) const {
    const double widest = std::ranges::max(radii);
    std::size_t neighbors = 0;
    for (const Sample& sample : samples_) neighbors += within(sample, widest).size();
    return neighbors * count_ / samples_.size() > 2'000'000;
  }

  bool is_allowed(std::size_t row) const {
    return options_.allowed.empty() || options_.allowed[row];
  }

  template <class Test>
  Ranking eligible(const Sample& sample, Test test) const {
    Ranking kept;
    for (const Neighbor& neighbor : sample.ranking) {
      const auto row = static_cast<std::size_t>(neighbor.row);
      if (test(neighbor) && is_allowed(row) && !(self_ && row == sample.query)) {
        kept.push_back(neighbor);
      }
    }
    return kept;
  }

  Ranking within(const Sample& sample, double radius) const {
    return eligible(sample, [radius](Neighbor neighbor) { return neighbor.distance <= radius; });
  }

  void check_nearest(const nearmost::Searchable& index) {
    const std::size_t max_k = std::min(rows() - (self_ ? 1 : 0), 1 + 1'000'000 / count_);
    const std::size_t k =
        random_.one_in(20)
            ? max_k
            : random_.magnitude(random_.one_in(2) ? max_k : std::min<std::size_t>(max_k, 20));
    const double limit = options_.max_distance = random_.one_in(4) ? any_limit() : infinity;
    search_story_ += text(", k ", k, ", max_distance ", limit);
    const auto [distances, indices] = index.query(queries(), k, options_);
    for (const Sample& sample : samples_) {
      Ranking expected = eligible(sample, [limit](Neighbor neighbor) {
        return limit == infinity || neighbor.distance <= limit;
      });
      expected.resize(k, {infinity, static_cast<std::int64_t>(rows())});
      const std::size_t first = sample.query * k;
      compare(sample, expected, k, distances.data() + first, indices.data() + first);
    }
  }

  void check_counts(const nearmost::Searchable& index, const std::vector<double>& radii) {
    search_story_ += ", count_radius";
    const auto counts = index.count_radius(queries(), radii, options_);
    for (const Sample& sample : samples_) {
      compare_counts(sample, within(sample, radii[sample.query % radii.size()]).size(),
                     static_cast<std::size_t>(counts[sample.query]));
    }
  }

  void check_radius(const nearmost::Searchable& index, const std::vector<double>& radii) {
    options_.distances = !random_.one_in(4);
    const bool by_row = !options_.distances || random_.one_in(4);
    options_.order = by_row ? nearmost::Order::by_row : nearmost::Order::nearest_first;
    search_story_ += text(", query_radius", by_row ? " by row" : "");
    const auto [offsets, distances, indices] = index.query_radius(queries(), radii, options_);
    for (const Sample& sample : samples_) {
      Ranking expected = within(sample, radii[sample.query % radii.size()]);
      if (by_row) std::ranges::sort(expected, {}, &Neighbor::row);
      const std::int64_t first = offsets[sample.query];
      compare(sample, expected, static_cast<std::size_t>(offsets[sample.query + 1] - first),
              options_.distances ? distances.data() + first : nullptr, indices.data() + first);
    }
  }

  void check_pairs(const nearmost::Searchable& index, double radius) {
    options_.distances = !random_.one_in(4);
    search_story_ += text(", query_pairs within ", radius);
    const auto [distances, indices] = index.query_pairs(radius, options_);
    std::vector<std::int64_t> firsts;
    std::vector<std::int64_t> seconds;
    for (std::size_t at = 0; at < indices.size(); ++at) {
      (at % 2 == 0 ? firsts : seconds).push_back(indices[at]);
    }
    if (!std::ranges::is_sorted(firsts)) throw std::runtime_error("the pairs do not ascend");
    for (const Sample& sample : samples_) {
      const auto own = static_cast<std::int64_t>(sample.query);
      Ranking expected = eligible(sample, [&](Neighbor neighbor) {
        return neighbor.distance <= radius && neighbor.row > own && is_allowed(sample.query);
      });
      std::ranges::sort(expected, {}, &Neighbor::row);
      const auto [begin, end] = std::equal_range(firsts.begin(), firsts.end(), own);
      const auto first = begin - firsts.begin();
      compare(sample, expected, static_cast<std::size_t>(end - begin),
              options_.distances ? distances.data() + first : nullptr, seconds.data() + first);
    }
  }

  static std::uint64_t bits_of(double distance) {
    return std::isnan(distance) ? UINT64_MAX : std::bit_cast<std::uint64_t>(distance);
  }

  static void compare_counts(const Sample& sample, std::size_t expected, std::size_t count) {
    if (count == expected) return;
    throw std::runtime_error(text("query ", sample.query, " has ", count, " rows, not ", expected));
  }

  void compare(const Sample& sample, const Ranking& expected, std::size_t count,
               const double* distances, const std::int64_t* indices) {
    compare_counts(sample, expected.size(), count);
    for (std::size_t i = 0; i < count; ++i) {
      const auto [distance, row] = expected[i];
      const double found = distances == nullptr ? distance : distances[i];
      if (indices[i] != row || bits_of(found) != bits_of(distance)) {
        throw std::runtime_error(text("query ", sample.query, ", slot ", i, " has row ", indices[i],
                                      " at ", found, ", not row ", row, " at ", distance));
      }
      if (problem_.calls_libm()) continue;
      totals_.digest = (std::rotl(totals_.digest, 23) + bits_of(distance)) * 0x9E3779B97F4A7C15U +
                       static_cast<std::uint64_t>(row);
    }
  }

  std::size_t rows() const { return problem_.data.rows; }

  nearmost::Queries queries() const {
    return self_ ? nearmost::Queries(nearmost::self) : nearmost::Queries(problem_.queries);
  }

  Random random_;
  Problem problem_;
  Totals& totals_;
  std::optional<Oracle> oracle_;
  bool self_ = false;
  std::size_t count_ = 0;
  std::vector<Sample> samples_;
  nearmost::SearchOptions options_;
  std::unique_ptr<bool[]> allowed_;
  std::string index_story_;
  std::string search_story_;
};

}  // namespace differential
