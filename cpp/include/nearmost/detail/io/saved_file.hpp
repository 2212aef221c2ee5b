// Saving and loading by path, apart from the engines and metrics that loading instantiates.
#pragma once

#include <stdexcept>

#include "nearmost/detail/io/encode.hpp"
#include "nearmost/detail/platform/files.hpp"
#include "nearmost/searchable.hpp"

namespace nearmost {

struct LoadOptions {
  /// Maps the file instead of reading it, and trusts its arrays unread. See docs/file-format.md.
  bool mmap = false;
  Progress progress = {};  ///< has nothing to count, but can cancel
};

namespace detail {

/// Puts the path in front of a refusal.
template <class Work>
auto naming(const Path& path, const Work& work) {
  try {
    return work();
  } catch (const std::invalid_argument& refusal) {
    throw_invalid(path.string(), ": ", refusal.what());
  }
}

inline Buffer<std::byte> read_saved(const Path& path, bool mapped, Job& job) {
  const File file(path);
  const auto size = static_cast<std::size_t>(file.status().st_size);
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
Searchable load_with(const Path& path, const LoadOptions& options, const Decode& decode) {
  Job job(0, &options.progress);
  const Scrutiny scrutiny = options.mmap ? Scrutiny::all_but_arrays : Scrutiny::everything;
  return naming(path, [&] {
    return decode(SectionReader(read_saved(path, options.mmap, job), scrutiny, job));
  });
}

}  // namespace detail

/// Writes an index with a built-in metric. A crash or a full disk leaves the old file whole, and
/// the new one is on the disk when this returns. Throws std::filesystem::filesystem_error.
inline void save(const Searchable& index, const std::filesystem::path& path,
                 const Progress& progress = {}) {
  if (detail::metric_name(index.impl()).empty()) {
    detail::throw_invalid(
        "cannot save an index whose metric is a callable, because a saved index holds ",
        "no code; in Python, pickle it instead");
  }
  detail::Job job(0, &progress);
  const detail::SectionWriter sections = encode(index.impl(), job);
  detail::naming(path, [&] {
    detail::File::replace(path, [&](const detail::File& file) {
      sections.write(job, [&](detail::Bytes piece) { file.write(piece); });
    });
  });
}

}  // namespace nearmost
