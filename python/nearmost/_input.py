"""Turns tables as users hold them into the rows that the core reads.

The core checks the values themselves, and names the row and column of a NaN or an infinity.
"""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from nearmost import _core

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray
    from scipy.sparse import sparray, spmatrix

    Floats: TypeAlias = NDArray[np.float64]
    Ints: TypeAlias = NDArray[np.int64]
    Points: TypeAlias = ArrayLike | sparray[Any, Any] | spmatrix[Any]
    Rows: TypeAlias = "NDArray[Any] | SparseRows"


class SparseRows(NamedTuple):
    """Compressed sparse rows whose columns ascend."""

    values: Floats
    offsets: Ints
    indices: Ints
    columns: int

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.offsets) - 1, self.columns


def is_sparse(table: object) -> bool:
    # Nobody holds a sparse matrix before SciPy is imported, which takes long.
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and sparse.issparse(table)


def as_data(data: Points, *, threads: int, boolean: bool = False) -> tuple[Rows, bool]:
    """The rows to index, and whether they are a copy that nobody else can change."""
    if is_sparse(data):
        _check_data_shape(np.shape(data))  # type: ignore[arg-type]
        return _sparse_rows(data, "data", threads), False
    given = as_numbers(data, "data")
    _check_data_shape(given.shape)
    rows = _dense_rows(_truth(given) if boolean else given)
    return rows, isinstance(data, list | tuple) or not np.may_share_memory(rows, given)


def as_queries(queries: Points | None, columns: int) -> tuple[Rows | None, bool]:
    """The rows to search for, and whether they came as one 1-D query."""
    if queries is None:
        return None, False
    given: Any = queries if is_sparse(queries) else as_numbers(queries, "queries")
    if given.ndim == 0:
        hint = f"did you mean k={given}?" if given.dtype.kind in "iu" else f"pass [{given}]"
        raise ValueError(f"queries must be points, but is the single number {given}; {hint}")
    if given.ndim > 2:
        raise ValueError(
            f"queries must have one row a point, but have shape {given.shape}; "
            "reshape them to two dimensions"
        )
    if given.shape == (0,):
        return np.empty((0, columns)), False
    flat = given.ndim == 1
    if flat and given.shape[0] != columns:
        raise ValueError(
            f"the query has {given.shape[0]} columns, but the data has {columns}; "
            f"several queries need the shape (queries, {columns})"
        )
    table = given.reshape(1, -1) if flat else given
    return (_sparse_rows(table, "queries") if is_sparse(table) else _dense_rows(table)), flat


def as_numbers(values: Any, name: str) -> NDArray[Any]:
    """An array of real numbers, of any shape and type, copied only if it must be."""
    if hasattr(values, "_mask") and np.ma.is_masked(values):
        place = _place(np.argwhere(np.ma.getmaskarray(values))[0])
        raise ValueError(f"found a masked value in the {name}{place}; fill it or drop its row")
    try:
        array = np.asarray(values)
    except ValueError:
        _refuse_ragged(values, name)
        raise
    if array.dtype.kind in "biuf":
        return array
    if array.dtype.kind == "O":
        return _from_objects(array, name)
    if array.dtype.names:
        raise TypeError(
            f"the {name} must be a plain array, not one of records; "
            "see numpy.lib.recfunctions.structured_to_unstructured"
        )
    kinds = {"c": "complex data", "M": "dates", "m": "time spans", "V": "raw bytes"}
    raise TypeError(
        f"the {name} must hold real numbers, not {kinds.get(array.dtype.kind, 'text')} "
        f"(dtype {array.dtype})"
    )


def _check_data_shape(shape: tuple[int, ...]) -> None:
    if 0 in shape:
        raise ValueError(f"the data is empty: it has shape {shape}")
    if len(shape) != 2:
        hint = (
            "use data.reshape(-1, 1) if each value is a point, or (1, -1) if it is one point"
            if len(shape) < 2
            else "use data.reshape(len(data), -1) to flatten each point"
        )
        raise ValueError(f"the data must be 2-D, one row a point, but has shape {shape}; {hint}")


def _dense_rows(array: NDArray[Any]) -> NDArray[Any]:
    """The narrowest type that the core reads and that changes no answer."""
    if array.dtype == np.bool_:
        return array.view(np.uint8)
    if array.dtype in (np.float64, np.float32, np.uint8) and _is_aligned(array):
        return array
    return array.astype(np.float32 if np.can_cast(array.dtype, np.float32) else np.float64, "C")


def _is_aligned(array: NDArray[Any]) -> bool:
    return array.size > 0 and array.flags.aligned


def _truth(array: NDArray[Any]) -> NDArray[Any]:
    """Whether each value is nonzero. An array with NaN or infinity stays, to be refused."""
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        return array
    return array.astype(np.bool_, copy=False)


def _sparse_rows(matrix: Any, name: str, threads: int = 1) -> SparseRows:
    as_numbers(np.empty(0, matrix.dtype), name)
    rows = matrix.tocsr()
    if not rows.has_canonical_format:
        arrays = (
            rows.data.astype(np.float64),
            rows.indptr.astype(np.int64),
            rows.indices.astype(np.int64),
        )
        if _core.order_columns(*arrays, threads):
            return SparseRows(*arrays, rows.shape[1])
        # Repeated entries add up in the matrix's own type.
        rows = rows.copy()
        rows.sum_duplicates()
    return SparseRows(
        np.require(rows.data, np.float64, ["C", "A"]),
        np.require(rows.indptr, np.int64, ["C", "A"]),
        np.require(rows.indices, np.int64, ["C", "A"]),
        rows.shape[1],
    )


def _from_objects(array: NDArray[np.object_], name: str) -> Floats:
    """Reads what a data frame of mixed or nullable columns gives. None counts as NaN."""
    for kind in set(map(type, array.flat)):
        if not _is_real(kind):
            at, value = next(item for item in np.ndenumerate(array) if not _is_real(type(item[1])))
            hint = (
                "; join its rows with numpy.stack" if isinstance(value, list | np.ndarray) else ""
            )
            raise TypeError(
                f"the {name} must hold real numbers, but found {value!r:.60} "
                f"({type(value).__name__}){_place(at)}{hint}"
            )
    try:
        return array.astype(np.float64)
    except OverflowError:
        raise ValueError(f"found a number too large for float64 in the {name}") from None


def _is_real(kind: type) -> bool:
    # NumPy would parse text and drop an imaginary part.
    unreal = (str, bytes, np.complexfloating, np.datetime64, np.timedelta64, np.ndarray)
    return kind is type(None) or (hasattr(kind, "__float__") and not issubclass(kind, unreal))


def _refuse_ragged(rows: Any, name: str) -> None:
    lengths = [len(row) if hasattr(row, "__len__") else 1 for row in rows]
    for number, length in enumerate(lengths):
        if length != lengths[0]:
            raise ValueError(
                f"the rows of the {name} are ragged: row 0 has {lengths[0]} values, "
                f"but row {number} has {length}"
            ) from None


def _place(at: Any) -> str:
    if len(at) == 2:
        return f" at row {at[0]}, column {at[1]}"
    return f" at position {', '.join(map(str, at))}" if len(at) else ""
