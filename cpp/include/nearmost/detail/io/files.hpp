// Reading, mapping and atomically replacing files.
#pragma once

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <random>
#include <span>
#include <string>
#include <system_error>
#include <utility>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "nearmost/detail/io/sections.hpp"

namespace nearmost::detail {

using Path = std::filesystem::path;

/// Failures throw std::filesystem::filesystem_error.
class File {
 public:
  /// `shown` is the path that errors name.
  File(const Path& path, int flags, Path shown)
      : shown_(std::move(shown)),
        // Without O_NONBLOCK, opening a pipe waits for its other end.
        descriptor_(checked(open(path.c_str(), flags | O_CLOEXEC | O_NONBLOCK, 0666))) {}
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() { close(descriptor_); }

  /// Returns fewer bytes than asked for only at the end of the file.
  std::size_t read(std::span<std::byte> into) const {
    std::size_t done = 0;
    for (std::size_t some = 1; some > 0 && done < into.size(); done += some) {
      some =
          static_cast<std::size_t>(checked(::read(descriptor_, &into[done], into.size() - done)));
    }
    return done;
  }

  void write(Bytes bytes) const {
    while (!bytes.empty()) {
      const auto some = checked(::write(descriptor_, bytes.data(), bytes.size()));
      bytes = bytes.subspan(static_cast<std::size_t>(some));
    }
  }

  /// Read-only, in pages that other processes share.
  Buffer<std::byte> map(std::size_t size) const {
    void* first = mmap(nullptr, size, PROT_READ, MAP_SHARED, descriptor_, 0);
    checked(first == MAP_FAILED ? -1 : 0);
    const std::shared_ptr<void> owner(first, [size](void* held) { munmap(held, size); });
    return {owner, static_cast<std::byte*>(first), size};
  }

  std::size_t size() const {
    struct stat status{};
    checked(fstat(descriptor_, &status));
    return static_cast<std::size_t>(status.st_size);
  }

  void permit(std::filesystem::perms permissions) const {
    checked(fchmod(descriptor_, static_cast<mode_t>(permissions)));
  }

  void sync() const { checked(fsync(descriptor_)); }

  /// Passes on the result of a system call, unless that failed.
  template <class Result>
  Result checked(Result result) const {
    if (result >= 0) return result;
    const std::error_code code(errno, std::generic_category());
    throw std::filesystem::filesystem_error("nearmost", shown_, code);
  }

 private:
  Path shown_;
  int descriptor_;
};

/// Refuses a folder, a pipe or a device.
inline std::filesystem::file_status regular_or_absent(const Path& path) {
  namespace fs = std::filesystem;
  const fs::file_status status = fs::status(path);
  if (fs::is_directory(status)) {
    throw fs::filesystem_error("nearmost", path, std::make_error_code(std::errc::is_a_directory));
  }
  if (fs::is_other(status))
    throw_invalid("this is a pipe, a socket or a device, not a regular file");
  return status;
}

inline Buffer<std::byte> read_saved(const Path& path, bool mapped, Job& job) {
  regular_or_absent(path);
  const File file(path, O_RDONLY, path);
  const std::size_t size = file.size();
  std::array<std::byte, sizeof(FileHeader)> start{};
  checked_header(Bytes(start).first(file.read(start)), size);
  if (mapped) return file.map(size);
  require_memory(static_cast<double>(size), "the saved index", "set mmap to true to map it");
  Buffer<std::byte> bytes(size);
  std::ranges::copy(start, bytes.begin());
  for_pieces(std::span<std::byte>(bytes).subspan(start.size()), job, [&](auto piece) {
    if (file.read(piece) < piece.size())
      throw_invalid("the saved index was truncated while it was read");
  });
  return bytes;
}

/// Whenever this stops, `path` holds its old contents or all of the new. A link is followed, and
/// an old file's permissions are kept.
inline void write_saved(const Path& path, const SectionWriter& sections, Job& job) {
  const std::filesystem::file_status old = regular_or_absent(path);
  Path target = absolute(path);
  while (is_symlink(target)) target = target.parent_path() / read_symlink(target);
  const File folder(target.parent_path(), O_RDONLY | O_DIRECTORY, path);
  if (exists(old)) folder.checked(access(target.c_str(), W_OK));  // rename() would not ask
  const Path draft = target.parent_path() / (".nearmost-" + std::to_string(std::random_device{}()));
  const File file(draft, O_WRONLY | O_CREAT | O_EXCL, path);
  try {
    if (exists(old)) file.permit(old.permissions());
    sections.write(job, [&](Bytes piece) { file.write(piece); });
    file.sync();
    file.checked(std::rename(draft.c_str(), target.c_str()));
  } catch (...) {
    unlink(draft.c_str());
    throw;
  }
  folder.sync();
}

}  // namespace nearmost::detail
