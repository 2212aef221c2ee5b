// The container of a saved index: a header, a table, and named arrays. See docs/file-format.md.
#pragma once

#include <map>

#include "nearmost/detail/core/buffer.hpp"
#include "nearmost/detail/core/checks.hpp"
#include "nearmost/detail/io/checksum.hpp"

namespace nearmost::detail {

inline constexpr std::uint32_t format_version = 2;
inline constexpr std::size_t section_alignment = 64;

struct FileHeader {
  std::array<char, 8> magic = {'N', 'E', 'A', 'R', 'M', 'O', 'S', 'T'};
  std::uint32_t version = format_version;
  std::uint32_t sections = 0;
  std::uint64_t size = 0;      ///< of the file
  std::uint64_t checksum = 0;  ///< of the table
  std::array<std::uint64_t, 4> zeros = {};
};

struct SectionEntry {
  std::array<char, 48> name = {};
  std::uint64_t size = 0;  ///< without padding
  std::uint64_t checksum = 0;
};

template <class... Parts>
[[noreturn]] void throw_corrupt(const Parts&... parts) {
  throw_invalid("the saved index is damaged: ", parts...);
}

/// The header of a file of `size` bytes that begins with `start`.
inline FileHeader checked_header(Bytes start, std::size_t size) {
  FileHeader header;
  std::copy_n(start.begin(), std::min(start.size(), sizeof header),
              reinterpret_cast<std::byte*>(&header));
  if (header.magic != FileHeader{}.magic) {
    throw_invalid("this is not a saved index: it does not begin with NEARMOST");
  }
  if (size < sizeof header) throw_invalid("the saved index is truncated: it has ", size, " bytes");
  if (header.version > format_version) {
    throw_invalid("the saved index has format version ", header.version, ", which is newer than ",
                  format_version, "; upgrade nearmost");
  }
  if (size < header.size) {
    throw_invalid("the saved index is truncated: it has ", size, " of its ", header.size, " bytes");
  }
  if (size > header.size) throw_corrupt("it has ", size, " bytes instead of ", header.size);
  if (header.version == 0 || header.zeros != FileHeader{}.zeros || size % section_alignment != 0 ||
      header.sections == 0 || header.sections >= size / sizeof(SectionEntry)) {
    throw_corrupt("its header is not valid");
  }
  return header;
}

class SectionWriter {
 public:
  /// An empty section is left out.
  template <class T>
  void add(const std::string& name, const Buffer<T>& values) {
    if (values.empty()) return;
    sections_[name] = {values.owner(), reinterpret_cast<const std::byte*>(values.data()),
                       values.bytes()};
  }

  template <class T>
  void add_copy(const std::string& name, std::span<const T> values) {
    add(name, Buffer<T>::copy_of(values));
  }

  std::size_t size() const {
    std::size_t total = sizeof(FileHeader);
    for (const auto& [name, bytes] : sections_) {
      total += sizeof(SectionEntry) + round_up(bytes.size(), section_alignment);
    }
    return total;
  }

  /// Calls put(Bytes) with each piece of the file in turn.
  template <class Put>
  void write(Job& job, const Put& put) const {
    std::vector<SectionEntry> entries;
    for (const auto& [name, bytes] : sections_) {
      entries.push_back({.size = bytes.size(), .checksum = checksum(bytes, job)});
      name.copy(entries.back().name.data(), entries.back().name.size());
    }
    const Bytes table = std::as_bytes(std::span(entries));
    const FileHeader header{.sections = static_cast<std::uint32_t>(entries.size()),
                            .size = size(),
                            .checksum = checksum(table, job)};
    put(std::as_bytes(std::span(&header, 1)));
    put(table);
    const std::array<std::byte, section_alignment> padding{};
    for (const auto& [name, bytes] : sections_) {
      for_pieces(Bytes(bytes), job, put);
      put(Bytes(padding).first(round_up(bytes.size(), section_alignment) - bytes.size()));
    }
  }

