// Sparse rows in float32, and what their sums prove about a distance.
//
// Let B be a row's reduced norm, which is its p-norm raised to p, and let G add up a gain for each
// column that two rows share. A term is a value times its column's weight (see
// SparseMetric::terms), and a code is a term in float32. Then
//
//     V  =  B(q) + B(x) - 2 G
//
// is at most the distance raised to p. The gain of two terms is their product for p = 2, and for
// p = 1 the smaller magnitude if their signs agree; in both cases V is exact. PowerGain serves
// other p and canberra. The rest are variations. Cosine is V / 2 for rows of length 1, where a zero
// row has B = 1 too. Braycurtis is V / (B(q) + B(x)), and inner_product is -G. Chebyshev is at
// least B(x) - 2 G for a gain of |q| / 2, because the query can only shrink the row's largest value
// by its own value in that column.
//
// Let u = 2^-24, and let the rows share at most n columns. The gains' magnitudes add up to at most
// (B(q) + B(x)) / 2; chebyshev needs only its largest. Rounding the codes, multiplying and adding
// them therefore moves 2 G by at most (n + 3) u (B(q) + B(x)). The few float32 steps that follow,
// the gap between a float32 and the next, and the float64 roundings of the distance and the norms
// (of under 2^30 values) add less than 29 u of the same. Raising a code to `min_code` moves a gain
// by at most `min_code`, or by a part of u B that the 29 covers. So, with e = (n + 32) u and the
// float32 G,
//
//     V  >  (1 - e) (B(q) + B(x)) - 2 G - 4 (n + 1) min_code.
//
// A norm so large that a sum could overflow is coded as NaN, and proves nothing.
#pragma once

#include "nearmost/detail/metric/sparse.hpp"
#include "nearmost/detail/scan/sparse/postings.hpp"

namespace nearmost::detail {

/// The power of two that brings these terms to about 1.
inline int exponent_of(Row terms) {
  const double largest = largest_magnitude(terms);
  return largest == 0 ? 0 : std::clamp(std::ilogb(largest), -1000, 1000);
}

/// A row's terms in float32, divided by a power of two or, for cosine, by their length.
struct CodedRow {
  /// No nonzero value has a smaller code, so no product of two is zero or subnormal.
  static constexpr double min_code = 0x1p-60;

  std::vector<float> codes;  ///< a stored zero's code is never used
  double norm = 0;           ///< the exact reduced norm
  float coded_norm = 0;

  void assign(const SparseMetric& metric, Row terms, int exponent) {
    const bool is_cosine = metric.is(SparseMetric::Kind::cosine);
    norm = metric.reduced_norm(terms);
    if (is_cosine) exponent = in_safe_range(norm) ? 0 : exponent_of(terms);
    const double scale = exponent == 0 ? 1 : std::ldexp(1.0, -exponent);
    const double scaled = exponent == 0 ? norm : metric.reduced_norm(terms, scale);
    const double factor = is_cosine ? 1 / std::sqrt(scaled) : 1;
    coded_norm = static_cast<float>(is_cosine ? 1 : scaled < 0x1p100 ? scaled : not_a_number);
    float* out = reserve_values(codes, terms.size());
    simd::convert(terms.data(), terms.size(), out, [=]<class V>(V term, std::size_t) {
      const V size = simd::max(simd::abs(term) * scale * factor, simd::splat<V>(min_code));
      return simd::with_sign(simd::min(size, simd::splat<V>(0x1p100)), term);
    });
  }
};

/// The gain of two terms s <= t that are raised to p: half of s + t less a lower bound on what
/// their column adds to the distance, which is (t^(1/p) - s^(1/p))^p or more.
///
/// For p < 1 that is at least t - s. For p > 1 and any w in (0, 1), Hoelder's inequality makes it
/// at least w^(p-1) t - (w / (1 - w))^(p-1) s. Shrinking the first factor covers the rounding.
class PowerGain {
 public:
  explicit PowerGain(const SparseMetric& metric) {
    const double p = std::max(metric.power().p, 1.0);
    if (!metric.has_powers() || p > 64) return;  // then the bound on the column is 0
    for (std::size_t i = 0; const double w : {0.5, 0.8}) {
      lines_[i++] = {static_cast<float>(std::pow(w, p - 1) * (1 - 0x1p-19)),
                     static_cast<float>(std::pow(w / (1 - w), p - 1))};
    }
  }

