// What a path names, and which paths take part in replacing a file.
#pragma once

#include <filesystem>
#include <random>
#include <stdexcept>
#include <string>
#include <system_error>

#include "nearmost/detail/platform/config.hpp"

namespace nearmost::detail {

using Path = std::filesystem::path;

/// For messages. On Windows, string() cannot hold what the user's code page lacks.
inline std::string text_of(const Path& path) {
  const std::u8string text = path.u8string();
  return {text.begin(), text.end()};
}

[[noreturn]] inline void throw_file_error(const Path& path, std::error_code code) {
#if defined(_WIN32) && defined(_LIBCPP_VERSION)
  // Given a path that is not ASCII, libc++ fails to format the message, and throws something else.
  throw std::filesystem::filesystem_error("nearmost: " + text_of(path), code);
#else
  throw std::filesystem::filesystem_error("nearmost", path, code);
#endif
}

/// Whether there is a file at `path`. Throws for a folder, a pipe, a socket or a device.
inline bool regular_file_exists(const Path& path) {
  std::error_code failure;
  const std::filesystem::file_status status = std::filesystem::status(path, failure);
  if (!status_known(status)) throw_file_error(path, failure);
  if (is_directory(status)) throw_file_error(path, make_error_code(std::errc::is_a_directory));
  if (!is_other(status)) return exists(status);
  throw std::invalid_argument("this is a pipe, a socket or a device, not a regular file");
}

struct Replacement {
  explicit Replacement(const Path& path)
      : given(path), exists(regular_file_exists(path)), target(absolute(path)) {
    while (is_symlink(target)) target = target.parent_path() / read_symlink(target);
    draft = target.parent_path() / (".nearmost-" + std::to_string(std::random_device{}()));
  }

  Path given;   ///< which errors name
  bool exists;  ///< whether there is an old file
  Path target;  ///< where symbolic links lead
  Path draft;   ///< is written, and then renamed to the target
};

}  // namespace nearmost::detail
