// Turns any metric type, a user's included, into a FittedMetric.
//
// A metric type needs only `double operator()(Row, Row) const`. A built-in one also has a
// `registered_name` and a line in registry.hpp, and may have any of these members:
//
//   triangle_inequality         If true, a ball tree prunes with the distance itself.
//   fit(FitData)                Checks its parameters against the data, or estimates them. Comes
//                               first, and is the only member that may change the metric.
//   describe(MetricTraits&)     Sets the traits that the members below do not imply.
//   parameters()                What a saved index stores: enough to fit it again without rows.
//   check(Row, Role, number)    Refuses a row outside its domain. Sets `restricts_values`.
//   prepare(span<double>)       Rewrites a row once, before any other member but check() sees it.
//   embed(Row, Role, point)     The three parts of the promise in embedding.hpp, for a metric whose
//   query_bounds(row, point)    describe() sets `embedding`. By default a row is its own point,
//   to_norm(distance, size)     there is no slack, and the distance is the norm.
//   lower_bounds(Row, rows)     Quick bounds to InterleavedRows, NaN only where the distance is.
//   from_overlap(Overlap)       The distance between rows of zeros and ones. Sets `counts_bits`.
//   overlap_limit(distance)     A linear test on an Overlap, for a distance in [0, 1).
//   sparse_form()               Lets sparse rows be measured by their stored values alone.
//   unweighted(Row, Row)        For a sparse form: the distance if every column factor were 1.
#pragma once

#include "nearmost/detail/metric/fitted_metric.hpp"

namespace nearmost {

/// A copyable function of two rows. It is called from many threads at once. Declaring
/// `static constexpr bool triangle_inequality = true` lets a ball tree prune with it.
template <class M>
concept Distance = requires(const M& metric, Row row) {
  { metric(row, row) } -> std::convertible_to<double>;
} && std::copy_constructible<M>;  // last, or asking whether Metric can be copied would recurse

namespace detail {

template <class M>
constexpr const char* registered_name() {
  if constexpr (requires { M::registered_name; }) return M::registered_name;
  return "";
}

template <class M>
concept HasSparseForm = requires(const M& metric) { SparseForm(metric.sparse_form()); };

/// Fills in whatever the metric type M leaves out.
template <Distance M>
class FittedMetricAdapter final : public FittedMetric {
 public:
  FittedMetricAdapter(M metric, const FitData& data) : metric_(std::move(metric)) {
    if constexpr (requires { metric_.fit(data); }) metric_.fit(data);
    traits_ = {.columns = data.columns(),
               .prepared_columns = data.columns(),
               .prepares = prepares,
               .embeds = embeds,
               .restricts_values = restricts_values,
               .counts_bits = counts_bits,
               .has_lower_bounds = has_lower_bounds};
    if constexpr (is_built_in) traits_.min_distance = 0;
    if constexpr (HasSparseForm<M>) traits_.sparse_form = metric_.sparse_form();
    if constexpr (requires { M::triangle_inequality; }) {
      traits_.triangle_inequality = M::triangle_inequality;
    }
    if constexpr (requires { metric_.describe(traits_); }) metric_.describe(traits_);
  }

  std::string name() const override { return registered_name<M>(); }

  Parameters parameters() const override {
    if constexpr (requires { Parameters(metric_.parameters()); }) return metric_.parameters();
    return {};
  }

  void check(const double* row, Role role, std::size_t number) const override {
    if constexpr (restricts_values) metric_.check(Row(row, traits_.columns), role, number);
  }

  void prepare(double* rows, std::size_t count) const override {
    if constexpr (prepares) {
      for (std::size_t i = 0; i < count; ++i) {
        metric_.prepare(std::span(rows + i * traits_.prepared_columns, traits_.prepared_columns));
      }
    }
  }

  void distances(const double* query, const double* rows, const Id* chosen, std::size_t count,
                 double* out) const override {
    // A user's metric could call into any amount of code, which must not all be inlined.
    const std::size_t width = traits_.prepared_columns;
    if constexpr (is_built_in) {
      inlined_distances(Row(query, width), rows, chosen, count, out);
    } else {
      each_distance(Row(query, width), rows, chosen, count, out);
    }
  }

  void embed(const double* rows, std::size_t count, Role role, double* points) const override {
    if constexpr (embeds) {
      if (traits_.embeds) {
        const std::size_t columns = traits_.embedding->columns;
        for (std::size_t i = 0; i < count; ++i) {
          metric_.embed(Row(rows + i * traits_.prepared_columns, traits_.prepared_columns), role,
                        points + i * columns);
        }
        return;
      }
    }
    std::copy_n(rows, count * traits_.prepared_columns, points);
  }

