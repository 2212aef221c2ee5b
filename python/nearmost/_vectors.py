"""Reads a column of vectors, from Arrow, polars or pandas, as a table with one row a vector."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from nearmost._frames import get_column, is_frame, is_series


def with_vectors_as_rows(table: Any, name: str) -> Any:
    """Unfolds a column of vectors, or a frame of just one. Anything else is returned as it is."""
    if type(table) is np.ndarray:
        is_column = table.dtype.kind == "O" and table.ndim == 1
        return (_from_objects(table, name) or table) if is_column else table
    column = get_column(table, 0) if is_frame(table) and table.shape[1] == 1 else table
    if not is_series(column) or len(column) == 0:
        return table
    if hasattr(type(column), "iloc"):
        if hasattr(column.dtype, "pyarrow_dtype"):
            rows = _from_arrow(sys.modules["pyarrow"].array(column.array), name)
        else:
            rows = _from_objects(column.to_numpy(), name) if column.dtype == object else None
    elif hasattr(type(column), "to_pylist"):
        rows = _from_arrow(column, name)
    else:
        rows = _from_polars(column, name)
    return table if rows is None else rows


def _refuse_gaps(is_null: Any, lengths: Any, name: str) -> int:
    """The length that all the vectors have."""
    if is_null.any():
        raise ValueError(f"row {is_null.argmax()} of the {name} is null; fill it or drop it")
    if (row := int((lengths != lengths[0]).argmax())) > 0:
        raise ValueError(
            f"the rows of the {name} are ragged: row 0 has {lengths[0]} values, "
            f"but row {row} has {lengths[row]}"
        )
    return int(lengths[0])


def _from_arrow(column: Any, name: str) -> Any:
    if hasattr(type(column), "num_chunks"):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    # An extension type, such as a tensor, wraps a list.
    column = getattr(column, "storage", column)
    if not hasattr(column, "value_lengths"):
        return None
    is_null, lengths = np.asarray(column.is_null()), np.asarray(column.value_lengths())
    width = _refuse_gaps(is_null, lengths, name)
    return np.asarray(column.flatten()).reshape(len(column), width)


def _from_polars(column: Any, name: str) -> Any:
    kind = type(getattr(column, "dtype", None)).__name__
    if kind not in ("List", "Array"):
        return None
    lengths = (column.list if kind == "List" else column.arr).len()
    width = _refuse_gaps(column.is_null().to_numpy(), lengths.to_numpy(), name)
    return (column.list.to_array(width) if kind == "List" else column).to_numpy()


def _from_objects(cells: Any, name: str) -> list[Any] | None:
    is_vector = np.array(
        [isinstance(cell, list | tuple) or getattr(cell, "ndim", 0) > 0 for cell in cells]
    )
    if not is_vector.any():
        return None
    lengths = np.array([len(cell) if ok else 0 for cell, ok in zip(cells, is_vector, strict=True)])
    _refuse_gaps(~is_vector, lengths, name)
    return list(cells)
