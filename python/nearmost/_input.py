"""Turns the data and the queries, in whatever form users hold them, into rows for the C++ core.

The core checks the values themselves, and names the row and column of a NaN or an infinity.
"""

from __future__ import annotations

import mmap
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from nearmost import _core
from nearmost._arrays import (
    as_array,
    as_dense_rows,
    as_numbers,
    is_readable_in_place,
    with_masked_as_nan,
)
from nearmost._columns import (
    GEOGRAPHIC_METRICS,
    column_order,
    names_of,
    reorder,
    with_rows_in_order,
)
from nearmost._encoded import EncodedRows, PackedBits, as_encoded
from nearmost._frames import is_copy_of_frame
from nearmost._integers import refuse_inexact_integers
from nearmost._sparse import as_sparse_rows, is_sparse, shared_bytes
from nearmost._vectors import with_vectors_as_rows

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray
    from scipy.sparse import sparray, spmatrix

    from nearmost._columns import Names, Table
    from nearmost._sparse import SparseRows

    Points: TypeAlias = ArrayLike | PackedBits | sparray[Any, Any] | spmatrix[Any]
    Rows: TypeAlias = NDArray[Any] | SparseRows | EncodedRows


class Schema(NamedTuple):
    """What an index expects of its queries."""

    columns: int
    names: Names | None
    """The names of the indexed columns, if the data had any."""
    boolean: bool
    """Whether the metric reads only whether a value is zero."""
    geographic: bool
    """Whether the metric takes a latitude and a longitude."""
    omits_nan: bool = False
    """Whether a masked value counts as NaN, and so is no error."""


class Data(NamedTuple):
    """The rows to index, and where they came from."""

    rows: Rows
    schema: Schema
    is_private: bool
    """Whether the rows are certain to be a copy that nobody else can change."""
    borrowed_bytes: int
    """How much of the rows' memory is the user's."""


@lru_cache(maxsize=16)
def schema_for(metric: str, columns: int, names: Names | None, omits_nan: bool = False) -> Schema:
    """A callable metric is described by the name "precomputed", as it is in the core."""
    boolean = metric != "precomputed" and _core.is_boolean(metric)
    return Schema(columns, names, boolean, metric in GEOGRAPHIC_METRICS, omits_nan)


def as_data(
    data: Points, metric: str, threads: int, omits_nan: bool = False, may_be_empty: bool = False
) -> Data:
    """Checks and converts the data of an index whose metric has this name."""
    if is_sparse(data):
        schema = schema_for(metric, _count_columns(data, data), None)
        sparse_rows = as_sparse_rows(data, "data", schema.boolean, threads)
        return Data(sparse_rows, schema, False, shared_bytes(sparse_rows, data))
    if (encoded := as_encoded(data)) is not None:
        schema = schema_for(metric, _count_columns(encoded, data, may_be_empty), None)
        if schema.boolean and not encoded.is_packed:
            return Data(_zeros_and_ones(encoded), schema, True, 0)
        return Data(encoded, schema, False, encoded.values.nbytes)
    data = with_data_rows_in_order(_unwrapped(data, "data", omits_nan), metric)
    given = as_array(data, "data")
    numbers = as_numbers(given, "data")
    schema = schema_for(metric, _count_columns(numbers, data, may_be_empty), names_of(data))
    if schema.boolean:
        numbers = _nonzero(numbers)  # One byte a value is all that the index needs to keep.
    rows, schema = order_data(as_checked_rows(data, numbers, "data", schema.boolean), schema)
    is_private = isinstance(data, (list, tuple)) or not (
        rows is given or np.may_share_memory(rows, given)
    )
    is_borrowed = not is_private and not is_copy_of_frame(given, data)
    return Data(rows, schema, is_private, rows.nbytes if is_borrowed else 0)


def as_queries(
    queries: Points | None, schema: Schema, name: str = "queries"
) -> tuple[Rows | None, bool]:
    """The rows to search for, and whether they came as one 1-D query."""
    if queries is None:
        return None, False
    if (encoded := as_encoded(queries)) is not None:
        if encoded.ndim > 2:
            raise _bad_query_shape(encoded, schema.columns)
        return encoded.as_table(), encoded.ndim == 1
    queries = _unwrapped(queries, name, schema.omits_nan, schema.columns)
    sparse = is_sparse(queries)
    if type(queries) is not np.ndarray:
        queries = with_rows_in_order(queries, schema.names, schema.geographic)
    given: Any = queries if sparse else as_numbers(queries, name)
    if given.shape in ((0,), (0, 1)):  # The second may be an empty column of vectors.
        return np.empty((0, schema.columns)), False
    flat = given.ndim == 1
    if given.ndim != 2 and given.shape != (schema.columns,):
        raise _bad_query_shape(given, schema.columns)
    table = given.reshape(1, -1) if flat else given
    if sparse:
        return as_sparse_rows(table, name, schema.boolean), flat
    rows = as_checked_rows(queries, table, name, schema.boolean)
    return order_queries(rows, queries, schema), flat