  /// V is a float or a vector of them.
  template <class V>
  V operator()(V a, V b) const {
    V bound{};
    for (const auto& [of_larger, of_smaller] : lines_) {
      bound = simd::max(of_larger * simd::max(a, b) - of_smaller * simd::min(a, b), bound);
    }
    return (a + b - bound) / 2;
  }

 private:
  std::array<std::pair<float, float>, 2> lines_{};
};

/// One tile's postings with their codes, and what a search needs to know of each of its rows.
struct CodedTile {
  struct [[gnu::packed]] Entry {
    float code;
    std::uint16_t row;
  };
  using List = Postings<Entry>::List;

  std::vector<double> norms;  ///< padded to whole vectors, as are the next three arrays
  std::vector<float> coded_norms;
  /// How many values each row has, if they all equal `common_value`; otherwise NaN. The rows with a
  /// count are short enough for a float32 sum of equal gains to tell how many there were.
  std::vector<float> counts;
  Buffer<float> dense_codes;  ///< for each long list, every row's code or 0
  std::vector<List> long_lists;
  Postings<Entry> postings;
  double common_value = not_a_number;
  double min_norm = SparseMetric::large_norm;
  float max_coded_norm = 0;

  CodedTile() = default;

  /// Checks the rows.
  CodedTile(const Rows& data, Range tile, const SparseMetric& metric, int exponent,
            const ColumnFilter& wanted)
      : norms(round_up(tile.size(), simd::lanes<float>)),
        coded_norms(norms.size()),
        counts(coded_norms.size(), std::numeric_limits<float>::quiet_NaN()) {
    CodedRow coded;
    std::vector<double> scratch;
    postings = Postings<Entry>(data, tile, wanted, [&](std::uint16_t row) {
      const SparseRow stored = SparseRow::of(data, tile.begin + row);
      coded.assign(metric, metric.terms(stored, scratch), exponent);
      norms[row] = coded.norm;
      coded_norms[row] = coded.coded_norm;
      min_norm = std::min(min_norm, coded.norm);
      max_coded_norm = simd::max(coded.coded_norm, max_coded_norm);
      const Indicator indicator(stored.values);
      if (std::isnan(common_value)) common_value = indicator.value;
      if (indicator.value == common_value && indicator.count <= 1024) {
        counts[row] = static_cast<float>(indicator.count);
      }
      return [row, codes = coded.codes.data()](std::size_t i) { return Entry{codes[i], row}; };
    });
    for (std::size_t slot = 0; slot < postings.slots(); ++slot) {
      if (is_long(postings.list_at(slot))) long_lists.push_back(postings.list_at(slot));
    }
    dense_codes = Buffer<float>(long_lists.size() * padded_rows());
    std::ranges::fill(dense_codes, 0.0F);
    for (float* codes = dense_codes.data(); const List list : long_lists) {
      for (const Entry entry : list) codes[entry.row] = entry.code;
      codes += padded_rows();
    }
  }

  std::size_t padded_rows() const { return coded_norms.size(); }

  /// A long list is also stored densely, since adding a whole vector of codes costs about as much
  /// as adding two single ones.
  bool is_long(List list) const { return list.size() > padded_rows() / 8; }

  const float* dense_codes_of(List list) const {
    const auto rank = std::ranges::partition_point(
                          long_lists, [&](List other) { return other.data() < list.data(); }) -
                      long_lists.begin();
    return &dense_codes[static_cast<std::size_t>(rank) * padded_rows()];
  }

  std::size_t bytes() const {
    return postings.bytes() + 4 * dense_codes.size() + 16 * padded_rows();
  }
};

/// The bound at the top of this file, for one query.
class SparseBound {
  using Kind = SparseMetric::Kind;

 public:
  /// A row can be within some distance only if score() is not at or above `limit`.
  struct Test {
    float weight = 0;
    float limit = 0;

