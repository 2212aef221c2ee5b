// save() and load(): an index as one file, which Python and every SIMD level read too.
#pragma once

#include "nearmost/searchable.hpp"

#include <filesystem>

namespace nearmost {

struct LoadOptions {
  /// Maps the file instead of reading it, and trusts its arrays unread. See docs/file-format.md.
  bool mmap = false;
  Progress progress = {};  ///< reports no counts, but can cancel by throwing
};

/// Writes an index with a built-in metric. A crash or a full disk leaves the old file whole, and
/// the new one is on the disk when this returns. Throws std::filesystem::filesystem_error.
NEARMOST_INLINE void save(const Searchable& index, const std::filesystem::path& path,
                          const Progress& progress = {});

/// The index that save() wrote. Throws std::invalid_argument for a file that is truncated, altered
/// or newer, and std::filesystem::filesystem_error for one that cannot be read.
NEARMOST_INLINE Searchable load(const std::filesystem::path& path, const LoadOptions& options = {});

}  // namespace nearmost

#ifndef NEARMOST_COMPILED
#include "nearmost/detail/api/save_load.hpp"
#endif
