// The index that chooses its own algorithm.
#pragma once

#include <memory>

#include "nearmost/brute_force.hpp"
#include "nearmost/detail/plan/index_choice.hpp"
#include "nearmost/detail/tree/balls.hpp"
#include "nearmost/detail/tree/tree_index.hpp"

namespace nearmost {

namespace detail {

inline const TreeKind& kind_of(Algorithm tree) {
  return tree == Algorithm::ball_tree ? ball_tree : box_tree<2, 3, 4>;
}

}  // namespace detail

/// Uses Options::algorithm where that can bound the metric, and scans otherwise. By default it
/// chooses from the data and Options::expect.
class Index : public Searchable {
 public:
  explicit Index(const Points& points, const Options& options = {})
      : Searchable(detail::build_engine(points, options,
                                        [&](const detail::MetricSpace& space, detail::Job& job) {
                                          return choose(space, points, options, job);
                                        })) {}

 private:
  static std::shared_ptr<const detail::IndexImpl> choose(const detail::MetricSpace& space,
                                                         const Rows& data, const Options& options,
                                                         detail::Job& job) {
    const bool free = options.algorithm == Algorithm::automatic;
    const detail::TreeKind& kind = detail::kind_of(options.algorithm);
    if (options.algorithm != Algorithm::brute && detail::TreeIndex::serves(kind, space, data)) {
      const auto tree =
          free ? detail::Choice(space, data, options, job).tree_if_quicker()
               : detail::TreeIndex::build(kind, space, data, options.leaf_size, options.copy, job);
      if (tree) return tree;
    }
    return detail::build_scan(space, data, options, job);
  }
};

}  // namespace nearmost
