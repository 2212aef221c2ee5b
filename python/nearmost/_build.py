"""Checks the options of an index, and has the C++ core build it."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from nearmost import _core
from nearmost._arguments import as_choice, as_count, as_flag, as_one_or_each, as_threads
from nearmost._arrays import as_floats
from nearmost._columns import parameter_in_order
from nearmost._errors import short_repr
from nearmost._groups import Groups
from nearmost._input import as_data, is_mapped
from nearmost._search import PLANS
from nearmost._storage import Labels

if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

    from numpy.typing import ArrayLike

    from nearmost._arrays import Ints
    from nearmost._columns import Names
    from nearmost._input import Points, Schema

    Metric: TypeAlias = str | Callable[..., float]

Algorithm: TypeAlias = Literal["auto", "brute", "kd_tree", "ball_tree"]
ALGORITHMS: tuple[Algorithm, ...] = get_args(Algorithm)  # in the order of the core's enum
NanPolicy: TypeAlias = Literal["raise", "omit"]
NAN_POLICIES = get_args(NanPolicy)


def build(
    data: Points,
    *,
    metric: Metric = "euclidean",
    algorithm: Algorithm = "auto",
    p: float | None = None,
    metric_params: Mapping[str, Any] | None = None,
    leaf_size: int | None = None,
    box_size: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    nan_policy: NanPolicy = "raise",
    copy: bool = True,
    threads: int | None = None,
    expect: tuple[int, int] | None = None,
    may_stream: bool = False,
    first_filter: str | None = None,
) -> tuple[_core.Index, Labels]:
    """Takes the options of `Index`, and returns the core's index and its labels.

    `expect` is the number of queries and the k, if the index is built for one known search. The
    core may then leave the values of borrowed rows to be checked by that search. `may_stream` adds
    that the search has queries of its own, so that a mapped file can be read a piece at a time.
    """
    options = check_options(metric, algorithm, p, metric_params, leaf_size, nan_policy, threads)
    rows, schema, is_private, borrowed_bytes = as_data(
        data, options.name, options.threads, options.omits_nan
    )
    copy = as_flag(copy, "copy") and (not is_private or expect is not None)
    labels = Labels(schema.names, Groups())
    plan = None if first_filter is None else as_choice(first_filter, "first_filter", PLANS)
    codes = None if groups is None else labels.groups.add(groups, rows.shape[0])
    settings = options.settings(schema, box_size, copy, codes, expect, plan)
    if options.name == "precomputed":
        function = _bind(metric, options.parameters, algorithm)
        return _core.build_table(rows, borrowed_bytes, settings, function), labels
    return _core.build(rows, borrowed_bytes, settings, may_stream and is_mapped(rows)), labels


class Options(NamedTuple):
    """The options that can be checked without the data, in the forms that the core takes."""

    name: str
    parameters: dict[str, Any]
    algorithm: int
    leaf_size: int
    omits_nan: bool
    threads: int

    def settings(
        self,
        schema: Schema,
        box_size: ArrayLike | None,
        copy: bool = True,
        groups: Ints | None = None,
        expect: tuple[int, int] | None = None,
        first_filter: int | None = None,
    ) -> _core.Settings:
        """Adds the options that depend on the data."""
        parameters: dict[str, Any] = {}
        if self.name == "precomputed":
            if box_size is not None:
                raise ValueError(
                    "box_size needs a built-in metric, not a callable or 'precomputed'"
                )
        elif self.parameters or box_size is not None:
            parameters, box_size = in_column_order(self.parameters, box_size, schema.names)
        return _core.Settings(
            self.name,
            {
                _printable(key): as_floats(value, f"metric parameter {key}").ravel().tolist()
                for key, value in parameters.items()
                if value is not None
            },
            self.algorithm,
            self.leaf_size,
            as_periods(box_size, "box_size", schema.columns),
            copy,
            self.threads,
            groups,
            self.omits_nan,
            expect,
            first_filter,
        )


def check_options(
    metric: Metric,
    algorithm: Algorithm,
    p: float | None,
    metric_params: Mapping[str, Any] | None,
    leaf_size: int | None,
    nan_policy: NanPolicy,
    threads: int | None,
) -> Options:
    return Options(
        metric_name(metric),
        metric_parameters(p, metric_params),
        as_choice(algorithm, "algorithm", ALGORITHMS),
        0 if leaf_size is None else min(as_count(leaf_size, "leaf_size"), 2**32),
        as_choice(nan_policy, "nan_policy", NAN_POLICIES) == 1,
        as_threads(threads),
    )


def metric_name(metric: object) -> str:
    """The name that the core knows a metric by, which for a callable is "precomputed"."""
    if callable(metric):
        return "precomputed"
    if not isinstance(metric, str):
        raise TypeError(f"metric must be a name or a callable, but is {short_repr(metric)}")
    return _printable(metric)


def metric_parameters(p: float | None, metric_params: Mapping[str, Any] | None) -> dict[str, Any]:
    """A copy of `metric_params` that includes `p`."""
    if metric_params is not None and not hasattr(metric_params, "keys"):
        raise TypeError(
            f"metric_params must map names to values, but is {short_repr(metric_params)}"
        )
    parameters = {} if metric_params is None else dict(metric_params)
    for key in parameters:
        if not isinstance(key, str):
            raise TypeError(f"each key of metric_params must be a str, not {short_repr(key)}")
    if p is not None:
        other = parameters.setdefault("p", p)
        if other is not p and not np.array_equal(as_floats(other, "p"), as_floats(p, "p")):
            raise ValueError(f"p is {p}, but metric_params has p={other}; give only one")
    return parameters


def in_column_order(
    parameters: dict[str, Any], box_size: Any, names: Names | None
) -> tuple[dict[str, Any], Any]:
    """Matches a built-in metric's labelled parameters, and the periods, to the columns by name."""
    ordered = {
        key: parameter_in_order(value, names, f"metric parameter {key}")
        for key, value in parameters.items()
    }
    return ordered, parameter_in_order(box_size, names, "box_size")


# Pickled indexes refer to this class by its module and name.
class BoundMetric(partial[float]):
    """A callable metric with its parameters."""

    prunes: bool
    """Whether a ball tree may rely on its triangle inequality."""


def _bind(metric: Metric, parameters: dict[str, Any], algorithm: Algorithm) -> BoundMetric | None:
    """Binds a callable to its parameters. Gives None for "precomputed"."""
    if callable(metric):
        bound = BoundMetric(metric, **parameters)
        bound.prunes = algorithm != "brute" and getattr(metric, "triangle_inequality", False)
        return bound
    if parameters:
        raise ValueError(f"metric 'precomputed' has no parameters, but got {', '.join(parameters)}")
    return None


def _printable(name: str) -> str:
    """Escapes the lone surrogates and null characters that the core's strings cannot carry."""
    return name if name.isprintable() else name.encode("unicode_escape").decode()


def as_periods(box_size: ArrayLike | None, name: str, columns: int) -> list[float]:
    if box_size is None:
        return []
    if as_floats(box_size, name).ndim == 2:
        raise ValueError(
            f"{name} takes the lengths of a rectangular box, not a matrix, and sees only each "
            "row's nearest image; use nearmost.neighbor_list for a cell of lattice vectors"
        )
    return list(np.broadcast_to(as_one_or_each(box_size, name, columns, "columns"), columns))
