"""Maps rows to points, and bounds a metric's distance from a query to a box of such points.

For each metric here, the exact distance between two rows is an increasing function of a weighted
p-norm N of the gaps between their points. `Space.reach` inverts that function. A shard is ruled out
only if the norm of the gaps to its box exceeds the reach, and no row at or within the distance is
lost, for these reasons:

- A box's corners are coordinates of its points, and a rounded difference is monotone. So in each
  column the computed gap to the box is at most the computed gap to any of its points.
- The core's distance, and the norm here, are each within a relative 1e-12 of their exact values
  unless they underflow: they take a few roundings a column, and the core rescales sums that are
  too large or too small. The reach adds 1e-300 to the distance, and is then widened by 1e-9.
- Wrapping a coordinate, and taking a gap across a periodic boundary, err by fewer than 16 roundings
  of the period, here and in the core together. Each such gap is shortened by 128 of them.
- On the sphere, the roundings in two points and in the haversine formula move the chord by less
  than 1e-13. The reach adds 1e-12.
- Every test rules out on "greater than". So a tie is kept, and so is the NaN of an overflow.
"""

from __future__ import annotations

from math import inf, pi
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from nearmost._arrays import as_dense_rows, as_floats, as_numbers
from nearmost._build import metric_parameters
from nearmost._index import Index

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from nearmost._arrays import Floats

_MINKOWSKI = ("minkowski", "p")
_POWERS = {
    **dict.fromkeys(("euclidean", "l2", "sqeuclidean", "seuclidean"), 2.0),
    **dict.fromkeys(("manhattan", "cityblock", "l1"), 1.0),
    **dict.fromkeys(("chebyshev", "infinity"), inf),
}
# The radians in a unit of angle, a full turn in that unit, and the sphere's radius.
_SPHERES = {"haversine": (1.0, 2 * pi, 1.0), "great_circle": (pi / 180, 360.0, 6371008.8)}


def norm_power(options: dict[str, Any]) -> float | None:
    """The p of the norm that bounds the metric, or None if boxes give no bound."""
    metric = options["metric"]
    if callable(metric):
        return None
    if metric in _MINKOWSKI:
        p: Any = metric_parameters(options.get("p"), options.get("metric_params")).get("p")
        p = 2 if p is None else p
        return float(p) if isinstance(p, Real) and float(p) >= 1 else None
    return 2.0 if metric in _SPHERES else _POWERS.get(metric)


def as_columns(rows: NDArray[Any]) -> Floats:
    """The values as the core reads them, transposed so that each column is contiguous."""
    return as_dense_rows(as_numbers(rows, "rows"), "rows").T.astype(np.float64, "C")


class Space:
    """The geometry of one metric. An array of points has the shape (coordinates, points)."""

    def __init__(self, options: dict[str, Any], columns: int) -> None:
        self.options = options
        # Building this index checks the options, and searching it checks queries.
        self.validator = Index(np.zeros((1, columns)), **options)
        metric = options["metric"]
        power = norm_power(options)
        assert power is not None
        self._power = power
        self._sphere = _SPHERES.get(metric)
        self._is_squared = metric == "sqeuclidean"
        coordinates = 3 if self._sphere else columns

        def each(values: object, default: float) -> Floats:
            numbers = as_floats(default if values is None else values, "parameter")
            return np.broadcast_to(numbers.ravel(), coordinates)

        parameters = metric_parameters(None, options.get("metric_params"))
        self._periods = each(None if self._sphere else options.get("box_size"), 0)
        if metric == "seuclidean":
            self.weights = 1 / np.sqrt(each(parameters["V"], 1))
        else:
            w = each(parameters.get("w") if metric in _MINKOWSKI else None, 1)
            self.weights = np.where(w > 0, w ** (1 / power), 0)

    def points(self, rows: NDArray[Any]) -> Floats:
        """The rows wrapped into the periodic box, or their places on the unit sphere."""
        points = as_columns(rows)
        if self._sphere:
            unit, turn, _ = self._sphere
            latitude, longitude = points[0] * unit, np.fmod(points[1], turn) * unit
            ring = np.cos(latitude)
            return np.stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)])
        for values, period in zip(points, self._periods, strict=True):
            if 0 < period < inf:
                np.mod(values, period, out=values)
        return points

    def reach(self, distances: Floats) -> Floats:
        """A norm that exceeds that of every row at or within each distance."""
        with np.errstate(all="ignore"):
            norms = distances + 1e-300
            if self._sphere:
                norms = 2 * np.sin(np.minimum(norms / self._sphere[2], pi) / 2) + 1e-12
            return (np.sqrt(norms) if self._is_squared else norms) * (1 + 1e-9)

    def meets_interval(
        self, column: int, values: Floats, reach: Floats, interval: Floats
    ) -> NDArray[np.bool_]:
        """Whether each value of one coordinate may lie within its reach of (low, high)."""
        with np.errstate(all="ignore"):
            return ~(self._gaps(column, values, interval) > reach)

    def meets_box(self, points: Floats, reach: Floats, box: Floats) -> NDArray[np.bool_]:
        """Whether each point may lie within its reach of a box, one (low, high) a coordinate."""
        total = np.zeros(len(reach))
        with np.errstate(all="ignore"):
            for column, values in enumerate(points):
                gaps = np.maximum(self._gaps(column, values, box[column]), 0)
                # Dividing first keeps the terms that matter near 1, whatever the unit.
                total += (gaps / reach) ** self._power
        return ~(total > 1)

    def _gaps(self, column: int, values: Floats, interval: Floats) -> Floats:
        """The weighted gap from each value to the interval, which is not positive inside it."""
        below, above = interval[0] - values, values - interval[1]
        gaps: Floats = np.maximum(below, above)
        period, weight = self._periods[column], self.weights[column]
        if 0 < period < inf:
            farthest = np.maximum(interval[1] - values, values - interval[0])
            gaps = np.minimum(gaps, period - farthest) - period * 2.0**-46
        return gaps if weight == 1 else gaps * weight


def box_of(points: Floats) -> Floats:
    """The least and the greatest value of each coordinate, with the shape (coordinates, 2)."""
    return np.stack([points.min(axis=1), points.max(axis=1)], axis=1)
