"""Checks the parameters of the estimators and the graph functions, as scikit-learn does."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np

from nearmost._errors import short_repr
from nearmost.neighbors._metrics import VALID_METRICS, is_metric_object
from nearmost.neighbors._trees import KERNELS

# The words that describe some allowed values in an error, and a test for those values.
Rule: TypeAlias = tuple[str, Callable[[Any], bool]]


class InvalidParameterError(ValueError, TypeError):
    """A parameter has the wrong type or the wrong value."""


def among(*names: str) -> Rule:
    return f"a str among {sorted(names)}", lambda value: isinstance(value, str) and value in names


def _real(interval: str, inside: Callable[[Any], bool]) -> Rule:
    return f"a float in the range {interval}", lambda x: isinstance(x, Real) and inside(x)


def _has_length(value: Any) -> bool:
    try:
        return len(value) >= 0
    except TypeError:
        return False


def _is_keyword_dict(value: object) -> bool:
    return isinstance(value, dict) and all(isinstance(key, str) for key in value)


_NONE: Rule = "None", lambda value: value is None
_CALLABLE: Rule = "a callable", callable
_BOOL: Rule = "a bool", lambda value: isinstance(value, bool | np.bool_)
_COUNT: Rule = "an int in the range [1, inf)", lambda n: isinstance(n, Integral) and int(n) >= 1
_TOLERANCE = _real("[0, inf)", lambda x: 0 <= x <= sys.float_info.max)

RULES: dict[str, tuple[Rule, ...]] = {
    "algorithm": (among("auto", *VALID_METRICS),),
    "atol": (_TOLERANCE,),
    "bandwidth": (
        _real("(0, inf)", lambda x: 0 < x <= sys.float_info.max),
        among("scott", "silverman"),
    ),
    "breadth_first": (_BOOL,),
    "contamination": (among("auto"), _real("(0, 0.5]", lambda x: 0 < x <= 0.5)),
    "include_self": (_BOOL, among("auto")),
    "kernel": (among(*KERNELS),),
    "leaf_size": (_COUNT,),
    "metric": (
        among(*{*VALID_METRICS["brute"], *VALID_METRICS["ball_tree"]}),
        _CALLABLE,
        ("a DistanceMetric", is_metric_object),
    ),
    "metric_params": (("a dict with str keys", _is_keyword_dict), _NONE),
    "mode": (among("connectivity", "distance"),),
    "n_jobs": (("an int other than 0", lambda n: isinstance(n, Integral) and n != 0), _NONE),
    "n_neighbors": (_COUNT, _NONE),
    "novelty": (_BOOL,),
    "outlier_label": (
        ("an int", lambda value: isinstance(value, Integral)),
        ("a str, an array-like", _has_length),
        _NONE,
    ),
    "p": (_real("(0, inf]", lambda x: x > 0), _NONE),
    "radius": (_real("[0, inf]", lambda x: x >= 0), _NONE),
    "rtol": (_TOLERANCE,),
    "weights": (among("distance", "uniform"), _CALLABLE, _NONE),
}


def check_parameters(owner: str, values: Mapping[str, Any], **rules: tuple[Rule, ...]) -> None:
    """Checks those values that have a rule. `rules` replace the usual ones."""
    for name, value in values.items():
        allowed = rules.get(name) or RULES.get(name)
        if allowed and not any(accepts(value) for _, accepts in allowed):
            raise InvalidParameterError(
                f"The {name!r} parameter of {owner} must be "
                f"{' or '.join(text for text, _ in allowed)}. Got {short_repr(value)} instead."
            )
