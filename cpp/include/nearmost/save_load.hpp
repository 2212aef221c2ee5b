// save() and load(): an index as one file, which Python and every SIMD level read too.
#pragma once

#include <filesystem>

#include "nearmost/detail/io/decode.hpp"
#include "nearmost/detail/io/saved_file.hpp"
#include "nearmost/detail/metric/registry.hpp"

namespace nearmost {

/// The index that save() wrote. Throws std::invalid_argument for a file that is truncated, altered
/// or newer, and std::filesystem::filesystem_error for one that cannot be read.
inline Searchable load(const std::filesystem::path& path, const LoadOptions& options = {}) {
  return detail::load_with(path, options, [](const detail::SectionReader& sections) {
    return detail::Decoder(sections).index(detail::fitted_metric);
  });
}

}  // namespace nearmost
