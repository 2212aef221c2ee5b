// Saving and loading by path, apart from the engines and metrics that loading instantiates.
#pragma once

#include <stdexcept>

#include "nearmost/detail/io/encode.hpp"
#include "nearmost/detail/io/files.hpp"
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
  detail::naming(path, [&] { write_saved(path, encode(index.impl(), job), job); });
}

}  // namespace nearmost