  QueryBounds query_bounds(const double* query, const double* point) const override {
    if constexpr (requires(Row row) { QueryBounds(metric_.query_bounds(row, row)); }) {
      return metric_.query_bounds(Row(query, traits_.prepared_columns),
                                  Row(point, traits_.embedding->columns));
    }
    return {};
  }

  double to_norm(double distance, double size) const override {
    if constexpr (requires { metric_.to_norm(distance, size); })
      return metric_.to_norm(distance, size);
    return std::max(distance, 0.0);
  }

  void from_overlap(std::int32_t ones, const std::int32_t* row_ones, const std::int32_t* both,
                    std::size_t count, double* out) const override {
    if constexpr (counts_bits) {
      const auto columns = static_cast<double>(traits_.columns);
      for (std::size_t i = 0; i < count; ++i) {
        out[i] = M::from_overlap({static_cast<double>(both[i]), static_cast<double>(ones),
                                  static_cast<double>(row_ones[i]), columns});
      }
    }
  }

  OverlapLimit overlap_limit(double distance) const override {
    if constexpr (requires { M::overlap_limit(distance); }) return M::overlap_limit(distance);
    return {};
  }

  void lower_bounds(const double* query, const double* rows, std::size_t count,
                    double* out) const override {
    if constexpr (has_lower_bounds) {
      const std::size_t width = traits_.prepared_columns;
      for (std::size_t i = 0; i < count; i += simd::lanes<double>) {
        simd::store(out + i,
                    metric_.lower_bounds(Row(query, width), InterleavedRows{rows + i * width}));
      }
    }
  }

  double merged_distance(double* a, double* b, std::size_t size) const override {
    double distance = not_a_number;
    if constexpr (requires(Row row) { metric_.unweighted(row, row); }) {
      distance = metric_.unweighted(Row(a, size), Row(b, size));
    } else if constexpr (HasSparseForm<M>) {
      size += traits_.prepared_columns - traits_.columns;
      if constexpr (prepares) {
        for (double* row : {a, b}) metric_.prepare(std::span(row, size));
      }
      inlined_distances(Row(a, size), b, nullptr, 1, &distance);
    }
    return distance;
  }

 private:
  void each_distance(Row query, const double* rows, const Id* chosen, std::size_t count,
                     double* out) const {
    for (std::size_t i = 0; i < count; ++i) {
      const double* row = rows + (chosen == nullptr ? i : chosen[i]) * query.size();
      out[i] = metric_(query, Row(row, query.size()));
    }
  }

  [[gnu::flatten, gnu::noinline]] void inlined_distances(Row query, const double* rows,
                                                         const Id* chosen, std::size_t count,
                                                         double* out) const {
    each_distance(query, rows, chosen, count, out);
  }

  static constexpr bool is_built_in = *registered_name<M>() != 0;
  static constexpr bool has_lower_bounds =
      requires(const M m, Row row) { m.lower_bounds(row, InterleavedRows{}); };
  static constexpr bool prepares = requires(const M m, std::span<double> row) { m.prepare(row); };
  static constexpr bool embeds =
      requires(const M m, Row row, double* out) { m.embed(row, Role::data, out); };
  static constexpr bool restricts_values =
      requires(const M m, Row row) { m.check(row, Role::data, 0); };
  static constexpr bool counts_bits = requires(Overlap overlap) { M::from_overlap(overlap); };

  M metric_;
};

/// Every use of a metric type's code goes through here, so that one explicit instantiation of this
/// function compiles all of it.
template <Distance M>
std::shared_ptr<const FittedMetric> fit_metric(const M& metric, const FitData& data) {
  return std::make_shared<const FittedMetricAdapter<M>>(metric, data);
}

}  // namespace detail

/// Holds any Distance.
class Metric {
 public:
  template <Distance M>
  Metric(M metric)
      : name_(detail::registered_name<M>()),
        has_sparse_form_(detail::HasSparseForm<M>),
        fit_([held = std::move(metric)](const detail::FitData& data) {
          return detail::fit_metric<M>(held, data);
        }) {}

  /// Empty for a user's metric.
  const char* name() const { return name_; }
  bool has_sparse_form() const { return has_sparse_form_; }

  std::shared_ptr<const detail::FittedMetric> fit(const detail::FitData& data) const {
    return fit_(data);
  }

 private:
  const char* name_;
  bool has_sparse_form_;
  std::function<std::shared_ptr<const detail::FittedMetric>(const detail::FitData&)> fit_;
};

}  // namespace nearmost
