// The parts of the core that take long to compile. Each is compiled once, apart from pybind11.
#pragma once

#include <string>

#include "nearmost/count_pairs.hpp"
#include "nearmost/detail/io/sections.hpp"
#include "nearmost/searchable.hpp"

namespace nearmost::python {

Searchable build_index(const Rows& data, const Options& options);
PairCounts count_tree_pairs(const Searchable& index, const Queries& queries,
                            std::span<const double> radii, const PairOptions& options);
Buffer<std::int64_t> list_tree_pairs(const Searchable& index, double radius,
                                     const SearchOptions& options);

Searchable decode_index(const detail::SectionReader& sections);
/// The rows of a saved scan, whatever its metric.
Rows decode_rows(const detail::SectionReader& sections);

Metric make_fitted_metric(const std::string& name, const Parameters& parameters);
Metric make_metric(const std::string& name, const Parameters& parameters);
bool is_boolean(const std::string& metric);

}  // namespace nearmost::python
