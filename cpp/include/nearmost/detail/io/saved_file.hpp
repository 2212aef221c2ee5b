// Saving and loading by path, apart from the indexes and metrics that loading instantiates.
#pragma once

#include "nearmost/detail/io/encode.hpp"
#include "nearmost/detail/platform/files.hpp"

namespace nearmost::detail {

/// Runs work(), and puts the path in front of the message of any std::invalid_argument.
template <class Work>
auto with_path_in_errors(const Path& path, const Work& work) {
  try {
    return work();
  } catch (const std::invalid_argument& refusal) {
    throw_invalid(text_of(path), ": ", refusal.what());
  }
}

inline Buffer<std::byte> read_saved(const Path& path, bool mapped, Job& job) {
  const File file(path);
  const std::size_t size = file.size();
  std::array<std::byte, sizeof(FileHeader)> start{};
  checked_header(Bytes(start).first(file.read(start)), size);
  if (mapped) {
    const std::shared_ptr<void> pages = file.map(size);
    return {pages, static_cast<std::byte*>(pages.get()), size};
  }
  require_memory(static_cast<double>(size), "the saved index", "set mmap to true to map it");
  Buffer<std::byte> bytes(size);
  std::ranges::copy(start, bytes.begin());
  for_pieces(std::span<std::byte>(bytes).subspan(start.size()), job, [&](auto piece) {
    if (file.read(piece) < piece.size())
      throw_invalid("the saved index was truncated while it was read");
  });
  return bytes;
}

/// Returns decode(sections).
template <class Decode>
auto load_with(const Path& path, bool mapped, const Progress& progress, const Decode& decode) {
  Job job(0, &progress);
  return with_path_in_errors(
      path, [&] { return decode(SectionReader(read_saved(path, mapped, job), !mapped, job)); });
}

/// Saves an IndexImpl or a Snapshot. The `extra` sections, by name, are for Python's own use.
template <class Index>
void save_with(const Index& index, const Path& path, const Progress& progress,
               const std::map<std::string, std::string>& extra) {
  if (metric_name(index).empty()) {
    throw_invalid("cannot save an index whose metric is a callable, because a saved index holds ",
                  "no code; in Python, pickle it instead");
  }
  Job job(0, &progress);
  SectionWriter sections = encode(index, job);
  for (const auto& [name, text] : extra) sections.add_copy<char>(name, text);
  with_path_in_errors(path, [&] {
    replace_file(path, [&](const File& file) {
      sections.write(job, [&](Bytes piece) { file.write(piece); });
    });
  });
}

}  // namespace nearmost::detail
