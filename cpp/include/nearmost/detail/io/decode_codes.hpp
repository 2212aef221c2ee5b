// Reads a scan's stored codes and cells, after checking that no search could leave their arrays.
#pragma once

#include "nearmost/detail/io/sections.hpp"
#include "nearmost/detail/scan/quantized/panels.hpp"

namespace nearmost::detail {

inline void check_permutation(std::span<const Id> order, Job& job) {
  std::vector<bool> seen(order.size());
  for_pieces(order, job, [&](std::span<const Id> piece) {
    for (const Id row : piece) {
      if (row >= seen.size() || seen[row]) throw_corrupt("row ", row, " is repeated or unknown");
      seen[row] = true;
    }
  });
}

inline CellArrays read_cells(const SectionReader& sections, std::size_t rows, std::size_t columns) {
  if (sections.bytes_of("cells.starts") == 0) return {};
  const std::size_t count = sections.bytes_of("cells.starts") / sizeof(Id) - 1;
  if (count == 0 || count % CellArrays::step != 0 || count > 1U << 20U) {
    throw_corrupt("it has ", count, " cells");
  }
  const CellArrays cells{
      sections.array<std::int16_t>("cells.centroids", count * code_stride(columns)),
      sections.setting<Id>("cells.starts", count + 1), sections.array<Id>("cells.order", rows),
      sections.array<float>("cells.offsets", count * count),
      sections.array<float>("cells.slopes", count * count)};
  if (cells.starts[0] != 0 || cells.starts[count] != rows ||
      !std::ranges::is_sorted(cells.starts)) {
    throw_corrupt("its cells do not divide its rows");
  }
  if (sections.checks_arrays()) check_permutation(cells.order, sections.job());
  return cells;
}

/// Nothing if the file has no codes, or if another SIMD level laid them out.
inline std::optional<StoredCodes> read_codes(const SectionReader& sections,
                                             const MetricSpace& space, const Rows& data) {
  if (sections.bytes_of("codes") == 0) return {};
  StoredCodes codes;
  codes.settings = sections.setting<StoredCodes::Settings>("codes", 1)[0];
  const auto& [scale, error, radius, share, layout, plan, zeros] = codes.settings;
  if (layout != panel_layout) return {};
  const auto& embedding = space.traits().embedding;
  const bool is_projected = plan == Plan::projected_int8 || plan == Plan::projected_int16;
  const std::size_t rank = sections.bytes_of("codes.basis") / sizeof(float) / space.point_columns();
  const auto is_moderate = [](double value) { return value > 1e-140 && value < 1e140; };
  if (!embedding || plan < Plan::projected_int8 || plan > Plan::int16 || !is_moderate(scale) ||
      !is_moderate(error) || !(share >= 0 && share <= 1) ||
      embedding->columns > max_quantized_columns ||
      (is_projected && (rank == 0 || rank > 256 || rank % 16 != 0 || !is_moderate(radius))) ||
      (embedding->norm != Norm::l2 && (is_projected || sections.bytes_of("cells.starts") > 0))) {
    throw_corrupt("the settings of its codes are not valid");
  }
  codes.centre = sections.setting<double>("codes.centre", embedding->columns);
  codes.basis = sections.array<float>("codes.basis", is_projected ? rank * embedding->columns : 0);
  const std::size_t size = with_kernel(plan, embedding->norm, [&]<class K>(K) {
    return Panels<K>::size_for(data.rows, codes.columns());
  });
  codes.panels = sections.array<std::uint8_t>("codes.panels", size);
  codes.cells = read_cells(sections, data.rows, codes.columns());
  return codes;
}

}  // namespace nearmost::detail
