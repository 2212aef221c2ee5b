"""A search of a Dask array. With a `distributed.Client` open, the same lines run on its cluster."""

import dask
import dask.array as da
import numpy as np

import nearmost
import nearmost.dask

data = da.random.default_rng(0).random((100_000, 16), chunks=(25_000, 16))
queries = np.random.default_rng(1).random((200, 16))

distances, indices = nearmost.dask.knn(data, queries, k=5, metric="cosine")
distances, indices = dask.compute(distances, indices)  # together, so that the search runs once
print(indices[0], distances[0])

alone = nearmost.knn(data.compute(), queries, k=5, metric="cosine")
assert np.array_equal(distances, alone.distances) and np.array_equal(indices, alone.indices)

# With few columns, the rows are divided by space, and a query visits only the shards near it.
points = da.random.default_rng(2).random((100_000, 3), chunks=(12_500, 3))
index = nearmost.dask.ShardedIndex(points).persist()  # built once, for any number of searches
counts = index.count_radius(queries[:, :3], radius=0.05).compute()
print(index.plan, counts[:5])

whole = nearmost.Index(points.compute())
assert np.array_equal(counts, whole.count_radius(queries[:, :3], radius=0.05))
