"""Synthetic points. Rows and queries come from one draw, so they share its clusters or surface."""

import math
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Points = NDArray[Any]
Shape = tuple[int, int]


def clustered(rng: Generator, shape: Shape) -> Points:
    count, columns = shape
    centres, widths = rng.random((100, columns)), 10 ** rng.uniform(-3, -1, (100, 1))
    cluster = rng.integers(100, size=count)
    return np.asarray(centres[cluster] + widths[cluster] * rng.standard_normal(shape))


def gridded(rng: Generator, shape: Shape) -> Points:
    count, columns = shape
    return rng.integers(max(2, round(count ** (1 / columns))), size=shape)


def duplicates(rng: Generator, shape: Shape) -> Points:
    count, columns = shape
    distinct = rng.random((max(1, count // 100), columns))
    return distinct[rng.integers(len(distinct), size=count)]


def manifold(dimension: int) -> Callable[[Generator, Shape], Points]:
    """A smooth, curved surface of the given intrinsic dimension."""

    def draw(rng: Generator, shape: Shape) -> Points:
        count, columns = shape
        angles = rng.random((count, dimension)) @ rng.standard_normal((dimension, columns))
        return np.asarray(np.sin(angles + rng.uniform(0, 2 * np.pi, columns)))

    return draw


def outliers(rng: Generator, shape: Shape) -> Points:
    points = rng.standard_normal(shape)
    points[rng.random(len(points)) < 0.001] *= 1e6
    return points


def lidar(rng: Generator, shape: Shape) -> Points:
    """Sweeps of a spinning LiDAR that moves a metre a sweep along a walled street, in 3 columns.

    The points are in scan order, with all 32 rings of each of the 1,000 steps together. A ray ends
    on the ground or on a wall, with 2 cm of noise in its range.
    """
    count = shape[0]
    steps, ring = np.divmod(np.arange(count), 32)
    sweep, step = np.divmod(steps, 1_000)
    azimuth, elevation = 2 * np.pi * (step + 0.5) / 1_000, np.radians(-25 + 40 * ring / 31)
    level = np.cos(elevation)
    rays = np.c_[level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)]
    sensor = np.c_[sweep, np.zeros(count), np.full(count, 1.8)]
    walls = np.where(rays > 0, [sweep[-1] + 40, 15, np.inf], [-40, -12, 0])
    ranges = ((walls - sensor) / rays).min(axis=1) + rng.normal(0, 0.02, count)
    return np.asarray(sensor + ranges[:, None] * rays)


def depth_images(rng: Generator, shape: Shape) -> Points:
    """Frames of a 640 x 480 depth camera that pans over a wavy surface, pixel by pixel.

    Depths are whole millimetres, as such a camera gives them.
    """
    rows, column = np.divmod(np.arange(shape[0]), 640)
    frame, row = np.divmod(rows, 480)
    x, y = (column - 320) / 525, (row - 240) / 525
    surface = 2 + 0.4 * np.sin(7 * x + 0.05 * frame) * np.cos(5 * y) + 0.8 * (x > 0.2)
    depth = np.round(surface + rng.normal(0, 0.002, shape[0]), 3)
    return np.asarray(np.c_[x * depth, y * depth, depth])


def swath(rng: Generator, shape: Shape) -> Points:
    """A satellite's scan lines of 400 pixels along a curved track, in the first 2 columns."""
    line, pixel = np.divmod(np.arange(shape[0]), 400)
    along, across = line / max(1, line[-1]), 0.1 * np.tan((pixel - 200) / 220)
    points = np.zeros(shape)
    points[:, :2] = np.c_[along + 0.3 * across, 0.6 * along**2 + across]
    return np.asarray(points + rng.normal(0, 1e-5, shape))


def sparse(rng: Generator, shape: Shape) -> Any:
    """About 20 values in each row."""
    density = min(1, 20 / shape[1])
    return import_module("scipy.sparse").random(*shape, density, "csr", random_state=rng)


def graph(rng: Generator, shape: Shape) -> Any:
    """The distances to 30 neighbours of each point, nearest first, as scikit-learn stores them."""
    count, columns = shape
    each = min(30, columns)
    ends = np.cumsum(rng.integers(1, columns // each + 1, (count, each)), axis=1) - 1
    arrays = np.sort(rng.random(ends.shape)).ravel(), rng.permuted(ends, axis=1).ravel()
    return import_module("scipy.sparse").csr_matrix((*arrays, each * np.arange(count + 1)), shape)


DISTRIBUTIONS: dict[str, Callable[[Generator, Shape], Any]] = {
    "uniform": lambda rng, shape: rng.random(shape),
    "sorted": lambda rng, shape: rng.random(shape),  # The rows are sorted once split off.
    "normal": lambda rng, shape: rng.standard_normal(shape),
    "clustered": clustered,
    "gridded": gridded,
    "duplicates": duplicates,
    "surface": manifold(2),
    "manifold": manifold(8),
    "outliers": outliers,
    "skewed": lambda rng, shape: rng.standard_normal(shape) * np.logspace(-3, 3, shape[1]),
    "wide_column": lambda rng, shape: rng.random(shape) * np.r_[1e6, np.ones(shape[1] - 1)],
    "heavy_tails": lambda rng, shape: rng.lognormal(sigma=2, size=shape),
    "offset": lambda rng, shape: rng.standard_normal(shape) + 1e9,
    "bytes": lambda rng, shape: rng.integers(256, size=shape, dtype=np.uint8),
    "bits": lambda rng, shape: rng.random(shape) < 0.3,
    "gaps": lambda rng, shape: np.where(rng.random(shape) < 0.05, np.nan, rng.random(shape)),
    "lidar": lidar,
    "depth_images": depth_images,
    "swath": swath,
    "sparse": sparse,
    "graph": graph,
}


def in_spatial_order(points: Points) -> Points:
    """Sort by the cells of a grid over the first columns, about ten points to a cell."""
    leading = points[:, :3].astype(np.float64)
    side = (len(points) / 10) ** (1 / leading.shape[1])
    cells = (leading - leading.min(axis=0)) / (np.ptp(leading) or 1) * side
    return points[np.lexsort(cells.astype(np.int64).T)]


def move_queries(rng: Generator, rows: Points, queries: Points, query_source: str) -> Points:
    """Turn queries drawn like the rows into queries of the named kind."""
    if query_source == "same":
        return queries
    if query_source == "ordered":
        return in_spatial_order(queries)
    low, high = rows.min(axis=0).astype(np.float64), rows.max(axis=0).astype(np.float64)
    if query_source == "grid":
        side = math.ceil(len(queries) ** (1 / queries.shape[1]))
        axes = np.meshgrid(*np.linspace(low, high, side).T, indexing="ij")
        return np.stack(axes, axis=-1).reshape(-1, queries.shape[1])[: len(queries)]
    if query_source == "far":
        return np.asarray(queries + 100 * (high - low))
    margin = 0 if rows.dtype.kind in "bu" else (high - low) / 4
    return np.asarray(rng.uniform(low - margin, high + margin, queries.shape))
