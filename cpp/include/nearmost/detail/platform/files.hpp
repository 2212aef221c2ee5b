// Reading, mapping and atomically replacing files. Each system has its own class File.
#pragma once

#ifdef _WIN32
#include "nearmost/detail/platform/windows/file.hpp"
#else
#include "nearmost/detail/platform/posix/file.hpp"
#endif

namespace nearmost::detail {

/// Calls fill(file) on a temporary file, which then takes the place of `path`. Whenever this
/// stops, `path` holds its old contents or all of the new. A symbolic link is followed.
template <class Fill>
void replace_file(const Path& path, const Fill& fill) {
  const Replacement paths(path);
  const File file(paths);
  try {
    fill(file);
    file.commit(paths);
  } catch (...) {
    std::error_code ignored;
    remove(paths.draft, ignored);
    throw;
  }
}

}  // namespace nearmost::detail
