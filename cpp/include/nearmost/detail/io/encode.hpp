// Turns an index into the sections of a saved file. See docs/file-format.md.
#pragma once

#include "nearmost/detail/io/sections.hpp"
#include "nearmost/detail/query/row_options.hpp"
#include "nearmost/detail/scan/scan_index.hpp"
#include "nearmost/detail/scan/table_index.hpp"
#include "nearmost/detail/tree/stored_tree.hpp"

namespace nearmost::detail {

/// The section "index".
struct Summary {
  std::uint64_t rows = 0;
  std::uint64_t columns = 0;
  std::uint64_t leaf_size = 0;
  double scale = 1;
  Algorithm algorithm = Algorithm::brute;
  Element element = Element::float64;
  std::uint8_t sparse = 0;
  std::array<std::uint8_t, 5> zeros = {};
};

inline void add_rows(SectionWriter& sections, const Rows& given, Job& job) {
  if (given.is_packed()) return add_rows(sections, given.bytes_of_bits(), job);
  const Rows rows = given.is_sparse() || given.is_contiguous() ? given : copy_rows(given, job);
  const auto add = [&]<class T>(const char* name, const T* first, std::size_t count) {
    sections.add(name, Buffer<const T>(rows.owner, first, count));
  };
  rows.typed([&](const auto* values) { add("rows.values", values, rows.stored_values()); });
  if (!rows.is_sparse()) return;
  add("rows.offsets", rows.offsets, rows.rows + 1);
  add("rows.indices", rows.indices, rows.stored_values());
}

inline void add_codes(SectionWriter& sections, const StoredCodes& codes) {
  sections.add_copy<StoredCodes::Settings>("codes", {&codes.settings, 1});
  sections.add("codes.centre", codes.centre);
  sections.add("codes.basis", codes.basis);
  sections.add("codes.panels", codes.panels);
  sections.add("cells.centroids", codes.cells.centroids);
  sections.add("cells.starts", codes.cells.starts);
  sections.add("cells.order", codes.cells.order);
  sections.add("cells.offsets", codes.cells.offsets);
  sections.add("cells.slopes", codes.cells.slopes);
}

/// Empty for a user's metric.
inline std::string metric_name(const IndexImpl& impl) {
  if (impl.space() != nullptr) return impl.space()->metric().name();
  if (const auto* wrapper = dynamic_cast<const WrappingIndex*>(&impl))
    return metric_name(wrapper->inner());
  return dynamic_cast<const PrecomputedIndex*>(&impl) != nullptr ? "precomputed" : "";
}

inline void add_metric(SectionWriter& sections, const IndexImpl& impl) {
  sections.add_copy<char>("metric", metric_name(impl));
  if (impl.space() == nullptr) return;
  for (const auto& [name, values] : impl.space()->metric().parameters()) {
    sections.add_copy<double>("metric." + name, values);
  }
}

/// The result borrows the index's arrays.
inline SectionWriter encode(const IndexImpl& impl, Job& job) {
  if (const auto* omitting = dynamic_cast<const OmittingIndex*>(&impl)) {
    SectionWriter sections = encode(omitting->inner(), job);
    const std::uint64_t size = impl.size();
    sections.add_copy<std::uint64_t>("omit.size", {&size, 1});
    sections.add("omit.numbers", omitting->numbers());
    return sections;
  }
  if (const auto* grouped = dynamic_cast<const GroupedIndex*>(&impl)) {
    SectionWriter sections = encode(grouped->inner(), job);
    sections.add("groups", grouped->groups());
    return sections;
  }
  SectionWriter sections;
  Summary summary{.rows = impl.size(), .columns = impl.columns(), .algorithm = impl.algorithm()};
  add_metric(sections, impl);
  if (impl.space() != nullptr) summary.scale = impl.space()->scale();
  const auto* stored = dynamic_cast<const StoredTree*>(&impl);
  if (stored != nullptr) {
    const Tree& tree = stored->tree();
    summary.leaf_size = tree.leaf_size;
    sections.add("tree.nodes", tree.nodes);
    sections.add("tree.order", tree.order);
    sections.add("tree.points", tree.points.wide);
    sections.add("tree.boxes", tree.boxes.wide);
    sections.add("tree.points32", tree.points.narrow);
    sections.add("tree.boxes32", tree.boxes.narrow);
    sections.add("tree.balls", tree.balls);
  }
  if (const auto* scan = dynamic_cast<const ScanIndex*>(&impl)) {
    if (const StoredCodes* codes = scan->stored_codes()) add_codes(sections, *codes);
  }
  const Rows rows = stored != nullptr ? stored->originals() : impl.rows(job);
  summary.element = rows.element;
  summary.sparse = rows.is_sparse() ? 1 : 0;
  if (rows.rows > 0) add_rows(sections, rows, job);
  sections.add_copy<Summary>("index", {&summary, 1});
  return sections;
}

}  // namespace nearmost::detail