    /// V is a float or a vector of them.
    template <class V>
    V score(V coded_norm, V gain) const {
      return weight * coded_norm - 2 * gain;
    }
  };

  SparseBound() = default;

  /// The rows were divided by 2^exponent, and the query by 2^query_exponent. They share at most
  /// `shared` columns.
  SparseBound(const SparseMetric& metric, float coded_norm, std::size_t shared, int exponent,
              int query_exponent)
      : norm_(coded_norm),
        error_(static_cast<double>(shared + 32) * 0x1p-24),
        underflow_(4 * static_cast<double>(shared + 1) * CodedRow::min_code),
        is_ratio_(metric.is(Kind::braycurtis)),
        is_signed_(metric.is(Kind::inner_product)),
        is_loose_(metric.has_powers() || metric.is(Kind::canberra) || metric.is(Kind::chebyshev)),
        power_(metric.is(Kind::norm) ? metric.power() : Power(1)) {
    weight_ = (is_signed_ ? 0 : 1) - error_;
    offset_ = (metric.is(Kind::chebyshev) ? -error_ : weight_) * norm_ - underflow_;
    if (metric.power().whole == 2 && !metric.is(Kind::norm)) exponent += query_exponent;
    if (metric.is(Kind::cosine) || is_signed_) --exponent;
    // The scale may be a power of two that a double cannot hold, so it is applied in two halves.
    scale_ = {std::ldexp(1.0, exponent / 2), std::ldexp(1.0, exponent - exponent / 2)};
  }

  /// At most the distance to a row.
  double lower_bound(float coded_norm, float gain) const {
    const double value = weight_ * coded_norm - 2.0 * gain + offset_;
    if (is_ratio_) return simd::max(value / (norm_ + coded_norm), 0.0);
    return simd::max(to_distance(value), is_signed_ ? -infinity : 0);
  }

  Test test(double distance) const {
    const double ratio = is_ratio_ ? std::clamp(distance, 0.0, 1.0) : 0;
    const double limit = (is_ratio_ ? ratio * norm_ : from_distance(distance)) - offset_;
    return {static_cast<float>(weight_ - ratio),
            static_cast<float>(std::clamp(limit, -0x1p120, 0x1p120))};
  }

  /// About how far lower_bound() falls short of the distance, for rows up to this norm.
  double underestimate(float coded_norm) const {
    if (is_ratio_) return 4 * error_;
    const double error = to_distance(2 * (error_ * (norm_ + coded_norm) + underflow_));
    return is_loose_ ? infinity : simd::min(error + 4 * tiny, infinity);
  }

 private:
  /// Covers a distance or a term that was rounded among the subnormals.
  static constexpr double tiny = std::numeric_limits<double>::min();
  static constexpr double largest = std::numeric_limits<double>::max();

  /// Errs low. Squares are scaled after their root, and other powers before it. The margin of 2^-40
  /// covers pow(), whose rounded exponent 1 / p costs up to 745 roundings.
  double to_distance(double value) const {
    if (power_.whole == 2) value = std::sqrt(std::max(value, 0.0));
    value = value * scale_.first * scale_.second - tiny;
    if (power_.whole == 1 || power_.whole == 2) return value;
    return power_.root(std::clamp(value, 0.0, largest)) * (1 - 0x1p-40) - tiny;
  }

  /// The inverse, which errs high. An inner product that overflowed stands for any that is as
  /// large.
  double from_distance(double distance) const {
    double value = std::max(distance, -largest) + tiny;
    if (power_.whole != 1 && power_.whole != 2) {
      value = power_(std::max(value, 0.0) * (1 + 0x1p-40)) + tiny;
    }
    value = value / scale_.first / scale_.second;
    return power_.whole == 2 ? value * std::abs(value) : value;
  }

  double norm_ = 0;
  double error_ = 0;
  double underflow_ = 0;
  bool is_ratio_ = false;
  bool is_signed_ = false;
  bool is_loose_ = false;
  Power power_{1};
  double weight_ = 0;
  double offset_ = 0;
  std::pair<double, double> scale_;
};

}  // namespace nearmost::detail
