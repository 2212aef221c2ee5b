"""Metric parameters that come from the data, estimated lazily over all of its chunks."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from nearmost._arrays import as_floats
from nearmost._build import metric_parameters
from nearmost.dask._graph import Call
from nearmost.dask._tables import to_floats

if TYPE_CHECKING:
    from dask.task_spec import TaskRef

    from nearmost._arrays import Floats
    from nearmost.dask._graph import Chunk, Graph


@dataclass(frozen=True)
class Settings:
    """The options of every shard's index."""

    options: dict[str, Any]
    units: Floats | None = None
    """With estimated parameters, the factor for each column of the data and the queries."""


class Moments(NamedTuple):
    rows: int
    mean: Floats
    scatter: Floats
    """The sums of the products of deviations from the mean: a matrix, or its diagonal."""


def needs_estimates(options: dict[str, Any]) -> bool:
    given = metric_parameters(options.get("p"), options.get("metric_params")).values()
    is_fitted = options["metric"] in ("seuclidean", "mahalanobis")
    return is_fitted and all(value is None for value in given)


def estimate(graph: Graph, data: list[Chunk], options: TaskRef, full: bool) -> TaskRef:
    """The `Settings` with the variances of the whole data, or with its covariance if `full`."""
    calls = (Call(_magnitudes, rows, first_row=first) for rows, first, _ in data)
    largest = graph.reduce("largest", _largest, graph.add_each("magnitudes", calls))
    units = graph.add("units", Call(_units, largest))
    origin = graph.add("origin", Call(_first_row, data[0].rows))
    calls = (Call(_moments, rows, units, origin, first_row=at, full=full) for rows, at, _ in data)
    moments = graph.reduce("pool", _pool, graph.add_each("moments", calls))
    return graph.add("settings", Call(_settings, options, units, moments))


def in_units(graph: Graph, chunks: list[Chunk], name: str, settings: TaskRef) -> list[Chunk]:
    """The data or the queries in the units that the estimates are for."""
    calls = (Call(_scale, rows, settings, name=name, first_row=first) for rows, first, _ in chunks)
    scaled = graph.add_each(f"scale-{name}", calls)
    return [chunk._replace(rows=rows) for chunk, rows in zip(chunks, scaled, strict=True)]


def _finite(chunk: Any, first_row: int) -> Floats:
    """A value that is not finite is left for a later task to refuse, which can say where it is."""
    rows = to_floats(chunk, "data", False, first_row)
    return np.where(np.isfinite(rows), rows, 0)


def _magnitudes(chunk: Any, *, first_row: int) -> Floats:
    return _largest(np.abs(_finite(chunk, first_row)))


def _largest(*rows: Floats) -> Floats:
    largest: Floats = np.vstack(rows).max(axis=0, initial=0)
    return largest


def _units(largest: Floats) -> Floats:
    # Neither metric depends on a column's unit. Scaling each column by a power of two rounds
    # nothing, and keeps the variances within the range of float64.
    units: Floats = np.ldexp(1.0, -np.maximum(np.frexp(largest)[1], -1000))
    return units


def _first_row(chunk: Any) -> Floats:
    return _finite(chunk, 0)[:1].copy()


def _moments(chunk: Any, units: Floats, origin: Floats, *, first_row: int, full: bool) -> Moments:
    # Measuring from the first row gives a constant column a variance of exactly 0.
    gaps = _finite(chunk, first_row) * units - origin * units
    mean = gaps.mean(axis=0)
    return Moments(len(gaps), mean, _scatter(gaps - mean, full))


def _scatter(deviations: Floats, full: bool) -> Floats:
    sums: Floats = deviations.T @ deviations if full else np.square(deviations).sum(axis=0)
    return sums


def _pool(*parts: Moments) -> Moments:
    """The scatter of a union is that within its parts plus that of their means."""
    sizes, means, scatters = map(np.array, zip(*parts, strict=True))
    mean = np.average(means, axis=0, weights=sizes)
    between = _scatter((means - mean) * np.sqrt(sizes)[:, None], full=scatters.ndim == 3)
    return Moments(int(sizes.sum()), mean, scatters.sum(axis=0) + between)


def _settings(options: dict[str, Any], units: Floats, moments: Moments) -> Settings:
    options = {**options, "metric_params": {"V": moments.scatter / max(1, moments.rows - 1)}}
    if options.get("box_size") is not None:
        options["box_size"] = units * as_floats(options["box_size"], "box_size")
    return Settings(options, units)


def _scale(chunk: Any, settings: Settings, *, name: str, first_row: int) -> Floats:
    assert settings.units is not None
    scaled: Floats = to_floats(chunk, name, False, first_row) * settings.units
    return scaled
