"""Checks the options of an index, and has the core build it."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args

import numpy as np

from nearmost import _core
from nearmost._arguments import as_choice, as_count, as_floats, as_one_or_each, as_threads
from nearmost._input import as_data

if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

    from numpy.typing import ArrayLike

    from nearmost._input import Points

    Metric: TypeAlias = str | Callable[..., float]

Algorithm: TypeAlias = Literal["auto", "brute", "kd_tree", "ball_tree"]
ALGORITHMS: tuple[Algorithm, ...] = get_args(Algorithm)  # in the order of the core's enum


def build(
    data: Points,
    *,
    metric: Metric = "euclidean",
    algorithm: Algorithm = "auto",
    p: float | None = None,
    metric_params: Mapping[str, Any] | None = None,
    leaf_size: int | None = None,
    box_size: ArrayLike | None = None,
    copy: bool = True,
    threads: int | None = None,
    expect: tuple[int, int] | None = None,
) -> _core.Index:
    """Takes the options of `Index`. `expect` is the (queries, k) of its only search, if known."""
    parameters = _merged(p, metric_params)
    choice = as_choice(algorithm, "algorithm", ALGORITHMS)
    team = as_threads(threads)
    leaf_rows = 0 if leaf_size is None else as_count(leaf_size, "leaf_size")
    if callable(metric) or metric == "precomputed":
        if box_size is not None:
            raise ValueError("box_size needs a built-in metric, not a callable or 'precomputed'")
        function = _bound(metric, parameters, algorithm)
        rows, private = as_data(data, threads=team)
        return _core.build_table(rows, function, bool(copy) and not private, team)
    if not isinstance(metric, str):
        raise TypeError(f"metric must be a name or a callable, but is {metric!r:.60}")
    rows, private = as_data(data, threads=team, boolean=_core.is_boolean(metric))
    return _core.build(
        rows,
        metric,
        {name: _numbers(value, name) for name, value in parameters.items() if value is not None},
        choice,
        min(leaf_rows, rows.shape[0]),
        _periods(box_size, rows.shape[1]),
        bool(copy) and not private,
        team,
        expect,
    )


class BoundMetric(partial[float]):
    """A callable metric with its parameters."""

    prunes: bool
    """Whether a ball tree is to rely on its triangle inequality."""


def _bound(metric: Metric, parameters: dict[str, Any], algorithm: Algorithm) -> BoundMetric | None:
    """None for "precomputed"."""
    if callable(metric):
        bound = BoundMetric(metric, **parameters)
        bound.prunes = algorithm != "brute" and getattr(metric, "triangle_inequality", False)
        return bound
    if parameters:
        raise ValueError(f"metric 'precomputed' has no parameters, but got {', '.join(parameters)}")
    return None


def _numbers(parameter: object, name: str) -> list[float]:
    return as_floats(parameter, f"metric parameter {name}").ravel().tolist()


def _merged(p: float | None, metric_params: Mapping[str, Any] | None) -> dict[str, Any]:
    if metric_params is not None and not hasattr(metric_params, "keys"):
        raise TypeError(f"metric_params must map names to values, but is {metric_params!r:.60}")
    parameters = dict(metric_params or {})
    if p is not None and parameters.setdefault("p", p) is not p and parameters["p"] != p:
        raise ValueError(f"p is {p}, but metric_params has p={parameters['p']}; give only one")
    return parameters


def _periods(box_size: ArrayLike | None, columns: int) -> list[float]:
    if box_size is None:
        return []
    return list(np.broadcast_to(as_one_or_each(box_size, "box_size", columns, "columns"), columns))