 private:
  std::map<std::string, Buffer<const std::byte>> sections_;
};

/// Every section lies inside the file. One that is absent reads as empty.
class SectionReader {
 public:
  /// `file` is aligned to 8 bytes or more, and is only read. Unless `checks_arrays`, the large
  /// sections are trusted, so that a mapped file is not read until it is searched.
  SectionReader(Buffer<std::byte> file, bool checks_arrays, Job& job)
      : file_(std::move(file)), checks_arrays_(checks_arrays), job_(job) {
    const FileHeader header = checked_header(file_, file_.size());
    version_ = header.version;
    const Bytes table = Bytes(file_).subspan(sizeof header, header.sections * sizeof(SectionEntry));
    if (checksum(table, job) != header.checksum) throw_corrupt("its table fails its checksum");
    std::size_t offset = sizeof header + table.size();
    for (std::size_t at = 0; at < table.size(); at += sizeof(SectionEntry)) {
      SectionEntry entry;
      std::memcpy(&entry, &table[at], sizeof entry);
      const std::string name(entry.name.begin(), std::ranges::find(entry.name, '\0'));
      if (entry.size == 0 || entry.size > file_.size() - offset || !is_word(name) ||
          !sections_.emplace(name, Section{offset, entry.size, entry.checksum}).second) {
        throw_corrupt("entry ", at / sizeof entry, " of its table is not valid");
      }
      offset += round_up(entry.size, section_alignment);
    }
    if (offset != file_.size()) throw_corrupt("its sections do not fill it");
  }

  bool checks_arrays() const { return checks_arrays_; }
  std::uint32_t version() const { return version_; }
  Job& job() const { return job_; }
  std::size_t bytes_of(const std::string& name) const { return find(name).size; }

  /// What follows `prefix` in each name that begins with it.
  std::vector<std::string> names_after(const std::string& prefix) const {
    std::vector<std::string> names;
    for (const auto& [name, section] : sections_) {
      if (name.starts_with(prefix)) names.push_back(name.substr(prefix.size()));
    }
    return names;
  }

  /// A view of a section that must hold `count` values, a number below 2^59.
  template <class T>
  Buffer<T> array(const std::string& name, std::size_t count) const {
    return view<T>(name, count, checks_arrays());
  }

  /// The same for a small section, which is always checked.
  template <class T>
  Buffer<T> setting(const std::string& name, std::size_t count) const {
    return view<T>(name, count, true);
  }

  std::string word(const std::string& name) const {
    const Buffer<char> letters = setting<char>(name, bytes_of(name));
    std::string text(letters.begin(), letters.end());
    if (!is_word(text)) throw_corrupt("section '", name, "' is not a word");
    return text;
  }

 private:
  struct Section {
    std::size_t offset = 0;
    std::size_t size = 0;
    std::uint64_t checksum = 0;
  };

  /// Whether it is safe to print in a message.
  static bool is_word(const std::string& text) {
    return std::ranges::all_of(text, [](char letter) { return letter > ' ' && letter <= '~'; });
  }

  Section find(const std::string& name) const {
    const auto found = sections_.find(name);
    return found == sections_.end() ? Section{} : found->second;
  }

  template <class T>
  Buffer<T> view(const std::string& name, std::size_t count, bool checked) const {
    const Section section = find(name);
    if (section.size != count * sizeof(T)) {
      throw_corrupt("section '", name, "' has ", section.size, " bytes instead of ",
                    count * sizeof(T));
    }
    Buffer<std::byte> file = file_;
    const Bytes padded(&file[section.offset], round_up(section.size, section_alignment));
    if (checked && count > 0 && checksum(padded, job_) != section.checksum) {
      throw_corrupt("section '", name, "' fails its checksum");
    }
    return {file.owner(), reinterpret_cast<T*>(&file[section.offset]), count};
  }

  Buffer<std::byte> file_;
  bool checks_arrays_;
  Job& job_;
  std::uint32_t version_ = 0;
  std::map<std::string, Section> sections_;
};

}  // namespace nearmost::detail
