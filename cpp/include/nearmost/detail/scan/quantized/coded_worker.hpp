// What a search by cells needs of a quantized filter's worker, whatever its kernel.
#pragma once

#include "nearmost/detail/scan/filter.hpp"

namespace nearmost::detail {

/// One query's need of some rows.
struct Visit {
  Id query;   ///< in its block
  float gap;  ///< no row's codes are nearer to the query's than this many steps
};

class CodedWorker : public FilterWorker {
 public:
  /// No row within the threshold has codes that are more steps away from the query's.
  virtual double reach(std::size_t query, double threshold) const = 0;

  /// Writes the query's codes as a CodeReader does.
  virtual void read_codes(std::size_t query, std::int16_t* out) const = 0;

  /// Like scan_tile(), for the visits whose gaps are within reach. Returns their number. The
  /// positions may begin anywhere, but must touch no more panels than the largest tile does.
  virtual std::size_t scan_some(Range positions, std::span<const Visit> visits,
                                std::span<ResultSet* const> results) = 0;
};

}  // namespace nearmost::detail
