"""Checks the arguments of a sharded search, and builds its task graph."""

from __future__ import annotations

from functools import partial
from itertools import accumulate
from operator import getitem
from typing import Any

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.delayed import delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Alias, GraphNode, Task, TaskRef

import nearmost
from nearmost._arguments import as_count, as_float, as_one_or_each
from nearmost._build import in_column_order, metric_name, metric_parameters
from nearmost._columns import names_of, with_rows_in_order
from nearmost._index import BUILD_OPTIONS
from nearmost._input import (
    Schema,
    as_queries,
    order_data,
    order_queries,
    schema_for,
    with_data_rows_in_order,
)
from nearmost._sparse import is_sparse
from nearmost.dask._estimates import with_estimates
from nearmost.dask._tables import as_lazy, as_lazy_mask, in_whole_rows
from nearmost.dask._tasks import build_shard, merge, search_shard

_FAN_IN = 4  # How many partial results one task merges.
_SEARCH_OPTIONS = {"max_distance", "traversal"}
_ANY_METRIC_OPTIONS = {"algorithm", "leaf_size", "copy", "threads", *_SEARCH_OPTIONS}


def knn(data: Any, queries: Any = None, k: int = 1, **options: Any) -> tuple[da.Array, da.Array]:
    """The lazy distances and indices of `nearmost.knn`, chunked by row like the queries.

    Each chunk of the rows of `data` becomes one index. Compute the two results together, or the
    search runs twice. `options` are those of `nearmost.knn` but for `progress` and `stats`.
    `allowed` may be a Dask array, and `threads` is for each task, 1 by default.
    """
    for name in options.keys() - {*_SEARCH_OPTIONS, *BUILD_OPTIONS, "allowed"}:
        hint = "; use Dask's diagnostics" if name in ("progress", "stats") else ""
        raise TypeError(f"a sharded search has no option {name!r}{hint}")
    metric = options.get("metric", "euclidean")
    core_metric = metric_name(metric)
    if core_metric == "precomputed" and not callable(metric):
        raise ValueError("a sharded search needs points, not metric='precomputed'")
    k = as_count(k, "k")
    data = with_data_rows_in_order(data, core_metric)
    schema = schema_for(core_metric, 0, names_of(data))
    data = in_whole_rows(as_lazy(data, "data", schema.boolean), "data")
    data, schema = order_data(data, schema._replace(columns=data.shape[1]))
    if schema.names is not None and not callable(metric):  # The shards have no column names.
        parameters = metric_parameters(None, options.get("metric_params"))
        options["metric_params"], options["box_size"] = in_column_order(
            parameters, options.get("box_size"), schema.names
        )
    _check_options(options, schema.columns)
    options.pop("copy", None)  # A shard always copies its rows.
    queries, flat = (None, False) if queries is None else _as_lazy_queries(queries, schema)
    if k > len(data) - (queries is None):
        own = ", and no row is its own neighbour" if queries is None else ""
        raise ValueError(f"k is {k}, but the data has only {len(data)} rows{own}; use a smaller k")
    allowed = as_lazy_mask(options.pop("allowed", None), data)
    data, queries, options = with_estimates(data, queries, {"threads": 1, **options})
    distances, indices = _build_graph(data, queries, allowed, k, options)
    return (distances[0], indices[0]) if flat else (distances, indices)


def _check_options(options: dict[str, Any], columns: int) -> None:
    """Refuses at once the bad options that need no data to detect, rather than in a task."""
    general = {name: options[name] for name in _ANY_METRIC_OPTIONS & options.keys()}
    # This metric accepts every `max_distance` that another does, since it can be negative.
    nearmost.knn([[0.0]], [[0.0]], metric="inner_product", **general)
    if options.get("box_size") is not None:
        as_one_or_each(options["box_size"], "box_size", columns, "columns")
    if options.get("p") is not None and not callable(options.get("metric")):
        as_float(options["p"], "p")


def _as_lazy_queries(queries: Any, schema: Schema) -> tuple[da.Array, bool]:
    """The queries with their columns in the data's order, and whether they were one 1-D query."""
    queries = with_rows_in_order(queries, schema.names, schema.geographic)
    rows = as_lazy(queries, "queries", schema.boolean)
    if rows.ndim < 2:
        point, flat = as_queries(queries.toarray() if is_sparse(queries) else queries, schema)
        return da.asarray(point), flat
    rows = in_whole_rows(rows, "queries")
    if rows.shape[1] != schema.columns:
        raise ValueError(
            f"the queries have {rows.shape[1]} columns, but the data has {schema.columns}"
        )
    return in_whole_rows(order_queries(rows, queries, schema), "queries"), False


def _build_graph(
    data: da.Array,
    queries: da.Array | None,
    allowed: da.Array | None,
    k: int,
    options: dict[str, Any],
) -> tuple[da.Array, da.Array]:
    """Builds each shard once. Each chunk of queries searches every shard and merges the results."""
    name = "knn-" + tokenize(data, queries, allowed, k, options)
    query_rows = data if queries is None else queries
    search_options = {key: options.pop(key) for key in _SEARCH_OPTIONS & options.keys()}
    settings = delayed(options)
    tasks: dict[Any, GraphNode] = {}

    def add(step: str, place: tuple[int, ...], run: Any, *inputs: Any, **fixed: Any) -> TaskRef:
        key: Any = (f"{step}-{name}", *place)
        tasks[key] = Task(key, partial(run, **fixed), *inputs)
        return TaskRef(key)

    shards = []
    for s, first in enumerate(_first_rows(data)):
        mask = None if allowed is None else TaskRef((allowed.name, s))
        inputs = TaskRef((data.name, s, 0)), mask, TaskRef(settings.key)
        shards.append(
            add("build", (s,), build_shard, *inputs, first_row=first, expect=(len(query_rows), k))
        )
    search = partial(search_shard, k=k, threads=options["threads"], **search_options)
    for q, first in enumerate(_first_rows(query_rows)):
        results = []
        for s, shard in enumerate(shards):
            rows = None if queries is None and s == q else TaskRef((query_rows.name, q, 0))
            results.append(add("search", (q, s), search, shard, rows, first_query=first))
        while len(results) > 1:
            results = [
                add("merge", (q, len(results), at), merge, *results[at : at + _FAN_IN], k=k)
                for at in range(0, len(results), _FAN_IN)
            ]
        tasks[name, q, 0] = Alias((name, q, 0), results[0].key)

    sources: list[Any] = [
        source for source in (data, queries, allowed, settings) if source is not None
    ]
    graph = HighLevelGraph.from_collections(name, tasks, sources)
    # Each block of this array is a whole PartialResult, which the two returned arrays take apart.
    merged = da.Array(graph, name, (query_rows.chunks[0], (k,)), object)
    return (
        merged.map_blocks(getitem, 0, meta=np.empty((0, 0), np.float64)),
        merged.map_blocks(getitem, 1, meta=np.empty((0, 0), np.int64)),
    )


def _first_rows(array: da.Array) -> list[int]:
    return list(accumulate(array.chunks[0][:-1], initial=0))
