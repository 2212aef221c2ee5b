"""Nearest-neighbour selection in xarray, under any metric. This module needs the `xarray` extra."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from nearmost._arguments import import_extra
from nearmost._index import Index

if TYPE_CHECKING:
    from collections.abc import Mapping

    from numpy.typing import ArrayLike

    from nearmost._arrays import Floats, Ints

__all__ = ["TreeAdapter"]

_Base: Any = import_extra("xarray.indexes", "xarray").TreeAdapter


class TreeAdapter(_Base):
    """Makes xarray's `NDPointIndex` search with a `nearmost.Index`.

    Pass this class as `tree_adapter_cls` to `set_xindex`, with any options of `nearmost.Index`.
    xarray does not pass the names of the coordinates on, so for "great_circle" and "haversine"
    you must list the latitude first.

    Args:
        points: The coordinates, of shape (points, coordinates). xarray supplies them.
        options: The other keywords of `set_xindex`, such as `metric`, `box_size` or `nan_policy`.

    Raises:
        ValueError: If a coordinate is NaN without `nan_policy="omit"`, or an option is invalid.
        TypeError: If a coordinate is not numeric, or an option is unknown.

    Examples:
        >>> import xarray as xr
        >>> from nearmost.xarray import TreeAdapter
        >>> coords = {"lat": ("site", [0, 0]), "lon": ("site", [-170, 179])}
        >>> depth = xr.DataArray([10, 20], coords, "site").set_xindex(
        ...     ["lat", "lon"],
        ...     xr.indexes.NDPointIndex,
        ...     tree_adapter_cls=TreeAdapter,
        ...     metric="great_circle",
        ... )
        >>> depth.sel(lat=0, lon=-179, method="nearest").item()
        20
    """

    def __init__(self, points: ArrayLike, *, options: Mapping[str, Any]) -> None:
        self._points = np.array(points)
        self._index = Index(self._points, **{"copy": False, **options})
        self._threads = options.get("threads")

    def query(self, points: ArrayLike) -> tuple[Floats, Ints]:
        """Finds the nearest indexed point to each of `points`. xarray's `sel` calls this.

        Args:
            points: The labels to look up, of shape (queries, coordinates).

        Returns:
            The distances and the positions in the flattened coordinates, each of shape (queries,).

        Raises:
            ValueError: If a label has no nearest point, because it is NaN or every point is.

        Examples:
            >>> from nearmost.xarray import TreeAdapter
            >>> TreeAdapter([[0, 0], [5, 5]], options={"metric": "manhattan"}).query([[4, 4]])
            (array([2.]), array([1]))
        """
        distances, indices = self._index.query(points, threads=self._threads)
        if len(lost := np.flatnonzero((indices == len(self._index)) | np.isnan(distances))):
            raise ValueError(
                f"label {lost[0]} has no nearest point, since it is NaN or no point has a "
                "defined distance from it"
            )
        return distances[..., 0], indices[..., 0]

    def equals(self, other: TreeAdapter) -> bool:
        """Compares the coordinates of two indexes. xarray calls this to align two objects.

        Args:
            other: Another adapter. Its options do not matter.

        Returns:
            Whether the two hold the same points in the same order, with NaN equal to NaN.

        Examples:
            >>> from nearmost.xarray import TreeAdapter
            >>> TreeAdapter([[0, 1]], options={}).equals(TreeAdapter([[0, 2]], options={}))
            False
        """
        return np.array_equal(self._points, other._points, equal_nan=True)
