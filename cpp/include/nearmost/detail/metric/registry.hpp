// The table of built-in metrics by name, for Python and for saved indexes.
#pragma once

#include <string_view>

#include "nearmost/detail/metric/angular.hpp"
#include "nearmost/detail/metric/boolean.hpp"
#include "nearmost/detail/metric/inner_product.hpp"
#include "nearmost/detail/metric/mahalanobis.hpp"
#include "nearmost/detail/metric/nan_euclidean.hpp"
#include "nearmost/detail/metric/ratios.hpp"
#include "nearmost/detail/metric/spherical.hpp"
#include "nearmost/detail/metric/weighted_norms.hpp"

namespace nearmost::detail {

struct MetricEntry {
  std::vector<std::string> names;       ///< the metric's own, then its aliases
  std::vector<std::string> parameters;  ///< those that a user may give
  Metric (*make)(const Parameters&);
  bool boolean = false;  ///< reads only whether a value is zero
};

inline std::vector<double> values_of(const Parameters& given, const std::string& name) {
  const auto found = given.find(name);
  return found == given.end() ? std::vector<double>{} : found->second;
}

inline double number_of(const Parameters& given, const std::string& name, double otherwise) {
  const std::vector<double> values = values_of(given, name);
  if (values.size() > 1) throw_invalid(name, " must be one number, but has ", values.size());
  return values.empty() ? otherwise : values[0];
}

inline Metric make_minkowski(const Parameters& given) {
  const double p = number_of(given, "p", 2);
  const std::vector<double> weights = values_of(given, "w");
  if (weights.empty() && p == 1) return Manhattan{};
  if (weights.empty() && p == 2) return Euclidean{};
  if (weights.empty() && p == infinity) return Chebyshev{};
  return Minkowski(p, weights);
}

/// For a metric without parameters.
template <class M>
MetricEntry entry_for(std::vector<std::string> aliases = {}) {
  aliases.insert(aliases.begin(), M::registered_name);
  const auto make = [](const Parameters&) -> Metric { return M{}; };
  return {aliases, {}, make, std::is_base_of_v<Boolean<M>, M>};
}

inline const std::vector<MetricEntry>& metric_table() {
  using P = const Parameters&;
  static const std::vector<MetricEntry> table = {
      entry_for<Euclidean>({"l2"}),
      entry_for<SquaredEuclidean>(),
      entry_for<Manhattan>({"cityblock", "l1"}),
      entry_for<Chebyshev>({"infinity"}),
      {{"minkowski", "p"}, {"p", "w"}, make_minkowski},
      {{"seuclidean"},
       {"V"},
       [](P p) -> Metric {
         return StandardizedEuclidean(values_of(p, "V"), values_of(p, "units"));
       }},
      {{"mahalanobis"}, {"V", "VI"}, [](P p) -> Metric { return Mahalanobis(p); }},
      entry_for<Cosine>(),
      entry_for<Correlation>(),
      {{"inner_product"},
       {},
       [](P p) -> Metric { return InnerProduct(number_of(p, "longest", 0)); }},
      entry_for<Haversine>(),
      entry_for<GreatCircle>(),
      entry_for<Canberra>(),
      entry_for<BrayCurtis>(),
      entry_for<NanEuclidean>(),
      entry_for<Hamming>(),
      entry_for<Jaccard>(),
      entry_for<Dice>(),
      entry_for<RogersTanimoto>({"sokalmichener"}),
      entry_for<RussellRao>(),
      entry_for<SokalSneath>(),
      entry_for<Yule>(),
  };
  return table;
}

inline std::string joined(const std::vector<std::string>& words) {
  std::string text;
  for (const std::string& word : words) text += (text.empty() ? "" : ", ") + word;
  return text.empty() ? "none" : text;
}

inline const MetricEntry& metric_entry(std::string_view name) {
  std::vector<std::string> known;
  for (const MetricEntry& entry : metric_table()) {
    if (std::count(entry.names.begin(), entry.names.end(), name) != 0) return entry;
    known.insert(known.end(), entry.names.begin(), entry.names.end());
  }
  std::sort(known.begin(), known.end());
  throw_invalid("unknown metric '", name, "'; the valid names are: ", joined(known));
}

/// The metric with the name and the parameters that a fitted one reported.
inline Metric fitted_metric(const std::string& name, const Parameters& parameters) {
  if (name == Mahalanobis::registered_name && parameters.contains("factor")) {
    return Mahalanobis({{"factor", values_of(parameters, "factor")}});
  }
  return metric_entry(name).make(parameters);
}

}  // namespace nearmost::detail
