// Generated points that are hard on a search. Products are summed with std::fma, so that compile
// flags change no value.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "random.hpp"

namespace differential {

/// The indexed rows, followed by the queries.
class Cloud {
 public:
  Cloud(Random& random, std::size_t indexed, std::size_t queries, std::size_t columns, bool binary)
      : random_(random),
        indexed_(indexed),
        rows_(indexed + queries),
        columns_(columns),
        values_(rows_ * columns) {
    shape(binary ? 0 : random_.below(11));
    if (happens(4, "duplicates")) duplicate();
    if (binary && !random_.one_in(4)) return;
    if (happens(8, "column scales")) scale_columns(random_.pick<std::size_t>({3, 30, 600}));
    if (happens(6, "offsets")) shift_columns();
    if (happens(12, "a constant column")) flatten_column();
    if (happens(8, "outliers")) throw_out(0, indexed_);
    if (happens(8, "far queries")) throw_out(indexed_, queries);
    if (happens(4, "rescaled")) rescale();
  }

  std::span<double> row(std::size_t r) { return {&values_[r * columns_], columns_}; }
  std::vector<double>& values() { return values_; }
  const std::string& story() const { return story_; }

 private:
  template <class Value>
  void fill(const char* name, Value value) {
    story_ = name;
    for (std::size_t r = 0; r < rows_; ++r) {
      for (std::size_t c = 0; c < columns_; ++c) row(r)[c] = value(r, c);
    }
  }

  std::vector<double> bells(std::size_t count) {
    std::vector<double> drawn(count);
    for (double& value : drawn) value = random_.bell();
    return drawn;
  }

  void shape(std::size_t kind) {
    const std::size_t few = random_.between(1, 12);
    const auto level = [&](std::size_t levels) {
      return static_cast<double>(random_.below(levels));
    };
    switch (kind) {
      case 0:
        return fill("bits", [&](auto, auto) { return random_.one_in(few + 1) ? 1.0 : 0.0; });
      case 1:
        return fill("uniform", [&](auto, auto) { return random_.uniform(); });
      case 2:
        return fill("normal", [&](auto, auto) { return random_.bell(); });
      case 3:
        return fill("grid", [&](auto, auto) { return level(few); });
      case 4:
        return fill("tenths", [&](auto, auto) { return level(few + 1) / 10; });
      case 5:
        return fill("bytes", [&](auto, auto) { return level(256); });
      case 6:
        return fill("sorted", [&](auto r, auto c) { return static_cast<double>(r / (few + c)); });
      case 7:
        return fill("heavy tails", [&](auto, auto) {
          const double size = random_.power_of_two(few * few);
          return size * random_.bell();
        });
      case 8:
        return clusters(few);
      case 9:
        return sheet(few);
      default:
        return shell();
    }
  }

  void clusters(std::size_t count) {
    const std::vector<double> centres = bells(count * columns_);
    const double spread = random_.pick({0.1, 1e-3, 1e-8, 1e-15});
    fill("clusters", [&](std::size_t r, std::size_t c) {
      return std::fma(spread, random_.bell(), centres[r % count * columns_ + c]);
    });
  }

  void sheet(std::size_t rank) {
    const std::vector<double> axes = bells(rank * columns_);
    const std::vector<double> places = bells(rank * rows_);
    const double noise = random_.pick({0.0, 1e-6, 0.05});
    fill("sheet", [&](std::size_t r, std::size_t c) {
      double value = noise * random_.bell();
      for (std::size_t a = 0; a < rank; ++a) {
        value = std::fma(places[r * rank + a], axes[c * rank + a], value);
      }
      return value;
    });
  }

  /// Rows whose distances from a query at the centre differ by rounding alone.
  void shell() {
    std::vector<double> pattern = bells(columns_);
    fill("shell", [&](std::size_t r, std::size_t c) {
      if (r >= indexed_ && r % 2 == 0) return 0.0;
      std::swap(pattern[c], pattern[random_.between(c, columns_ - 1)]);
      return random_.one_in(2) ? pattern[c] : -pattern[c];
    });
  }

  bool happens(std::size_t one_in, const char* name) {
    if (!random_.one_in(one_in)) return false;
    (story_ += ", ") += name;
    return true;
  }

  void duplicate() {
    const std::size_t sources = random_.magnitude(indexed_);
    const bool nudged = random_.one_in(3);
    for (std::size_t r = sources; r < rows_; ++r) {
      if (random_.one_in(4)) continue;
      std::ranges::copy(row(random_.below(sources)), row(r).begin());
      double& value = row(r)[random_.below(columns_)];
      if (nudged) value = std::nextafter(value, 0.5);
    }
  }

  void scale_columns(std::size_t range) {
    for (std::size_t c = 0; c < columns_; ++c) {
      const double factor = random_.power_of_two(range);
      for (std::size_t r = 0; r < rows_; ++r) row(r)[c] *= factor;
    }
  }

  void shift_columns() {
    const double offset = random_.pick({100.0, -1e6, 1.7e9, 1e15});
    const std::size_t step = random_.one_in(2) ? 1 : columns_;
    for (std::size_t at = 0; at < values_.size(); at += step) values_[at] += offset;
  }

  void flatten_column() {
    const std::size_t c = random_.below(columns_);
    for (std::size_t r = 0; r < indexed_; ++r) row(r)[c] = row(0)[c];
  }

  void throw_out(std::size_t first, std::size_t count) {
    const double factor = random_.pick({3.0, 100.0, 1e6, 1e30, 1e160, 1e300, 1e-170, 0.0});
    for (std::size_t left = random_.magnitude(count); left > 0; --left) {
      const std::span<double> chosen = row(first + random_.below(count));
      for (double& value : random_.one_in(2) ? chosen : chosen.last(1)) value *= factor;
    }
  }

  /// The powers sit where squares, or float32 values, begin to over- and underflow.
  void rescale() {
    const double factor =
        random_.pick({5e-324, 1e-320, 1e-308, 1e-200, 1e-160, 1e-140, 1e-99, 1e-42, 1e-21, 1e-3,
                      255.0, 1e19, 1e38, 1e99, 1e150, 1e154, 1e200, 1e300, 1e308});
    for (double& value : values_) value *= factor;
  }

  Random& random_;
  std::size_t indexed_;
  std::size_t rows_;
  std::size_t columns_;
  std::vector<double> values_;
  std::string story_;
};

}  // namespace differential
