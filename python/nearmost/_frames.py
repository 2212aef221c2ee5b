"""Reads the columns of pandas, polars and Arrow tables without importing those libraries.

Attributes are looked up on the class, because a pandas frame also has one for each column.
"""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from collections.abc import Iterable

    from numpy.typing import NDArray


def is_frame(table: object) -> bool:
    """Whether it is a table with named columns, each of which has a type of its own."""
    kind = type(table)
    if kind is np.ndarray:
        return False
    if hasattr(kind, "iloc"):
        return hasattr(kind, "columns")
    return _is_polars_frame(table) or (hasattr(kind, "column_names") and hasattr(kind, "column"))


def is_series(table: object) -> bool:
    """Whether it is a pandas or polars series, or an Arrow array."""
    kind = type(table)
    return (hasattr(kind, "to_list") or hasattr(kind, "to_pylist")) and not is_frame(table)


def column_labels(table: Any) -> Iterable[object] | None:
    """The labels of a frame's columns, or of a pandas row such as `frame.iloc[0]`."""
    labels: Iterable[object] | None = None
    if is_frame(table):
        labels = table.column_names if hasattr(type(table), "column_names") else table.columns
    elif hasattr(type(table), "iloc"):
        labels = table.index
    return labels


def get_column(frame: Any, position: int) -> Any:
    """One column of a frame, in the frame's own library."""
    if hasattr(type(frame), "iloc"):
        return frame.iloc[:, position]
    return frame.to_series(position) if _is_polars_frame(frame) else frame.column(position)


def is_copy_of_frame(array: NDArray[Any], source: object) -> bool:
    """Whether `numpy.asarray(source)` had to gather the columns of a frame into new memory."""
    return is_frame(source) and not np.may_share_memory(array, _values_of(get_column(source, 0)))


def unrounded_values(column: Any) -> NDArray[Any]:
    """A column as an array in which integers stay integers."""
    values = _values_of(column)
    if values.dtype.kind != "f" or not np.isnan(values).any():
        return values
    # These libraries turn integers into floats to make room for a missing value.
    return np.array(column.to_pylist() if hasattr(type(column), "to_pylist") else [*column], object)


def refuse_dates(table: Any, name: str) -> None:
    """Raises for dates in a polars or Arrow table.

    polars would silently make them counts of days, and NumPy's error would not name the column.
    """
    if _is_polars_frame(table):
        dates = [(label, dtype) for label, dtype in table.schema.items() if dtype.is_temporal()]
    elif is_arrow_table(table):
        is_temporal = sys.modules["pyarrow"].types.is_temporal
        dates = [
            (field.name, field.type)
            for field in table.schema
            if is_temporal(getattr(field.type, "value_type", field.type))
        ]
    else:
        return
    if dates:
        label, dtype = dates[0]
        raise TypeError(
            f"the {name} must hold real numbers, but column {label!r} has dtype {dtype}"
        )


def with_missing_categories_kept(table: Any) -> Any:
    """The table or column in a form whose missing categories `numpy.asarray` keeps missing.

    A pandas frame would cast one among integer categories to an integer, and a chunked Arrow array
    would replace it by another category.
    """
    if _hides_nulls(table):
        return table.cast(table.type.value_type)
    if is_arrow_table(table):
        for at, column in enumerate(table.columns):
            if _hides_nulls(column):
                kept = with_missing_categories_kept(column)
                table = table.set_column(at, table.column_names[at], kept)
    elif is_frame(table) and hasattr(type(table), "iloc"):
        categorical = [at for at, dtype in enumerate(table.dtypes) if dtype.name == "category"]
        if any(table.iloc[:, at].hasnans for at in categorical):
            return table.astype(object)
    return table


def _values_of(column: Any) -> NDArray[Any]:
    if type(getattr(column, "dtype", None)).__name__ in ("Int128", "UInt128"):
        return np.array(column.to_list(), object)  # polars cannot convert these to NumPy.
    return np.asarray(with_missing_categories_kept(column))


def _hides_nulls(column: Any) -> bool:
    """Whether it is a chunked Arrow array of the dictionary type that has a null."""
    is_chunked = hasattr(type(column), "num_chunks")
    return is_chunked and hasattr(column.type, "index_type") and column.null_count > 0


def is_arrow_table(table: object) -> bool:
    """Whether it is a PyArrow table or record batch."""
    return hasattr(type(table), "column_names") and hasattr(type(table), "set_column")


def _is_polars_frame(table: object) -> bool:
    return hasattr(type(table), "to_series") and hasattr(type(table), "columns")
