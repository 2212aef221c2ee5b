// Saved indexes, as files and as arrays of bytes.
#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

#include <pybind11/stl/filesystem.h>

#include "bindings.hpp"
#include "native/native.hpp"
#include "nearmost/detail/io/saved_file.hpp"

namespace nearmost::python {
namespace {

Buffer<std::uint8_t> allocate_saved(std::size_t size) {
  detail::require_memory(static_cast<double>(size), "a copy of the index",
                         "use save, and load with mmap=True");
  return Buffer<std::uint8_t>(size);
}

using Extras = std::map<std::string, std::string>;

using Loaded = std::variant<Searchable, Dynamic>;

Loaded decode_any(const detail::SectionReader& sections, const Progress& progress) {
  if (sections.bytes_of("dynamic") > 0) return decode_dynamic_index(sections, progress);
  return decode_index(sections);
}

Buffer<std::uint8_t> encode_index(const Searchable& index) {
  const Progress progress = progress_of();
  const GilReleased released;
  detail::Job job(0, &progress);
  const detail::SectionWriter sections = encode_any(index, job);
  Buffer<std::uint8_t> saved = allocate_saved(sections.size());
  auto* next = reinterpret_cast<std::byte*>(saved.data());
  sections.write(job, [&](detail::Bytes piece) { next = std::ranges::copy(piece, next).out; });
  return saved;
}

py::object decode_array(const Contiguous<std::uint8_t>& array, py::handle function, bool borrow) {
  const Progress progress = progress_of();
  detail::Job job(0, &progress);
  const std::span given(array.data(), static_cast<std::size_t>(array.size()));
  Buffer<std::uint8_t> saved(hold(array), const_cast<std::uint8_t*>(given.data()), given.size());
  if (!borrow || reinterpret_cast<std::uintptr_t>(given.data()) % sizeof(double) != 0) {
    saved = allocate_saved(given.size());
    std::uint8_t* next = saved.data();
    detail::for_pieces(given, job, [&](auto piece) { next = std::ranges::copy(piece, next).out; });
  }
  const detail::SectionReader sections(
      {saved.owner(), reinterpret_cast<std::byte*>(saved.data()), saved.size()},
      /*checks_arrays=*/true, job);
  if (function.is_none()) return py::cast(decode_any(sections, progress));
  const Searchable table = table_of(decode_rows(sections), function, {.copy = false});
  return with_function(with_saved_row_options(sections, table), function);
}

/// Runs work(path, progress) without the GIL, and raises what Python's own file functions would.
template <class Work>
auto with_path(const std::string& encoded, const Work& work) {
  const auto path = py::bytes(encoded).cast<detail::Path>();
  const Progress progress = progress_of();
  try {
    const GilReleased released;
    return work(path, progress);
  } catch (const std::filesystem::filesystem_error& failure) {
    errno = failure.code().value();
#ifdef _WIN32
    if (failure.code().category() == std::system_category()) {
      PyErr_SetFromWindowsErrWithFilename(failure.code().value(), encoded.c_str());
      throw py::error_already_set();
    }
#endif
    PyErr_SetFromErrnoWithFilename(PyExc_OSError, encoded.c_str());
  } catch (const std::invalid_argument& refusal) {
    // The message holds the path, which need not be UTF-8.
    py::set_error(PyExc_ValueError,
                  py::reinterpret_steal<py::object>(PyUnicode_DecodeFSDefault(refusal.what())));
  }
  throw py::error_already_set();
}

void save_file(const Searchable& index, const std::string& encoded, const Extras& extras) {
  with_path(encoded, [&](const detail::Path& path, const Progress& progress) {
    save_any(index, path, progress, extras);
  });
}

/// Returns the index, and the bytes of the named sections, which save_file() was given.
py::tuple load_file(const std::string& encoded, bool mmap, std::vector<std::string> sections) {
  Loaded index = with_path(encoded, [&](const detail::Path& path, const Progress& progress) {
    return detail::load_with(path, mmap, progress, [&](const detail::SectionReader& file) {
      for (std::string& section : sections) {
        const Buffer<char> text = file.setting<char>(section, file.bytes_of(section));
        section.assign(text.begin(), text.end());
      }
      return decode_any(file, progress);
    });
  });
  py::list contents;
  for (const std::string& section : sections) contents.append(py::bytes(section));
  return py::make_tuple(std::move(index), contents);
}

}  // namespace

void bind_storage(py::module_& module, IndexClass& index) {
  index.def("encode", encode_index).def("save", save_file);
  module.def("decode", decode_array).def("load", load_file);
}

}  // namespace nearmost::python
