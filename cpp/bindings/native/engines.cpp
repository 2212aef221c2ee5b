// The trees and the scans.
#include "native.hpp"
#include "nearmost/index.hpp"

namespace nearmost::python {

Searchable build_index(const Rows& data, const Options& options) { return Index(data, options); }

}  // namespace nearmost::python
