// The trees and the scans.
#include "list_pairs.hpp"
#include "native.hpp"
#include "nearmost/count_pairs.hpp"
#include "nearmost/detail/io/decode.hpp"
#include "nearmost/index.hpp"

namespace nearmost::python {

Searchable build_index(const Rows& data, const Options& options) { return Index(data, options); }

Searchable decode_index(const detail::SectionReader& sections) {
  return Searchable(detail::Decoder(sections).index(make_fitted_metric));
}

Rows decode_rows(const detail::SectionReader& sections) { return detail::Decoder(sections).rows(); }

PairCounts count_tree_pairs(const Searchable& index, const Queries& queries,
                            std::span<const double> radii, const PairOptions& options) {
  return count_pairs(index, queries, radii, options);
}

Buffer<std::int64_t> list_tree_pairs(const Searchable& index, double radius,
                                     const SearchOptions& options) {
  return detail::list_pairs(index.impl(), radius, options);
}

}  // namespace nearmost::python
