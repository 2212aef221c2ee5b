// An open file on Linux or macOS.
#pragma once

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <span>
#include <vector>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#if defined(__linux__)
#include <sys/xattr.h>
#elif defined(__APPLE__)
#include <sys/acl.h>
#endif

#include "nearmost/detail/platform/paths.hpp"

namespace nearmost::detail {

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
  throw_file_error(path, {errno, std::generic_category()});
}

class File {
 public:
  /// Opens a regular file for reading.
  explicit File(const Path& path)
      : path_(path), descriptor_((regular_file_exists(path), opened(path, O_RDONLY, 0))) {}

  /// Creates the draft. If there is an old file, only the owner can open the draft for now.
  explicit File(const Replacement& paths) : path_(paths.given) {
    if (paths.exists) {
      checked(system_call(access, paths.target.c_str(), W_OK), path_);  // rename() would not ask
      checked(system_call(stat, paths.target.c_str(), &old_), path_);
    }
    descriptor_ =
        opened(paths.draft, O_WRONLY | O_CREAT | O_EXCL, paths.exists ? old_.st_mode & 0600 : 0666);
  }

  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() { close(descriptor_); }

  /// Flushes the draft, and renames it.
  void commit(const Replacement& paths) const {
    if (paths.exists) copy_access(paths.target, old_);
    // Some file systems cannot flush at all, which is no reason to give up.
    const int flushed = flush(descriptor_);
    checked(errno == EINVAL || errno == ENOTSUP || errno == ENOSYS ? 0 : flushed, path_);
    checked(system_call(std::rename, paths.draft.c_str(), paths.target.c_str()), path_);
    // The file is in place, whether or not its folder can be opened and flushed.
    const int folder =
        system_call(open, paths.target.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0) return;
    flush(folder);
    close(folder);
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

  std::size_t size() const { return static_cast<std::size_t>(status().st_size); }

 private:
  /// Without O_NONBLOCK, opening a pipe would wait for its other end.
  int opened(const Path& path, int flags, mode_t mode) const {
    return checked(system_call(open, path.c_str(), flags | O_CLOEXEC | O_NONBLOCK, mode), path_);
  }

  struct stat status() const {
    struct stat result{};
    checked(system_call(fstat, descriptor_, &result), path_);
    return result;
  }

  static int flush(int descriptor) {
#ifdef __APPLE__
    // There, fsync() leaves the data in the drive's cache. Only some file systems offer more.
    if (system_call(fcntl, descriptor, F_FULLFSYNC) == 0) return 0;
#endif
    return system_call(fsync, descriptor);
  }

  /// Gives this file, which so far only its owner can open, the owner, group, mode and ACL of
  /// an old one. No step lets anyone in whom the old file kept out, so a refused step is harmless.
  void copy_access([[maybe_unused]] const Path& from, const struct stat& old) const {
    system_call(fchown, descriptor_, static_cast<uid_t>(-1), old.st_gid);
    system_call(fchown, descriptor_, old.st_uid, static_cast<gid_t>(-1));
    const bool same_owner = status().st_uid == old.st_uid;
    const bool same_group = status().st_gid == old.st_gid;
    mode_t mode = old.st_mode & 07777;
#if defined(__linux__)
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
#elif defined(__APPLE__)
    // The ACL is independent of the mode. An empty one removes the entries that the folder gave.
    acl_t acl = acl_get_file(from.c_str(), ACL_TYPE_EXTENDED);
    if (acl == nullptr && errno == ENOENT) acl = acl_init(0);
    const bool failed = acl == nullptr || acl_set_fd(descriptor_, acl) < 0;
    const bool is_refused = failed && errno != ENOTSUP && errno != EOPNOTSUPP;
    if (acl != nullptr) acl_free(acl);
    if (is_refused) return;
#endif
    // Whoever moves between the classes of owner, group and others gets only what both allowed.
    if (!same_owner) mode &= 0700 | 011 * (mode >> 6 & 7);
    if (!same_group) mode &= 0700 | 011 * (mode >> 3 & mode & 7);
    system_call(fchmod, descriptor_, mode);
  }

  Path path_;  // which errors name
  int descriptor_ = -1;
  struct stat old_{};  // of the file that a draft replaces
};

}  // namespace nearmost::detail
