"""The sharded index, its searches, and the choice between its two plans."""

from __future__ import annotations

from copy import copy
from math import inf
from operator import itemgetter
from typing import TYPE_CHECKING, Any, Literal, Self

import dask.array as da
import dask.config
import numpy as np
from dask.array.utils import meta_from_array
from dask.base import persist
from dask.delayed import delayed

from nearmost._arguments import as_count, as_float
from nearmost._docstrings import documented
from nearmost._index import BUILD_OPTIONS
from nearmost._option_docs import SEARCHING
from nearmost._sparse import is_sparse
from nearmost.dask import _broadcast, _partition, _routing
from nearmost.dask._arguments import (
    Dataset,
    as_dataset,
    as_lazy_queries,
    check_general_options,
    check_names,
)
from nearmost.dask._estimates import Settings, estimate, in_units, needs_estimates
from nearmost.dask._graph import Call, Graph
from nearmost.dask._search import Search
from nearmost.dask._space import norm_power
from nearmost.dask._tables import as_lazy_mask, as_lazy_radii

if TYPE_CHECKING:
    from dask.task_spec import TaskRef

    from nearmost._search import Traversal

_SHARD_OPTIONS = BUILD_OPTIONS - {"groups", "nan_policy"}
_SEARCH_OPTIONS = {"max_distance", "traversal", "allowed"}
_TYPICAL_K = 8  # Assumed for an index whose searches are not known.
_ROWS_A_VISIT = 4  # Shuffling about this many rows costs as much as one query's visit to a shard.

_BUILDING = """
Args:
    data: A Dask array of shape (rows, columns), a Dask frame, a Dask column of vectors, or anything
        that `nearmost.Index` takes.
    **options: The options of `nearmost.Index`, except `groups` and `nan_policy`. `threads` is for
        each task, and is 1 by default.

Raises:
    ValueError: If a shape or an option is invalid. A bad value in the data raises when computed.
    TypeError: If an option is unknown.
"""
_SEARCHING = """
Args:
    max_distance: Leaves out rows that are farther than this one number.
    allowed: A boolean for each row, as a Dask or NumPy array. Only true rows are returned.
    threads: How many threads each task uses.
"""


