"""Reads a column of vectors, from Arrow, polars or pandas, as a table with one row a vector."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from nearmost._arrays import as_numbers
from nearmost._frames import get_column, is_frame, is_series, unrounded_values
from nearmost._integers import first_inexact, has_large_values, inexact_error

if TYPE_CHECKING:
    from collections.abc import Callable

    from numpy.typing import NDArray


class _Vectors(NamedTuple):
    is_null: NDArray[np.bool_]
    lengths: NDArray[Any]
    stack: Callable[[int], Any]
    """Given their common length, makes a table of the vectors that are not null."""
    values: Callable[[], Any] | None = None
    """Gives that table's values as one column, if `stack` can round them."""


def with_vectors_as_rows(
    table: Any, name: str, omits_nan: bool = False, columns: int | None = None
) -> Any:
    """Unfolds a column of vectors, or a frame of just one. Anything else is returned as it is.

    With `omits_nan`, a null becomes a row of NaN. Queries that are all null have no length of
    their own, so they are unfolded only if `columns` is given.
    """
    vectors = None if type(table) is np.ndarray and table.ndim != 1 else _vectors_in(table)
    if vectors is None:
        return table
    is_null, lengths, stack, values = vectors
    if omits_nan and name != "data" and is_null.all():
        return table if columns is None else np.full((len(is_null), columns), np.nan)
    if is_null.all() if omits_nan else is_null.any():
        raise ValueError(f"row {is_null.argmax()} of the {name} is null; fill it or drop it")
    first = int(is_null.argmin())
    if (row := int(((lengths != lengths[first]) & ~is_null).argmax())) > first:
        raise ValueError(
            f"the rows of the {name} are ragged: row {first} has {int(lengths[first])} values, "
            f"but row {row} has {int(lengths[row])}"
        )
    rows = stack(int(lengths[first]))
    # A null inside a vector makes Arrow and polars turn all the integers into floats.
    if values is not None and rows.dtype == np.float64 and has_large_values(rows):
        unrounded = unrounded_values(values())
        if (at := first_inexact(unrounded)) is not None:
            row, column = divmod(at, rows.shape[1])
            raise inexact_error(int(np.flatnonzero(~is_null)[row]), column, unrounded[at], name)
    if not is_null.any():
        return rows
    rows = as_numbers(rows, name)
    filled = np.ma.MaskedArray(np.zeros((len(is_null), rows.shape[1]), rows.dtype), mask=True)
    filled[~is_null] = rows
    return filled


def _vectors_in(table: Any) -> _Vectors | None:
    if type(table) is np.ndarray:
        return _from_objects(table)
    column = get_column(table, 0) if is_frame(table) and table.shape[1] == 1 else table
    if not is_series(column) or len(column) == 0:
        return None
    if hasattr(type(column), "to_pylist"):
        return _from_arrow(column)
    if not hasattr(type(column), "iloc"):
        return _from_polars(column)
    if hasattr(column.dtype, "pyarrow_dtype"):
        return _from_arrow(sys.modules["pyarrow"].array(column.array))
    return _from_objects(column.to_numpy())


def _from_arrow(column: Any) -> _Vectors | None:
    if hasattr(type(column), "num_chunks"):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    # An extension type, such as a tensor, wraps a list.
    column = getattr(column, "storage", column)
    if not hasattr(column, "value_lengths"):
        return None
    value_type = getattr(column.type, "value_type", column.type)
    holds_floats = sys.modules["pyarrow"].types.is_floating(value_type)
    return _Vectors(
        np.asarray(column.is_null()),
        np.asarray(column.value_lengths()),
        lambda width: np.asarray(column.flatten()).reshape(len(column) - column.null_count, width),
        None if holds_floats else column.flatten,
    )


def _from_polars(column: Any) -> _Vectors | None:
    kind = type(getattr(column, "dtype", None)).__name__
    if kind not in ("List", "Array"):
        return None
    present = column.drop_nulls()
    return _Vectors(
        column.is_null().to_numpy(),
        (column.list if kind == "List" else column.arr).len().to_numpy(),
        lambda width: (present.list.to_array(width) if kind == "List" else present).to_numpy(),
        None if column.dtype.inner.is_float() else present.explode,
    )


def _from_objects(cells: NDArray[Any]) -> _Vectors | None:
    if cells.dtype != object:
        return None
    is_vector = np.array(
        [isinstance(cell, list | tuple) or getattr(cell, "ndim", 0) > 0 for cell in cells], np.bool_
    )
    if not is_vector.any():
        return None
    lengths = np.array([len(cell) if ok else 0 for cell, ok in zip(cells, is_vector, strict=True)])
    return _Vectors(~is_vector, lengths, lambda _: list(cells[is_vector]))
