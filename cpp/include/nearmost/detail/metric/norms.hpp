// The metrics that are plain norms of a difference, and so their own embedding.
#pragma once

#include "nearmost/detail/metric/metric.hpp"

namespace nearmost {
namespace detail {

template <Norm Kind, MetricTraits::Reduced Reduced = MetricTraits::Reduced::distance>
struct PlainNorm {
  static void describe(MetricTraits& traits) {
    traits.depends_on_gaps = true;
    traits.reduced = Reduced;
    traits.embedding = Embedding{Kind, traits.columns};
  }
};

}  // namespace detail

struct Euclidean : detail::PlainNorm<detail::Norm::l2, detail::MetricTraits::Reduced::square> {
  static constexpr const char* registered_name = "euclidean";
  static detail::SparseForm sparse_form() { return detail::SparseForm::norm(2); }

  double operator()(Row a, Row b) const {
    return detail::length(a.size(), [a, b](auto at) { return at(a) - at(b); });
  }
};

struct SquaredEuclidean : detail::PlainNorm<detail::Norm::l2> {
  static constexpr const char* registered_name = "sqeuclidean";
  static detail::SparseForm sparse_form() { return {detail::SparseForm::Kind::sqeuclidean, 2}; }

  double operator()(Row a, Row b) const {
    const double sum =
        detail::sum_columns(a.size(), [&](auto at) { return detail::square(at(a) - at(b)); });
    return detail::in_safe_range(sum) ? sum : detail::square(Euclidean{}(a, b));
  }

  static double to_norm(double distance, double /*size*/) {
    return std::sqrt(std::max(distance, 0.0));
  }
};

struct Manhattan : detail::PlainNorm<detail::Norm::l1> {
  static constexpr const char* registered_name = "manhattan";
  static detail::SparseForm sparse_form() { return detail::SparseForm::norm(1); }

  double operator()(Row a, Row b) const {
    return detail::sum_columns(a.size(), [&](auto at) { return simd::abs(at(a) - at(b)); });
  }
};

struct Chebyshev : detail::PlainNorm<detail::Norm::max> {
  static constexpr const char* registered_name = "chebyshev";
  static detail::SparseForm sparse_form() { return detail::SparseForm::norm(detail::infinity); }

  double operator()(Row a, Row b) const {
    return detail::max_columns(a.size(), [&](auto at) { return simd::abs(at(a) - at(b)); });
  }
};

}  // namespace nearmost
