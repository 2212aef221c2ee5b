// What searches return. Each unpacks with a structured binding.
#pragma once

#include "nearmost/detail/platform/push_macros.hpp"

#include <Eigen/Core>

#include "nearmost/detail/core/buffer.hpp"

namespace nearmost {

/// Marks an empty slot in an answer of a DynamicIndex.
inline constexpr std::int64_t no_id = INT64_MAX;

/// One row a query, nearest first. An empty slot holds infinity and the index's row count.
struct Neighbors {
  Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor> distances;
  Eigen::Matrix<std::int64_t, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor> indices;
};

/// Query i's neighbours lie at [offsets[i], offsets[i + 1]).
struct RadiusNeighbors {
  Buffer<std::int64_t> offsets;
  Buffer<double> distances;
  Buffer<std::int64_t> indices;
};

/// Box i's rows lie at [offsets[i], offsets[i + 1]), and ascend.
struct BoxRows {
  Buffer<std::int64_t> offsets;
  Buffer<std::int64_t> indices;
};

/// Pair p is the rows indices[2 p] < indices[2 p + 1]. Pairs ascend.
struct Pairs {
  Buffer<double> distances;
  Buffer<std::int64_t> indices;
};

}  // namespace nearmost

#include "nearmost/detail/platform/pop_macros.hpp"
