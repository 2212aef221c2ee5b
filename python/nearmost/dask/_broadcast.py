"""The plan for any metric and any data: each chunk is a shard, and each query visits them all."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from nearmost import _core
from nearmost._arrays import as_contiguous
from nearmost._errors import rows_numbered_from
from nearmost.dask._graph import Call
from nearmost.dask._shard import Shard, build_index

if TYPE_CHECKING:
    from collections.abc import Callable

    import dask.array as da
    from dask.task_spec import TaskRef
    from numpy.typing import NDArray

    from nearmost._arrays import Floats, Ints
    from nearmost._input import Points
    from nearmost.dask._estimates import Settings
    from nearmost.dask._graph import Chunk, Graph
    from nearmost.dask._search import Search

    # The distances and indices found among some consecutive rows, and the number of those rows.
    # The indices count from the first of them.
    PartialResult: TypeAlias = tuple[Floats, Ints, int]


def build_shards(
    graph: Graph, data: list[Chunk], settings: TaskRef, expect: tuple[int, int] | None
) -> da.Array:
    calls = [
        Call(_build, rows, settings, first_row=first, expect=expect) for rows, first, _ in data
    ]
    return graph.objects("build", calls)


def query(search: Search, k: int) -> list[TaskRef]:
    """A tuple for each chunk of queries, which starts with its distances and indices."""
    extras = [()] * len(search.queries)
    return _visit_all(search, partial(_query, k=k), partial(_merge, k=k), extras)


def count_radius(search: Search, radii: list[TaskRef]) -> list[TaskRef]:
    """The counts of each chunk of queries."""
    return _visit_all(search, _count, _add, [(each,) for each in radii])


def _visit_all(
    search: Search, visit: Callable[..., Any], combine: Callable[..., Any], extras: list[Any]
) -> list[TaskRef]:
    """Runs `visit` on each pair of a shard and a chunk, and combines each chunk's results."""
    results = []
    masks: list[Any] = search.mask_chunks()
    for q, (rows, first, _) in enumerate(search.queries):
        calls = []
        for s, (shard, mask) in enumerate(zip(search.shards, masks, strict=True)):
            asked = None if search.is_self_search and s == q else rows
            calls.append(Call(visit, shard, mask, asked, *extras[q], first=first, **search.options))
        parts = search.graph.add_each("search", calls, q)
        results.append(search.graph.reduce("merge", combine, parts, q))
    return results


def _build(
    rows: Points, settings: Settings, *, first_row: int, expect: tuple[int, int] | None
) -> Shard:
    with rows_numbered_from(first_row):
        return Shard(build_index(rows, settings.options, expect))


def _query(
    shard: Shard,
    allowed: NDArray[np.bool_] | None,
    queries: Points | None,
    *,
    first: int,
    k: int,
    **options: Any,
) -> PartialResult:
    """Searches one shard. Without queries, each of its rows is searched without itself."""
    rows = len(shard.index)
    k = min(k, rows - (queries is None))
    if k == 0:
        return np.empty((1, 0)), np.empty((1, 0), np.int64), rows
    with rows_numbered_from(first):
        distances, indices = shard.index.query(queries, k, allowed=allowed, **options)
    return distances, indices, rows


def _merge(*results: PartialResult, k: int) -> PartialResult:
    """Keeps the k nearest rows of each query, from the results of consecutive shards."""
    aligned = [
        (as_contiguous(distances, np.float64), as_contiguous(indices, np.int64), rows)
        for distances, indices, rows in results
    ]
    return _core.merge(aligned, k)


def _count(
    shard: Shard,
    allowed: NDArray[np.bool_] | None,
    queries: Points | None,
    radii: Floats,
    *,
    first: int,
    **options: Any,
) -> Ints:
    with rows_numbered_from(first):
        return shard.index.count_radius(queries, radius=radii, allowed=allowed, **options)


def _add(*counts: Ints) -> Ints:
    return sum(counts[1:], counts[0])
