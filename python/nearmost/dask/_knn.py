"""Checks a sharded search and lays out its graph."""

from __future__ import annotations

from functools import partial
from inspect import signature
from itertools import accumulate
from math import isnan
from operator import getitem
from typing import Any

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.delayed import delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Alias, GraphNode, Task, TaskRef

from nearmost._arguments import as_count
from nearmost._index import Index
from nearmost._input import as_queries
from nearmost.dask._estimates import with_estimates
from nearmost.dask._tasks import build_shard, merge, search_shard

_FAN_IN = 4
_SEARCH_OPTIONS = {"max_distance", "traversal"}


def knn(data: Any, queries: Any = None, k: int = 1, **options: Any) -> tuple[da.Array, da.Array]:
    """The lazy distances and indices of `nearmost.knn`, chunked by row like the queries.

    Each chunk of the rows of `data` becomes one index. Compute the two results together, or the
    search runs twice. `options` are those of `nearmost.knn` but for `progress` and `stats`.
    `allowed` may be a Dask array, and `threads` is for each task, 1 by default.
    """
    for name in options.keys() - {*_SEARCH_OPTIONS, *signature(Index).parameters, "allowed"}:
        hint = "; use Dask's diagnostics" if name in ("progress", "stats") else ""
        raise TypeError(f"a sharded search has no option {name!r}{hint}")
    if options.get("metric") == "precomputed":
        raise ValueError("a sharded search needs points, not metric='precomputed'")
    data = _in_whole_rows(data, "data")
    if queries is not None and np.ndim(queries) < 2:
        rows, flat = as_queries(queries, data.shape[1])
        distances, indices = knn(data, rows, k, **options)
        return (distances[0], indices[0]) if flat else (distances, indices)
    queries = None if queries is None else _in_whole_rows(queries, "queries")
    k = as_count(k, "k")
    if queries is not None and queries.shape[1] != data.shape[1]:
        raise ValueError(
            f"the queries have {queries.shape[1]} columns, but the data has {data.shape[1]}"
        )
    if k > len(data) - (queries is None):
        own = ", and no row is its own neighbour" if queries is None else ""
        raise ValueError(f"k is {k}, but the data has only {len(data)} rows{own}; use a smaller k")
    allowed = _like_rows(options.pop("allowed", None), data)
    data, queries, options = with_estimates(data, queries, {"threads": 1, **options})
    return _lay_out(data, queries, allowed, k, options)


def _in_whole_rows(table: Any, name: str) -> da.Array:
    """Joins chunked columns, and drops chunks without rows."""
    array = da.asarray(table)
    if array.ndim != 2:
        raise ValueError(f"the {name} must be 2-D, one row a point, but has shape {array.shape}")
    if any(map(isnan, array.shape)):
        raise ValueError(f"the {name} has chunks of unknown size; call compute_chunk_sizes() on it")
    whole: da.Array = array.rechunk((tuple(filter(None, array.chunks[0])) or (0,), -1))
    return whole


def _like_rows(allowed: Any, data: da.Array) -> da.Array | None:
    if allowed is None:
        return None
    if np.shape(allowed) != data.shape[:1]:
        raise ValueError(
            f"allowed has shape {np.shape(allowed)}, but the data has {len(data)} rows"
        )
    mask: da.Array = da.asarray(allowed).rechunk(data.chunks[:1])
    return mask


def _lay_out(
    data: da.Array,
    queries: da.Array | None,
    allowed: da.Array | None,
    k: int,
    options: dict[str, Any],
) -> tuple[da.Array, da.Array]:
    """A build for each shard; for each chunk of queries, a search of each shard, then merges."""
    name = "knn-" + tokenize(data, queries, allowed, k, options)
    asked = data if queries is None else queries
    searched = {key: options.pop(key) for key in _SEARCH_OPTIONS & options.keys()}
    settings = delayed(options)
    tasks: dict[Any, GraphNode] = {}

    def add(step: str, place: tuple[int, ...], run: Any, *inputs: Any, **fixed: Any) -> TaskRef:
        key: Any = (f"{step}-{name}", *place)
        tasks[key] = Task(key, partial(run, **fixed), *inputs)
        return TaskRef(key)

    shards = []
    for s, first in enumerate(_starts(data)):
        mask = None if allowed is None else TaskRef((allowed.name, s))
        inputs = TaskRef((data.name, s, 0)), mask, TaskRef(settings.key)
        shards.append(
            add("build", (s,), build_shard, *inputs, first_row=first, expect=(len(asked), k))
        )
    search = partial(search_shard, k=k, threads=options["threads"], **searched)
    for q, first in enumerate(_starts(asked)):
        answers = []
        for s, shard in enumerate(shards):
            rows = None if queries is None and s == q else TaskRef((asked.name, q, 0))
            answers.append(add("search", (q, s), search, shard, rows, first_query=first))
        while len(answers) > 1:
            answers = [
                add("merge", (q, len(answers), at), merge, *answers[at : at + _FAN_IN], k=k)
                for at in range(0, len(answers), _FAN_IN)
            ]
        tasks[name, q, 0] = Alias((name, q, 0), answers[0].key)

    sources: list[Any] = [
        source for source in (data, queries, allowed, settings) if source is not None
    ]
    graph = HighLevelGraph.from_collections(name, tasks, sources)
    merged = da.Array(graph, name, (asked.chunks[0], (k,)), object)  # each block is an Answer
    return (
        merged.map_blocks(getitem, 0, meta=np.empty((0, 0), np.float64)),
        merged.map_blocks(getitem, 1, meta=np.empty((0, 0), np.int64)),
    )


def _starts(array: da.Array) -> list[int]:
    return list(accumulate(array.chunks[0][:-1], initial=0))
