"""Exact nearest-neighbour search over Dask arrays, for data beyond one machine."""

from nearmost._arguments import import_extra

import_extra("dask.array", "dask")

from nearmost.dask._index import ShardedIndex, knn  # noqa: E402

__all__ = ["ShardedIndex", "knn"]
