// An open file on Windows, with the interface of posix/file.hpp.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "nearmost/detail/platform/paths.hpp"
#include "nearmost/detail/platform/windows/api.hpp"

#ifdef _MSC_VER
#pragma comment(lib, "advapi32")
#endif

namespace nearmost::detail {

class File {
 public:
  explicit File(const Path& path) : path_(path) {
    regular_file_exists(path);
    handle_ = opened(path, GENERIC_READ, OPEN_EXISTING);
  }

  /// Creates the draft, with the access control list of the old file if there is one.
  explicit File(const Replacement& paths) : path_(paths.given) {
    std::vector<std::byte> security;
    if (paths.exists) security = security_of(paths.target);
    handle_ = opened(paths.draft, GENERIC_WRITE, CREATE_NEW,
                     security.empty() ? nullptr : security.data());
  }

  /// Windows refuses while any process has the old file open or mapped.
  void commit(const Replacement& paths) const {
    check(FlushFileBuffers(handle_.get()));
    check(MoveFileExW(paths.draft.c_str(), paths.target.c_str(),
                      MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH));
  }

  // One call moves all the bytes, which must be fewer than 4 GiB.

  std::size_t read(std::span<std::byte> into) const {
    DWORD done = 0;
    check(ReadFile(handle_.get(), into.data(), static_cast<DWORD>(into.size()), &done, nullptr));
    return done;
  }

  void write(std::span<const std::byte> bytes) const {
    DWORD done = 0;
    check(WriteFile(handle_.get(), bytes.data(), static_cast<DWORD>(bytes.size()), &done, nullptr));
  }

  std::shared_ptr<void> map(std::size_t size) const {
    const Handle mapping(CreateFileMappingW(handle_.get(), nullptr, PAGE_READONLY, 0, 0, nullptr));
    check(mapping != nullptr);
    void* first = MapViewOfFile(mapping.get(), FILE_MAP_READ, 0, 0, size);
    check(first != nullptr);
    return {first, UnmapViewOfFile};
  }

  std::size_t size() const {
    LARGE_INTEGER size{};
    check(GetFileSizeEx(handle_.get(), &size));
    return static_cast<std::size_t>(size.QuadPart);
  }

 private:
  struct Close {
    void operator()(HANDLE handle) const { CloseHandle(handle); }
  };
  using Handle = std::unique_ptr<void, Close>;

  void check(bool succeeded) const {
    if (succeeded) return;
    throw_file_error(path_, {static_cast<int>(GetLastError()), std::system_category()});
  }

  /// The file can be renamed or removed while it is open.
  Handle opened(const Path& path, DWORD access, DWORD creation, void* security = nullptr) const {
    SECURITY_ATTRIBUTES attributes{sizeof attributes, security, FALSE};
    HANDLE handle =
        CreateFileW(path.c_str(), access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
                    &attributes, creation, FILE_ATTRIBUTE_NORMAL, nullptr);
    check(handle != INVALID_HANDLE_VALUE);
    return Handle(handle);
  }

  /// A security descriptor with the file's access control list, or nothing if its file system has
  /// none. Throws unless the file may be written, which renaming would not ask.
  std::vector<std::byte> security_of(const Path& path) const {
    const Handle file = opened(path, GENERIC_WRITE, OPEN_EXISTING);
    std::vector<std::byte> security(0x10000);  // the most that a descriptor takes
    DWORD size = static_cast<DWORD>(security.size());
    if (GetKernelObjectSecurity(file.get(), DACL_SECURITY_INFORMATION, security.data(), size,
                                &size))
      return security;
    check(GetLastError() == ERROR_NOT_SUPPORTED || GetLastError() == ERROR_INVALID_FUNCTION);
    return {};
  }

  Path path_;  // which errors name
  Handle handle_;
};

}  // namespace nearmost::detail
