"""Refuses at once the bad arguments that need no data to detect, rather than in a task."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import dask.array as da

import nearmost
from nearmost._arguments import as_float, as_one_or_each
from nearmost._build import in_column_order, metric_name, metric_parameters
from nearmost._columns import names_of, with_rows_in_order
from nearmost._encoded import EncodedRows
from nearmost._input import (
    Schema,
    as_queries,
    order_data,
    order_queries,
    schema_for,
    with_data_rows_in_order,
)
from nearmost._sparse import is_sparse
from nearmost.dask._tables import as_lazy, in_whole_rows, with_vectors_unfolded

if TYPE_CHECKING:
    from collections.abc import Set

_ANY_METRIC_OPTIONS = {"algorithm", "leaf_size", "copy", "threads", "max_distance", "traversal"}


class Dataset(NamedTuple):
    """The rows to index, and the options of each shard's index."""

    rows: da.Array
    schema: Schema
    options: dict[str, Any]


def check_names(options: dict[str, Any], valid: Set[str]) -> None:
    for name in options.keys() - valid:
        hint = "; use Dask's diagnostics" if name in ("progress", "stats") else ""
        raise TypeError(f"a sharded search has no option {name!r}{hint}")


def check_general_options(options: dict[str, Any]) -> None:
    """Checks the options that mean the same under every metric."""
    general = {name: options[name] for name in _ANY_METRIC_OPTIONS & options.keys()}
    # This metric accepts every `max_distance` that another does, since it can be negative.
    nearmost.knn([[0.0]], [[0.0]], metric="inner_product", **general)


def as_dataset(data: Any, options: dict[str, Any]) -> Dataset:
    """Takes the arguments of `nearmost.Index`."""
    options = {"metric": "euclidean", "threads": 1, **options}
    metric = options["metric"]
    core_metric = metric_name(metric)
    if core_metric == "precomputed" and not callable(metric):
        raise ValueError("a sharded search needs points, not metric='precomputed'")
    data = with_data_rows_in_order(with_vectors_unfolded(data, "data"), core_metric)
    schema = schema_for(core_metric, 0, names_of(data))
    data = in_whole_rows(as_lazy(data, "data", schema.boolean), "data")
    data, schema = order_data(data, schema._replace(columns=data.shape[1]))
    if schema.names is not None and not callable(metric):  # The shards have no column names.
        parameters = metric_parameters(None, options.get("metric_params"))
        options["metric_params"], options["box_size"] = in_column_order(
            parameters, options.get("box_size"), schema.names
        )
    check_general_options(options)
    metric_parameters(None, options.get("metric_params"))  # Dask cannot hash every bad value.
    if options.get("box_size") is not None:
        as_one_or_each(options["box_size"], "box_size", schema.columns, "columns")
    if options.get("p") is not None and not callable(metric):
        as_float(options["p"], "p")
    options.pop("copy", None)  # A shard always copies its rows.
    return Dataset(in_whole_rows(data, "data"), schema, options)


def as_lazy_queries(queries: Any, schema: Schema) -> tuple[da.Array, bool]:
    """The queries with their columns in the data's order, and whether they were one 1-D query."""
    queries = with_vectors_unfolded(queries, "queries")
    queries = with_rows_in_order(queries, schema.names, schema.geographic)
    rows = as_lazy(queries, "queries", schema.boolean)
    if rows.ndim < 2:
        point, flat = as_queries(queries.toarray() if is_sparse(queries) else queries, schema)
        return rows[None] if isinstance(point, EncodedRows) else da.asarray(point), flat
    rows = in_whole_rows(rows, "queries")
    if rows.shape[1] != schema.columns:
        raise ValueError(
            f"the queries have {rows.shape[1]} columns, but the data has {schema.columns}"
        )
    return in_whole_rows(order_queries(rows, queries, schema), "queries"), False
