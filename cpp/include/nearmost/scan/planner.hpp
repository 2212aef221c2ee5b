// Chooses the screens of a dense scan.
#pragma once

#include "nearmost/scan/scan_engine.hpp"

namespace nearmost::detail {

inline Cascade plan_screens(const ScanEngine& /*engine*/, Workload /*expect*/, Job& /*job*/) {
  return {};
}

}  // namespace nearmost::detail