def as_added_rows(rows: Points, schema: Schema) -> tuple[Rows, bool]:
    """The rows to add to an index, and whether they came as one 1-D row."""
    table, flat = as_queries(rows, schema, "rows")
    if table is None:
        raise TypeError("rows must be points, but is None")
    return _zeros_and_ones(table) if schema.boolean else table, flat


def with_names_of(rows: Points, schema: Schema) -> Schema:
    """Gives a schema without column names those of these rows, in the order that they were read."""
    names = names_of(rows)
    if schema.names is not None or names is None or len(names) != schema.columns:
        return schema
    return order_data(np.empty((0, schema.columns)), schema._replace(names=names))[1]


def is_mapped(rows: Rows) -> bool:
    """Whether dense rows lie in a memory-mapped file."""
    owner: Any = rows.values if isinstance(rows, EncodedRows) else rows
    while isinstance(owner, (np.ndarray, memoryview)):
        owner = owner.base if isinstance(owner, np.ndarray) else owner.obj
    return isinstance(owner, mmap.mmap)


def _unwrapped(table: Any, name: str, omits_nan: bool, columns: int | None = None) -> Any:
    table = with_vectors_as_rows(table, name, omits_nan, columns)
    if omits_nan and isinstance(table, list | tuple) and any(map(np.ma.is_masked, table)):
        table = np.ma.array(table)
    if omits_nan and np.ma.isMaskedArray(table):
        refuse_inexact_integers(None, table.filled(0), name)
        return with_masked_as_nan(table)
    return table


def as_checked_rows(
    source: object, numbers: NDArray[Any], name: str, boolean: bool
) -> NDArray[Any]:
    """Converts `numbers`, which is `as_numbers(source)`, without merging values that differ."""
    if not boolean:
        refuse_inexact_integers(source, numbers, name)
    elif not is_readable_in_place(numbers):
        numbers = _nonzero(numbers)
    return as_dense_rows(numbers, name)


def with_data_rows_in_order(data: Any, metric: str) -> Any:
    """Gives a list of pandas rows one order, which is that of its first row."""
    geographic = metric in GEOGRAPHIC_METRICS
    if geographic:
        data = with_rows_in_order(data, None, geographic)
    names = names_of(data) if isinstance(data, list | tuple) else None
    return data if names is None else with_rows_in_order(data, names, geographic)


def order_data(rows: Table, schema: Schema) -> tuple[Table, Schema]:
    """Puts the latitude first, if the metric needs one and the column names say that it is not."""
    order = column_order(schema.names, None, schema.geographic)
    if schema.names is None or order is None:
        return rows, schema
    return reorder(rows, order), schema._replace(names=tuple(schema.names[at] for at in order))


def order_queries(rows: Table, source: object, schema: Schema) -> Table:
    """Puts the columns of `rows` in the index's order, if those of `source` have names."""
    return reorder(rows, column_order(names_of(source), schema.names, schema.geographic))


def _count_columns(table: Any, source: object, may_be_empty: bool = False) -> int:
    """Refuses data that is not a table with at least one value."""
    shape: tuple[int, ...] = table.shape
    if 0 in (shape[1:] if may_be_empty else shape):
        raise ValueError(f"the data is empty: it has shape {shape}")
    if len(shape) != 2:
        array = "data" if hasattr(source, "reshape") else "numpy.asarray(data)"
        hint = (
            f"use {array}.reshape(-1, 1) if each value is a point, or (1, -1) if it is one point"
            if len(shape) < 2
            else f"use {array}.reshape({shape[0]}, -1) to flatten each point"
        )
        raise ValueError(f"the data must be 2-D, one row a point, but has shape {shape}; {hint}")
    return shape[1]


def _bad_query_shape(queries: Any, columns: int) -> ValueError:
    if queries.ndim == 0:
        hint = f"pass [{queries}]" if columns == 1 else f"a query has {columns} columns"
        if queries.dtype.kind in "iu":
            hint = f"did you mean k={queries}?"
        return ValueError(f"queries must be points, but is the single number {queries}; {hint}")
    if queries.ndim == 1:
        return ValueError(
            f"the query has {queries.shape[0]} columns, but the data has {columns}; "
            f"several queries need the shape (queries, {columns})"
        )
    return ValueError(
        f"queries must have one row a point, but have shape {queries.shape}; "
        "reshape them to two dimensions"
    )


def _zeros_and_ones(rows: Rows) -> Rows:
    """The form in which an index keeps rows under a boolean metric."""
    if isinstance(rows, EncodedRows) and not rows.is_packed:
        rows = (rows.values.astype(np.uint32) << 16).view(np.float32)
    return as_dense_rows(_nonzero(rows), "rows") if isinstance(rows, np.ndarray) else rows


def _nonzero(numbers: NDArray[Any]) -> NDArray[Any]:
    """Whether each value is nonzero. NaN and infinity are kept, for the core to deal with."""
    if numbers.dtype.kind == "f" and not (is_finite := np.isfinite(numbers)).all():
        return np.where(is_finite, numbers != 0, numbers)
    if numbers.dtype == np.uint8:
        return numbers.view(np.bool_)  # This is copied later only if a byte is above 1.
    return numbers.astype(np.bool_, copy=False)
