// What a collector is told: the goal, the query, and who measures its candidates.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "nearmost/detail/core/sparse_row.hpp"
#include "nearmost/detail/metric/bound_converter.hpp"
#include "nearmost/options.hpp"

namespace nearmost::detail {

inline constexpr Id invalid_id = std::numeric_limits<Id>::max();

/// What a batch of queries asks for.
struct SearchParams {
  enum class Kind : std::uint8_t { nearest, within, count };

  Kind kind = Kind::nearest;
  std::size_t k = 0;
  std::span<const double> limits = {};  ///< the largest distance: one for all, or one a query
  const bool* allowed = nullptr;        ///< by row
  bool pairs = false;  ///< query i is row i, and wants later rows only, if it is allowed itself
  Order order = Order::nearest_first;
  bool distances = true;

  bool allows(std::size_t row) const { return allowed == nullptr || allowed[row]; }

  double limit(std::size_t query) const {
    if (pairs && !allows(query)) return -infinity;
    return limits[limits.size() == 1 ? 0 : query];
  }
};

/// One query, ready to search with.
struct PreparedQuery {
  std::size_t number = 0;
  const double* row = nullptr;  ///< prepared
  const double* point = nullptr;
  Id own = invalid_id;  ///< the position to leave out
  BoundConverter converter = BoundConverter();
  /// About how far the norms or distances that keys stand for fall short of the true ones: 0 if
  /// only by rounding (for distances, not at all), and infinite if there is no telling.
  double underestimate = 0;
  bool is_remote = false;             ///< from where a screen can tell rows apart
  const SparseRow* sparse = nullptr;  ///< in place of `row`, where rows are merged
};

/// Measures candidates, which an index names by their positions in it.
class Refiner {
 public:
  explicit Refiner(std::size_t size) : size_(size) {}
  Refiner(const Refiner&) = delete;
  Refiner& operator=(const Refiner&) = delete;
  virtual ~Refiner() = default;

  virtual void measure(const PreparedQuery& probe, std::span<const Id> positions, double* distances,
                       std::vector<double>& scratch) const = 0;

  /// The same, in place of the candidates' keys, which may be infinite and have an overhang.
  virtual void resolve(const PreparedQuery& probe, std::span<const Id> positions, double* keys,
                       std::vector<double>& scratch) const {
    measure(probe, positions, keys, scratch);
  }

  std::size_t size() const { return size_; }

  Id row_at(Id position) const { return order_ == nullptr ? position : order_[position]; }

 protected:
  const Id* order_ = nullptr;  // the row at each position, or null if they are the same

 private:
  std::size_t size_;
};

}  // namespace nearmost::detail
