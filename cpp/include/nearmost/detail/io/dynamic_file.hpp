// A dynamic index as the sections of a saved file: its settings, and its live rows with their ids.
#pragma once

#include "nearmost/detail/dynamic/dynamic_state.hpp"
#include "nearmost/detail/io/decode.hpp"

namespace nearmost::detail {

/// The section "dynamic".
struct DynamicSummary {
  std::int64_t next_id = 0;
  Algorithm algorithm = Algorithm::automatic;
  NanPolicy nan_policy = NanPolicy::raise;
  std::array<std::uint8_t, 6> zeros = {};
};

inline SectionWriter encode(const Snapshot& index, Job& job) {
  const Options& options = index.builder().options();
  const Records records = index.records(job);
  const Summary summary{.rows = index.size(),
                        .columns = index.columns(),
                        .leaf_size = options.leaf_size,
                        .element = records.rows.element};
  const DynamicSummary dynamic{index.next_id(), options.algorithm, options.nan_policy};
  SectionWriter sections;
  add_metric(sections, index);
  add_rows(sections, records.rows, job);
  sections.add_copy<Summary>("index", {&summary, 1});
  sections.add_copy<DynamicSummary>("dynamic", {&dynamic, 1});
  sections.add("dynamic.ids", records.ids);
  sections.add("groups", records.groups);
  return sections;
}

/// Adds the saved rows to an empty index, which checks them and their ids.
inline std::shared_ptr<DynamicState> decode_dynamic(const SectionReader& sections,
                                                    Decoder::MetricSource metrics,
                                                    const Progress& progress) {
  if (!is_dynamic(sections)) throw_invalid("this is a saved Index, not a DynamicIndex; use load");
  const Decoder decoder(sections);
  const DynamicSummary dynamic = sections.setting<DynamicSummary>("dynamic", 1)[0];
  if (dynamic.next_id < 0 || dynamic.algorithm > Algorithm::ball_tree ||
      dynamic.nan_policy > NanPolicy::omit) {
    throw_corrupt("its settings are not valid");
  }
  Parameters parameters = decoder.parameters();
  parameters.erase("longest");  // later rows may be longer
  const Options options{.metric = metrics(sections.word("metric"), parameters),
                        .algorithm = dynamic.algorithm,
                        .leaf_size = decoder.summary().leaf_size,
                        .box_size = parameters["box_size"],
                        .nan_policy = dynamic.nan_policy};
  const Rows rows = decoder.rows();
  const auto state =
      std::make_shared<DynamicState>(Rows{.columns = rows.columns}, options, dynamic.next_id);
  state->add(
      rows, sections.array<std::int64_t>("dynamic.ids", rows.rows),
      sections.array<std::int64_t>("groups", sections.bytes_of("groups") > 0 ? rows.rows : 0),
      progress);
  return state;
}

}  // namespace nearmost::detail
