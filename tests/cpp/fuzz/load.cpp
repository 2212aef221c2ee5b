// A libFuzzer target that makes each input's checksums right, loads it, and searches it.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <vector>

#include "nearmost/nearmost.hpp"

namespace {

using namespace nearmost;
using namespace nearmost::detail;

void seal(Buffer<std::byte>& file, Job& job) {
  if (file.size() < sizeof(FileHeader)) return;
  auto& header = *reinterpret_cast<FileHeader*>(file.data());
  header.size = file.size();
  std::size_t offset = sizeof header + header.sections * sizeof(SectionEntry);
  if (offset > file.size()) return;
  const std::span table(reinterpret_cast<SectionEntry*>(&header + 1), header.sections);
  for (SectionEntry& entry : table) {
    const std::size_t size =
        std::min(round_up(entry.size, section_alignment), file.size() - offset);
    entry.checksum = checksum({file.data() + offset, size}, job);
    offset += size;
  }
  header.checksum = checksum(std::as_bytes(table), job);
}

/// A refusal is a right outcome. Any other exception is a finding.
template <class Work>
void attempt(const Work& work) {
  try {
    work();
  } catch (const std::invalid_argument&) {  // NOLINT(bugprone-empty-catch)
  }
}

void search(const Searchable& index) {
  const std::size_t k = std::min<std::size_t>(3, index.size());
  std::vector<double> values(6 * index.columns());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<double>(i % 7) / 8;
  const Points queries(values.data(), 6, index.columns());
  Buffer<bool> allowed(index.size());
  for (std::size_t row = 0; row < allowed.size(); ++row) allowed[row] = row % 8 == 0;
  for (const auto way : {Traversal::depth_first, Traversal::best_first, Traversal::dual_tree}) {
    attempt([&] { index.query(queries, k, {.traversal = way, .threads = 1}); });
    attempt([&] { index.query(self, k, {.traversal = way, .threads = 1}); });
  }
  attempt([&] { index.query(self, 1, {.allowed = allowed, .threads = 1}); });
  attempt([&] { index.query_radius(queries, 0.5, {.threads = 1}); });
  attempt([&] { index.count_radius(self, 0.5, {.threads = 1}); });
  attempt([&] { index.query_pairs(0.25, {.threads = 1}); });
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  Job job(1);
  auto file = Buffer<std::byte>::copy_of(std::as_bytes(std::span(data, size)));
  seal(file, job);
  attempt([&] {
    const SectionReader sections(file, /*checks_arrays=*/true, job);
    const Searchable index(Decoder(sections).index(fitted_metric));
    // A few sparse rows can have millions of columns, which are valid, but slow to search.
    if (index.columns() <= 4096) search(index);
  });
  return 0;
}
