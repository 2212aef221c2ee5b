"""Neighbour lists for atoms in a crystal cell."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nearmost import _core
from nearmost._arguments import as_flag, as_float, as_threads
from nearmost._arrays import as_array, as_floats, as_numbers
from nearmost._input import as_checked_rows

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from nearmost._arrays import Floats, Ints


class NeighborList(NamedTuple):
    """Pairs that ascend by `first`, then by `second`, and then by `shifts`.

    `vectors` is `points[second] - points[first] + shifts @ cell`, and `distances` its lengths.
    """

    first: Ints
    second: Ints
    shifts: Ints
    distances: Floats
    vectors: Floats


def neighbor_list(
    points: ArrayLike,
    *,
    radius: float,
    cell: ArrayLike | None = None,
    periodic: ArrayLike = True,
    half: bool = False,
    threads: int | None = None,
) -> NeighborList:
    """Every periodic image that lies at or within `radius` of each point, its own images included.

    Args:
        points: One row a point, of up to 16 columns. They may lie outside the cell.
        radius: May be many times the size of the cell.
        cell: A square matrix with one lattice vector a row. None has no images.
        periodic: Whether the points repeat: one flag, or one for each lattice vector.
        half: Lists each pair once, with `first < second`. Of a point's own images, it keeps those
            whose first nonzero shift is positive.
        threads: None uses every CPU that the process may.

    Raises:
        ValueError: For a singular cell, or a radius that needs over a million images of a point.
    """
    numbers = as_numbers(points, "points")
    if numbers.ndim != 2:
        raise ValueError(f"points must have one row a point, but has shape {numbers.shape}")
    columns = numbers.shape[1]
    lattice = np.empty(0) if cell is None else as_floats(cell, "cell")
    if cell is not None and lattice.shape != (columns, columns):
        raise ValueError(
            f"cell must be {columns} x {columns}, with one lattice vector a row, but has shape "
            f"{lattice.shape}; for the lengths of a rectangular box, pass numpy.diag(lengths)"
        )
    flags = as_array(periodic, "periodic")
    if flags.dtype.kind not in "biu" or flags.shape not in ((), (columns,)):
        raise ValueError(f"periodic must be one flag or {columns}, but is {periodic!r}")
    first, second, shifts, distances, vectors = _core.neighbor_list(
        as_checked_rows(points, numbers, "points", False),
        as_float(radius, "radius"),
        lattice,
        np.full(columns, flags, np.bool_),
        as_flag(half, "half"),
        as_threads(threads),
    )
    return NeighborList(
        first, second, shifts.reshape(-1, columns), distances, vectors.reshape(-1, columns)
    )
