// A generated metric, with data and queries in the types and layouts that users hold.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <numbers>
#include <span>
#include <string>
#include <vector>

#include "cloud.hpp"
#include "nearmost/metrics.hpp"
#include "nearmost/nearmost.hpp"

namespace differential {

using nearmost::Rows;
using nearmost::detail::infinity;

template <class... Parts>
std::string text(const Parts&... parts) {
  std::string joined;
  (nearmost::detail::append_text(joined, parts), ...);
  return joined;
}

/// Stands for the metrics that users write.
struct Taxicab {
  static constexpr bool triangle_inequality = true;

  double operator()(nearmost::Row a, nearmost::Row b) const {
    double sum = 0;
    for (std::size_t c = 0; c < a.size(); ++c) sum += std::abs(a[c] - b[c]);
    return sum;
  }
};

class Problem {
 public:
  std::string metric;
  nearmost::Options options;
  Rows data;
  Rows queries;
  std::string story;

  Problem(Random& random, std::size_t max_rows) : metric(any_metric(random)), random_(random) {
    const std::size_t columns = any_columns();
    const std::size_t limit = std::clamp<std::size_t>(64 * max_rows / columns, 1, max_rows);
    const std::size_t rows = random.one_in(2) ? random.between(1, limit) : random.magnitude(limit);
    const std::size_t count =
        random.magnitude(std::min(8 + max_rows / 8, affordable(rows, columns)));
    Cloud cloud(random, rows, count, columns, is_boolean());
    if (is_spherical()) put_on_globe(cloud.values());
    const bool sparse = random.one_in(8);
    const std::size_t one_kept_in = sparse ? random.magnitude(2 * columns) : 1;
    for (double& value : cloud.values()) {
      if (std::isnan(value) || (sparse && !random.one_in(one_kept_in))) value = 0;
      if (metric == "nan_euclidean" && random.one_in(4)) value = std::nan("");
    }
    story = text(rows, " x ", columns, ", ", count, " queries, ", cloud.story(), "; ", metric);
    const std::span<const double> values = cloud.values();
    const std::size_t type = sparse ? 6 : random.below(6);
    data = store(values.first(rows * columns), columns, type);
    queries = store(values.last(count * columns), columns, random.one_in(4) ? 0 : type);
    options.metric = metric == "taxicab" ? Taxicab{} : nearmost::metric_named(metric, parameters());
    if (is_periodic()) choose_box(values);
  }

  bool can_search_itself() const { return data.rows <= affordable(data.rows, data.columns); }
  /// If not, its distances are the same on every machine.
  bool calls_libm() const { return is_spherical() || metric == "minkowski"; }

 private:
  static std::string any_metric(Random& random) {
    if (random.one_in(4)) return "euclidean";
    if (random.one_in(3)) {
      return random.pick({"manhattan", "chebyshev", "minkowski", "cosine", "inner_product"});
    }
    const auto& table = nearmost::detail::metric_table();
    const std::size_t entry = random.below(table.size() + 1);
    return entry < table.size() ? table[entry].names[0] : "taxicab";
  }

  bool is_among(std::initializer_list<const char*> names) const {
    return std::count(names.begin(), names.end(), metric) != 0;
  }

  bool is_spherical() const { return is_among({"haversine", "great_circle"}); }

  bool is_boolean() {
    return is_among({"jaccard", "dice", "rogerstanimoto", "russellrao", "sokalsneath", "yule"}) ||
           (metric == "hamming" && random_.one_in(2));
  }

  bool is_periodic() {
    return is_among(
               {"euclidean", "sqeuclidean", "manhattan", "chebyshev", "minkowski", "seuclidean"}) &&
           random_.one_in(5);
  }

  std::size_t any_columns() {
    if (is_spherical()) return 2;
    if (random_.one_in(3)) return random_.between(1, 4);
    return random_.magnitude(metric == "mahalanobis" ? 24 : random_.one_in(3) ? 800 : 70);
  }

  /// How many queries take about a tenth of a second if no row is ruled out.
  std::size_t affordable(std::size_t rows, std::size_t columns) const {
    const std::size_t cost = calls_libm() || metric == "mahalanobis" ? 30 : 1;
    return 1 + 300'000'000 / (rows * (columns + 8) * cost);
  }

  void put_on_globe(std::vector<double>& values) {
    const double pole = metric == "haversine" ? std::numbers::pi / 2 : 90;
    const double scale = pole * random_.pick({1e-7, 0.01, 0.25, 1.0, 2.0});
    const double latitude = pole * random_.pick({0.0, 0.5, 1.0});
    const double longitude = pole * random_.pick({0.0, 2.0, -4.0});
    for (std::size_t at = 0; at < values.size(); at += 2) {
      values[at] = std::clamp(std::fma(values[at], scale, latitude), -pole, pole);
      values[at + 1] = std::fma(values[at + 1], scale, longitude);
    }
  }

