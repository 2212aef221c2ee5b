// save() and load(): an index as one file, which Python and every SIMD level read too.
#pragma once

#include "nearmost/detail/platform/push_macros.hpp"

#include "nearmost/dynamic_index.hpp"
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

NEARMOST_INLINE void save(const DynamicIndex& index, const std::filesystem::path& path,
                          const Progress& progress = {});

/// The index that save() wrote. Throws std::invalid_argument for a file that is truncated, altered
/// or newer, and std::filesystem::filesystem_error for one that cannot be read.
NEARMOST_INLINE Searchable load(const std::filesystem::path& path, const LoadOptions& options = {});

/// The same for a dynamic index, which is built again from its rows.
NEARMOST_INLINE DynamicIndex load_dynamic(const std::filesystem::path& path,
                                          const Progress& progress = {});

}  // namespace nearmost

#ifndef NEARMOST_COMPILED
#include "nearmost/detail/api/save_load.hpp"
#endif

#include "nearmost/detail/platform/pop_macros.hpp"