@documented(_BUILDING)
class ShardedIndex:
    """A lazy index of a Dask array, with as many shards as the array has chunks of rows.

    Call `persist`, or every search builds the shards again. Searches return lazy arrays, chunked by
    row like the queries, with the bits that `nearmost.Index` gives.

    Examples:
        >>> import dask.array as da
        >>> from nearmost.dask import ShardedIndex
        >>> index = ShardedIndex(da.arange(100, chunks=25)[:, None]).persist()
        >>> distances, indices = index.query([41.8], k=2)
        >>> indices.compute()
        array([42, 41])
    """

    def __init__(self, data: Any, **options: Any) -> None:
        check_names(options, _SHARD_OPTIONS)
        self._build(as_dataset(data, options), None)

    def _build(self, data: Dataset, expect: tuple[int, int] | None) -> None:
        """`expect` is the number of queries and the k, if the index is for one known search."""
        self._data = data
        self._is_spatial = _pruning_pays(data, expect)
        graph = Graph(data.rows, data.options, expect, dask.config.get("array.chunk-size"))
        chunks = graph.chunks(data.rows)
        (options,) = graph.blocks(delayed(data.options, pure=True))
        if needs_estimates(data.options):
            settings = estimate(graph, chunks, options, data.options["metric"] == "mahalanobis")
            chunks = in_units(graph, chunks, "data", settings)
        else:
            settings = graph.add("settings", Call(Settings, options))
        shared = [Call(_same, settings)]
        if self._is_spatial:
            expect = expect and (1 + expect[0] // len(chunks), expect[1])
            self._shards, tree = _partition.build_shards(
                graph, chunks, settings, expect, data.schema.columns
            )
            shared.append(tree)
        else:
            self._shards = _broadcast.build_shards(graph, chunks, settings, expect)
        self._shared = graph.objects("shared", shared)

    def __len__(self) -> int:
        return len(self._data.rows)

    def __repr__(self) -> str:
        return f"ShardedIndex(shape={self.shape}, shards={len(self._shards)}, plan={self.plan!r})"

    @property
    def shape(self) -> tuple[int, int]:
        """The rows and columns of the data.

        Examples:
            >>> from nearmost.dask import ShardedIndex
            >>> index = ShardedIndex([[0, 0], [3, 4], [6, 8]])
            >>> index.shape
            (3, 2)
        """
        return len(self), self._data.schema.columns

    @property
    def plan(self) -> Literal["spatial", "broadcast"]:
        """Whether a query visits only the shards near it ("spatial"), or all ("broadcast").

        Examples:
            >>> from nearmost.dask import ShardedIndex
            >>> index = ShardedIndex([[0, 0], [3, 4], [6, 8]])
            >>> index.plan
            'broadcast'
        """
        return "spatial" if self._is_spatial else "broadcast"

    @property
    def shards(self) -> da.Array:
        """A collection with an opaque block for each shard, to pass to `distributed.wait`.

        Examples:
            >>> from nearmost.dask import ShardedIndex
            >>> index = ShardedIndex([[0, 0], [3, 4], [6, 8]])
            >>> index.shards.npartitions
            1
        """
        return self._shards

    def persist(self, **options: Any) -> Self:
        """Builds the shards once, and keeps them.

        Args:
            **options: The options of `dask.persist`.

        Returns:
            A new index, whose searches use the kept shards.

        Raises:
            ValueError: If the data holds a bad value. On a cluster, the first search raises it.

        Examples:
            >>> from nearmost.dask import ShardedIndex
            >>> index = ShardedIndex([[0, 0], [3, 4], [6, 8]])
            >>> len(index.persist())
            3
        """
        index = copy(self)
        index._shards, index._shared = persist(self._shards, self._shared, **options)
        return index

    @documented(SEARCHING, _SEARCHING)
    def query(
        self,
        queries: Any = None,
        k: int = 1,
        *,
        max_distance: float = inf,
        traversal: Traversal = "depth_first",
        allowed: Any = None,
        threads: int | None = 1,
    ) -> tuple[da.Array, da.Array]:
        """Finds the k nearest rows of each query.

        Returns:
            Lazy distances and indices, each of shape (queries, k), or (k,) for one 1-D query.
            Compute the two in one call, or the search runs twice.

        Examples:
            >>> from nearmost.dask import ShardedIndex
            >>> index = ShardedIndex([[0, 0], [3, 4], [6, 8]])
            >>> distances, indices = index.query([[3, 0]], k=2)
            >>> distances.compute()
            array([[3., 4.]])
        """
        k = as_count(k, "k")
        rows, flat = _as_queries(queries, self._data)
        if k > len(self) - (rows is None):
            own = ", and no row is its own neighbour" if rows is None else ""
            raise ValueError(
                f"k is {k}, but the data has only {len(self)} rows{own}; use a smaller k"
            )
        limit = as_float(max_distance, "max_distance")
        options = {"max_distance": limit, "traversal": traversal, "threads": threads}
        search, tree = self._start(rows, allowed, options, "query", k)
        if tree is None:
            found = _broadcast.query(search, k)
        else:
            found = _routing.query(search, tree, k, self.shape)
        chunks = [chunk.size for chunk in search.queries], [k]
        distances, indices = (
            search.graph.array(name, (Call(itemgetter(at), pair) for pair in found), chunks, dtype)
            for at, (name, dtype) in enumerate([("distances", np.float64), ("indices", np.int64)])
        )
        return (distances[0], indices[0]) if flat else (distances, indices)

    @documented(SEARCHING, _SEARCHING)
    def count_radius(
        self, queries: Any = None, *, radius: Any, allowed: Any = None, threads: int | None = 1
    ) -> da.Array:
        """Counts the rows at or within `radius` of each query.

        Returns:
            A lazy array of shape (queries,), or a lazy scalar for one 1-D query.

        Examples:
            >>> from nearmost.dask import ShardedIndex
            >>> index = ShardedIndex([[0, 0], [3, 4], [6, 8]])
            >>> index.count_radius(radius=5).compute()
            array([1, 2, 1])
        """
        rows, flat = _as_queries(queries, self._data)
        radii = as_lazy_radii(radius, self._data.rows if rows is None else rows)
        search, tree = self._start(rows, allowed, {"threads": threads}, "count_radius", radii)
        limits = search.graph.blocks(radii)
        if tree is None:
            found = _broadcast.count_radius(search, limits)
        else:
            found = _routing.count_radius(search, tree, limits, self.shape[1])
        calls = (Call(_same, counts) for counts in found)
        counts = search.graph.array("counts", calls, radii.chunks, np.int64)
        return counts[0] if flat else counts

    def _start(
        self, queries: da.Array | None, allowed: Any, options: dict[str, Any], *identity: object
    ) -> tuple[Search, TaskRef | None]:
        """The inputs of a search, and the `ShardTree` if the plan is spatial."""
        check_general_options(options)
        mask = as_lazy_mask(allowed, self._data.rows)
        chunk_size = dask.config.get("array.chunk-size")  # It decides how queries are grouped.
        graph = Graph(self._shards, queries, mask, options, chunk_size, *identity)
        settings, *tree = graph.blocks(self._shared)
        chunks = graph.chunks(self._data.rows if queries is None else queries)
        if needs_estimates(self._data.options):
            chunks = in_units(graph, chunks, "data" if queries is None else "queries", settings)
        search = Search(graph, graph.blocks(self._shards), chunks, queries is None, mask, options)
        return search, tree[0] if tree else None


@documented(_BUILDING, SEARCHING, _SEARCHING)
def knn(data: Any, queries: Any = None, k: int = 1, **options: Any) -> tuple[da.Array, da.Array]:
    """Finds the k nearest rows of a Dask array to each query, as `nearmost.knn` does.

    Since the number of queries is known, this skips any preparation that they would not repay.

    Args:
        **options: The options of `ShardedIndex` and of its `query`.

    Returns:
        Lazy distances and indices, each of shape (queries, k), or (k,) for one 1-D query.
        Compute the two in one call, or the search runs twice.

    Examples:
        >>> import dask
        >>> import dask.array as da
        >>> import nearmost.dask
        >>> rows = da.arange(100, chunks=25)[:, None]
        >>> dask.compute(*nearmost.dask.knn(rows, [[24.5]], k=2))
        (array([[0.5, 0.5]]), array([[24, 25]]))
    """
    check_names(options, _SHARD_OPTIONS | _SEARCH_OPTIONS)
    search = {name: options.pop(name) for name in _SEARCH_OPTIONS & options.keys()}
    k = as_count(k, "k")
    dataset = as_dataset(data, options)
    rows, flat = _as_queries(queries, dataset)
    index = ShardedIndex.__new__(ShardedIndex)
    index._build(dataset, (len(dataset.rows if rows is None else rows), k))
    distances, indices = index.query(rows, k, threads=dataset.options["threads"], **search)
    return (distances[0], indices[0]) if flat else (distances, indices)


def _as_queries(queries: Any, data: Dataset) -> tuple[da.Array | None, bool]:
    return (None, False) if queries is None else as_lazy_queries(queries, data.schema)


def _pruning_pays(data: Dataset, expect: tuple[int, int] | None) -> bool:
    """Whether spatial shards would save more visits than their shuffle costs."""
    (rows, columns), shards = data.rows.shape, data.rows.numblocks[0]
    if shards == 1 or norm_power(data.options) is None or is_sparse(meta_from_array(data.rows)):
        return False
    queries, k = expect or (rows, _TYPICAL_K)
    # In uniform data, this many rows make the k-th distance at most about half of a shard's side.
    is_selective = rows // shards >= (4 * max(k, _TYPICAL_K)) << columns
    return bool(is_selective and queries * (shards - 1) * _ROWS_A_VISIT >= rows)


def _same(value: object) -> object:
    return value