  Rows store(std::span<const double> values, std::size_t columns, std::size_t type) {
    if (type == 6) return store_sparse(values, columns);
    if (type == 4) return store_as<float>(values, columns, "float32");
    const auto fits = [](double value) { return value >= 0 && value < 256; };
    if (type >= 3 && std::ranges::all_of(values, fits) && std::ranges::max(values) >= 1) {
      return store_as<std::uint8_t>(values, columns, "uint8");
    }
    return store_as<double>(values, columns, "float64");
  }

  /// With a few stored zeros.
  Rows store_sparse(std::span<const double> values, std::size_t columns) {
    using Positions = nearmost::Buffer<std::int64_t>;
    constexpr double limit = std::numeric_limits<double>::max();
    std::vector<double> kept;
    std::vector<std::int64_t> indices;
    std::vector<std::int64_t> offsets{0};
    for (std::size_t at = 0; at < values.size(); ++at) {
      if (values[at] != 0 || at % 13 == 0) {
        kept.push_back(std::clamp(values[at], -limit, limit));
        indices.push_back(static_cast<std::int64_t>(at % columns));
      }
      if ((at + 1) % columns == 0) offsets.push_back(std::ssize(kept));
    }
    story += ", sparse";
    return nearmost::detail::owned_rows(nearmost::Buffer<double>::copy_of(kept),
                                        Positions::copy_of(offsets), Positions::copy_of(indices),
                                        columns);
  }

  /// In memory of exactly its size, so that a sanitizer sees any read past the end.
  template <class T>
  Rows store_as(std::span<const double> values, std::size_t columns, const char* name) {
    const std::size_t rows = values.size() / columns;
    const std::size_t layout = random_.below(8);
    const std::size_t down = layout == 0 ? 1 : layout == 1 ? columns + 3 : columns;
    const std::size_t across = layout == 0 ? rows : 1;
    const auto stored =
        std::make_shared<std::vector<T>>((rows - 1) * down + (columns - 1) * across + 1);
    constexpr double limit = std::numeric_limits<T>::max();
    for (std::size_t r = 0; r < rows; ++r) {
      for (std::size_t c = 0; c < columns; ++c) {
        const double value = std::clamp(values[r * columns + c], -limit, limit);
        (*stored)[r * down + c * across] = static_cast<T>(value);
      }
    }
    story += text(", ", name, layout == 0 ? " by column" : layout == 1 ? " padded" : "");
    Rows table = Rows::dense(stored->data(), rows, columns);
    table.row_stride = static_cast<std::ptrdiff_t>(down);
    table.column_stride = static_cast<std::ptrdiff_t>(across);
    table.owner = stored;
    return table;
  }

  std::vector<double> weights(bool with_zeros) {
    const auto range = random_.pick<std::size_t>({1, 10, 400});
    std::vector<double> drawn(data.columns);
    for (double& weight : drawn) {
      weight = random_.power_of_two(range);
      weight *= with_zeros && random_.one_in(6) ? 0 : 1 + random_.uniform();
    }
    story += text(", weights to 2^", range);
    return drawn;
  }

  /// G G', which is singular if G has too few columns.
  std::vector<double> gram_matrix() {
    const std::size_t size = data.columns;
    std::vector<double> gram(size * size);
    std::vector<double> column(size);
    for (std::size_t rank = random_.between(size - size / 4, 2 * size); rank > 0; --rank) {
      for (double& value : column) value = random_.bell();
      for (std::size_t at = 0; at < gram.size(); ++at) {
        gram[at] = std::fma(column[at / size], column[at % size], gram[at]);
      }
    }
    return gram;
  }

  nearmost::Parameters parameters() {
    nearmost::Parameters given;
    if (metric == "minkowski") {
      const double p = random_.pick({0.3, 1.0, 1.2, 1.5, 2.0, 3.0, 4.0, 7.5, 400.0, infinity});
      story += text(", p ", p);
      given["p"] = {p};
      if (random_.one_in(2)) given["w"] = weights(true);
    }
    if (metric == "seuclidean" && !random_.one_in(3)) given["V"] = weights(false);
    if (metric == "mahalanobis" && !random_.one_in(3)) given["VI"] = gram_matrix();
    return given;
  }

  /// Boxes of about the data's own size, so that some rows wrap and some do not.
  void choose_box(std::span<const double> values) {
    story += ", periodic";
    for (std::size_t c = 0; c < data.columns; ++c) {
      const double value = std::abs(values[random_.below(data.rows) * data.columns + c]);
      const double length = value * random_.pick({0.0, 1.0, 2.0, 3.7, 1e6, 1e17});
      options.box_size.push_back(std::fmin(length, std::numeric_limits<double>::max()));
    }
  }

  Random& random_;
};

}  // namespace differential
