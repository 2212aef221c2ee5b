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
    """Pairs of a point and a periodic image of a point. It unpacks as a tuple.

    The pairs ascend by `first`, then by `second`, and then by `shifts`.

    Attributes:
        first: The row of each pair's first point, as an int64 array of shape (pairs,).
        second: The row of the point whose image is the neighbour, in the same form.
        shifts: How many times each lattice vector is added, of shape (pairs, columns).
        distances: The lengths of `vectors`, of shape (pairs,).
        vectors: `points[second] - points[first] + shifts @ cell`, of shape (pairs, columns).

    Examples:
        >>> pairs = nearmost.neighbor_list([[1], [9]], radius=3, cell=[[10]], half=True)
        >>> pairs.first, pairs.second, pairs.shifts, pairs.vectors
        (array([0]), array([1]), array([[-1]]), array([[-2.]]))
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
    """Lists every periodic image within a radius of each point, its own images included.

    Args:
        points: An array of shape (points, columns), with up to 16 columns. The points may lie
            outside the cell.
        radius: The greatest distance to include. It may be many times the size of the cell.
        cell: An array of shape (columns, columns), with one lattice vector in each row. With None,
            the points do not repeat.
        periodic: Whether the points repeat. It is one flag, or one for each lattice vector.
        half: Lists each pair once, with `first < second`. Of a point's own images, it keeps those
            whose first nonzero shift is positive.
        threads: How many threads to use. None uses every CPU that the process may.

    Returns:
        `NeighborList(first, second, shifts, distances, vectors)`, with one entry for each pair.

    Raises:
        ValueError: If a point is not finite, the cell is singular or has the wrong shape, or the
            radius is negative or needs over a million images of a point.

    Examples:
        An atom of a simple cubic crystal has six nearest neighbours, all images of itself.

        >>> nearmost.neighbor_list([[0, 0, 0]], radius=2.5, cell=2 * np.eye(3)).distances
        array([2., 2., 2., 2., 2., 2.])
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
