// Reading, mapping and atomically replacing files.
#pragma once

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <random>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/xattr.h>
#endif

#include "nearmost/detail/platform/config.hpp"

namespace nearmost::detail {

using Path = std::filesystem::path;

/// Makes a system call, and repeats it for as long as a signal interrupts it.
template <class Call, class... Arguments>
auto system_call(Call call, Arguments... arguments) {
  auto result = call(arguments...);
  while (result < 0 && errno == EINTR) result = call(arguments...);
  return result;
}

/// Returns the result of a system call on `path`, or throws filesystem_error if that failed.
template <class Result>
Result checked(Result result, const Path& path) {
  if (result >= 0) return result;
  throw std::filesystem::filesystem_error("nearmost", path, {errno, std::generic_category()});
}

/// Whether there is a file at `path`. Throws for a folder, a pipe, a socket or a device.
inline bool regular_file_exists(const Path& path) {
  const std::filesystem::file_status status = std::filesystem::status(path);
  errno = EISDIR;
  checked(is_directory(status) ? -1 : 0, path);
  if (!is_other(status)) return exists(status);
  throw std::invalid_argument("this is a pipe, a socket or a device, not a regular file");
}

class File {
 public:
  /// Opens a regular file for reading.
  explicit File(const Path& path) : File((regular_file_exists(path), path), O_RDONLY, 0, path) {}
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() { close(descriptor_); }

  /// Calls fill(file) on a temporary file, which then takes the place of `path`. Whenever this
  /// stops, `path` holds its old contents or all of the new. A symbolic link is followed.
  template <class Fill>
  static void replace(const Path& path, const Fill& fill) {
    const bool exists = regular_file_exists(path);
    Path target = absolute(path);
    while (is_symlink(target)) target = target.parent_path() / read_symlink(target);
    struct stat old{};
    if (exists) {
      checked(system_call(access, target.c_str(), W_OK), path);  // rename() would not ask
      checked(system_call(stat, target.c_str(), &old), path);
    }
    const Path folder = target.parent_path();
    const Path temporary = folder / (".nearmost-" + std::to_string(std::random_device{}()));
    const File file(temporary, O_WRONLY | O_CREAT | O_EXCL, exists ? old.st_mode & 0600 : 0666,
                    path);
    try {
      fill(file);
      if (exists) file.copy_access(target, old);
      // Some file systems cannot flush at all, which is no reason to give up.
      const int flushed = system_call(fsync, file.descriptor_);
      checked(errno == EINVAL || errno == ENOTSUP || errno == ENOSYS ? 0 : flushed, path);
      checked(system_call(std::rename, temporary.c_str(), target.c_str()), path);
    } catch (...) {
      unlink(temporary.c_str());
      throw;
    }
    // The file is in place, whether or not its folder can be opened and flushed.
    const int descriptor = system_call(open, folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0) return;
    system_call(fsync, descriptor);
    close(descriptor);
  }

  /// Returns fewer bytes than asked for only at the end of the file.
  std::size_t read(std::span<std::byte> into) const {
    std::size_t done = 0;
    for (std::size_t some = 1; some > 0 && done < into.size(); done += some) {
      some = static_cast<std::size_t>(
          checked(system_call(::read, descriptor_, &into[done], into.size() - done), path_));
    }
    return done;
  }

  void write(std::span<const std::byte> bytes) const {
    while (!bytes.empty()) {
      const auto some = system_call(::write, descriptor_, bytes.data(), bytes.size());
      bytes = bytes.subspan(static_cast<std::size_t>(checked(some, path_)));
    }
  }

  /// Maps the file read-only, in pages that other processes share.
  std::shared_ptr<void> map(std::size_t size) const {
    void* first = mmap(nullptr, size, PROT_READ, MAP_SHARED, descriptor_, 0);
    checked(first == MAP_FAILED ? -1 : 0, path_);
    return {first, [size](void* held) { munmap(held, size); }};
  }

  struct stat status() const {
    struct stat result{};
    checked(system_call(fstat, descriptor_, &result), path_);
    return result;
  }

 private:
  /// Errors name the path `shown`. Without O_NONBLOCK, opening a pipe would wait for its other end.
  File(const Path& path, int flags, mode_t mode, const Path& shown)
      : path_(shown),
        descriptor_(checked(system_call(open, path.c_str(), flags | O_CLOEXEC | O_NONBLOCK, mode),
                            shown)) {}

  /// Gives this file, which so far only its owner can open, the owner, group, mode and POSIX ACL of
  /// an old one. No step lets anyone in whom the old file kept out, so a refused step is harmless.
  void copy_access([[maybe_unused]] const Path& from, const struct stat& old) const {
    system_call(fchown, descriptor_, static_cast<uid_t>(-1), old.st_gid);
    system_call(fchown, descriptor_, old.st_uid, static_cast<gid_t>(-1));
    const bool same_owner = status().st_uid == old.st_uid;
    const bool same_group = status().st_gid == old.st_gid;
    mode_t mode = old.st_mode & 07777;
#ifdef __linux__
    // After a 4-byte version, an ACL is an array of these, sorted by tag.
    enum Tag : std::uint8_t { owner = 1, named_user = 2, group = 4, named_group = 8 };
    struct Entry {
      std::uint16_t tag, permissions;
      std::uint32_t id;
    };
    constexpr const char* name = "system.posix_acl_access";
    std::vector<Entry> acl(8192);  // the version lies in the second half of the first entry
    const auto size = system_call(getxattr, from.c_str(), name, &acl[0].id, 8 * acl.size() - 4);
    const auto has_no_acl = [] { return errno == ENODATA || errno == ENOTSUP; };
    if (size < 0 && !has_no_acl()) return;
    // Linux ignores an ACL while the mode's group bits, which are its mask, are all clear.
    if (size > 0 && ((mode & 070) != 0 || (same_owner && same_group))) {
      acl.resize(static_cast<std::size_t>(size + 4) / 8);
      // An owner or group that could not be kept gets a named entry with its old permissions.
      const auto add_named = [&](Tag role, Tag tag, std::uint32_t id) {
        std::erase_if(acl, [&](Entry entry) { return entry.tag == tag && entry.id == id; });
        const auto at = std::ranges::find(acl, role, &Entry::tag);
        const std::uint16_t permissions = at->permissions;
        if (role == group) at->permissions = 0;
        acl.insert(at + 1, {tag, permissions, id});
      };
      if (!same_owner) add_named(owner, named_user, old.st_uid);
      if (!same_group) add_named(group, named_group, old.st_gid);
      system_call(fsetxattr, descriptor_, name, &acl[0].id, 8 * acl.size() - 4, 0);
      return;  // setting an ACL sets the mode too
    }
    // The mode would activate the entries that the folder's default ACL gave this file.
    if (system_call(fremovexattr, descriptor_, name) < 0 && !has_no_acl()) return;
#endif
    // Whoever moves between the classes of owner, group and others gets only what both allowed.
    if (!same_owner) mode &= 0700 | 011 * (mode >> 6 & 7);
    if (!same_group) mode &= 0700 | 011 * (mode >> 3 & mode & 7);
    system_call(fchmod, descriptor_, mode);
  }

  Path path_;
  int descriptor_;
};

}  // namespace nearmost::detail
