// What each C++ contender exports, so that the harness times and checks it like any other.
#pragma once

#include <cstddef>
#include <cstdint>

extern "C" {

const char* version();

/// Indexes row-major points, which outlive the tree.
void* build(const double* points, std::size_t rows, std::size_t columns);
void destroy(void* tree);

/// Fills k distances and indices for each query, on OpenMP's threads. With `one_by_one`, makes a
/// call for each query on the calling thread instead.
void search(const void* tree, const double* queries, std::size_t count, std::size_t k,
            bool one_by_one, double* distances, std::int64_t* indices);
}
