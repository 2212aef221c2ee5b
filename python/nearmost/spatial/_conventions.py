"""Translates SciPy's arguments and result formats."""

from __future__ import annotations

from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from nearmost import _core
from nearmost._arguments import MAX_THREADS, as_count
from nearmost._arrays import as_floats
from nearmost._build import as_periods

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from nearmost._arrays import Floats, Ints

MATRIX_TYPES = ("dok_array", "coo_array", "dok_matrix", "coo_matrix", "dict", "ndarray")


def threads_for_workers(workers: int | None) -> int | None:
    if type(workers) is int and workers == 1:
        return 1
    if isinstance(workers, Integral) and workers == -1:
        return None
    return 1 if workers is None else as_count(workers, "workers (-1 uses every CPU)", MAX_THREADS)


def as_box(boxsize: ArrayLike, data: Floats) -> Floats:
    """One period for each column. SciPy refuses data outside the box, where `Index` wraps it."""
    columns = data.shape[1]
    box = np.full(columns, as_periods(as_floats(boxsize, "boxsize").squeeze(), "boxsize", columns))
    outside = (box > 0) & ((data < 0) | (data >= box))
    if outside.any():
        row, column = np.argwhere(outside)[0]
        raise ValueError(
            f"the data at row {row}, column {column} is {data[row, column]}, outside the periodic "
            f"box [0, {box[column]}); wrap each periodic column with column % size % size, "
            "since a tiny negative value rounds to the size at first"
        )
    return box


def as_radii(r: ArrayLike, shape: tuple[int, ...]) -> Floats:
    """One radius, or a flat array of one for each of the points, which have this shape."""
    radii = as_floats(r, "r")
    try:
        return np.broadcast_to(radii, shape).ravel() if radii.ndim else radii
    except ValueError:
        raise ValueError(f"r has shape {radii.shape}, but the points have shape {shape}") from None


def as_weights(weights: ArrayLike | None, rows: int) -> Floats | None:
    if weights is None:
        return None
    values = as_floats(weights, "weights")
    if values.shape != (rows,):
        raise ValueError(f"the weights have shape {values.shape}, but their tree has {rows} points")
    return values


def as_matrix(i: Ints, j: Ints, distances: Floats, shape: tuple[int, int], output_type: str) -> Any:
    """The entries (i, j, distance) in one of the `MATRIX_TYPES`."""
    if output_type == "dict":
        return _core.dict_of(i, j, distances, max(shape))
    if output_type == "ndarray":
        records = np.empty(len(i), np.dtype([("i", np.intp), ("j", np.intp), ("v", float)], True))
        records["i"], records["j"], records["v"] = i, j, distances
        return records
    from scipy.sparse import coo_array, coo_matrix

    kind = coo_array if output_type.endswith("_array") else coo_matrix
    matrix = kind((distances, (i, j)), shape=shape)
    return matrix if output_type.startswith("coo") else matrix.todok()


def transposed(offsets: Ints, indices: Ints, rows: int) -> tuple[Ints, Ints]:
    """Turns the rows found for each query into the queries that found each row."""
    from scipy.sparse import csr_array

    flags = np.ones(len(indices), bool)
    by_row = csr_array((flags, indices, offsets), shape=(len(offsets) - 1, rows)).tocsc()
    return by_row.indptr.astype(np.int64), by_row.indices.astype(np.int64, copy=False)
