// The definitions behind save_load.hpp.
#pragma once

#include "nearmost/detail/io/dynamic_file.hpp"
#include "nearmost/detail/io/saved_file.hpp"
#include "nearmost/detail/metric/registry.hpp"
#include "nearmost/save_load.hpp"

namespace nearmost {

NEARMOST_INLINE void save(const Searchable& index, const std::filesystem::path& path,
                          const Progress& progress) {
  detail::save_with(index.impl(), path, progress, {});
}

NEARMOST_INLINE void save(const DynamicIndex& index, const std::filesystem::path& path,
                          const Progress& progress) {
  detail::save_with(*index.state().snapshot(), path, progress, {});
}

NEARMOST_INLINE DynamicIndex load_dynamic(const std::filesystem::path& path,
                                          const Progress& progress) {
  return detail::load_with(path, false, progress, [&](const auto& sections) {
    return DynamicIndex(detail::decode_dynamic(sections, detail::fitted_metric, progress));
  });
}

NEARMOST_INLINE Searchable load(const std::filesystem::path& path, const LoadOptions& options) {
  return detail::load_with(path, options.mmap, options.progress, [](const auto& sections) {
    return Searchable(detail::Decoder(sections).index(detail::fitted_metric));
  });
}

}  // namespace nearmost
