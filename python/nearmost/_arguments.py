"""Checks of single arguments. Each error names the argument that is at fault."""

from __future__ import annotations

import importlib
import operator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from nearmost._arrays import as_floats
from nearmost._errors import short_repr

if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import ModuleType

    from nearmost._arrays import Floats

MAX_THREADS = 2**31 - 1


def as_count(value: Any, name: str, maximum: int = 2**63 - 1, minimum: int = 1) -> int:
    """An integer from `minimum` to `maximum`. A boolean or a float is refused."""
    if type(value) is int and minimum <= value <= maximum:
        return value
    count = None
    if not isinstance(value, bool | np.bool_):
        with suppress(TypeError):
            count = operator.index(value)
    if count is None:
        raise TypeError(f"{name} must be an integer, but is {short_repr(value)}")
    if count < minimum:
        raise ValueError(f"{name} must be at least {minimum}, but is {short_repr(count)}")
    if count > maximum:
        raise ValueError(f"{name} must be at most {maximum}, but is {short_repr(count)}")
    return count


def as_threads(threads: int | None) -> int:
    """The thread count as the core takes it, where 0 means the default."""
    return 0 if threads is None else as_count(threads, "threads (None uses every CPU)", MAX_THREADS)


def as_flag(value: object, name: str) -> bool:
    """The truth of a value. Arrays and `pandas.NA` have none."""
    try:
        return bool(value)
    except (TypeError, ValueError):
        raise TypeError(f"{name} must be True or False, but is {short_repr(value)}") from None


def as_float(value: object, name: str) -> float:
    if type(value) is float:
        return value
    number = as_floats(value, name)
    if number.ndim != 0:
        raise ValueError(f"{name} must be one number, but has shape {number.shape}")
    return float(number)


def as_one_or_each(values: object, name: str, count: int, counted: str) -> Floats:
    """One number, or one for each of `count` things, which an error calls `counted`."""
    numbers = as_floats(values, name)
    if numbers.shape not in ((), (count,)):
        raise ValueError(
            f"{name} must be one number or one for each of the {count} {counted}, "
            f"but has shape {numbers.shape}"
        )
    return numbers


def as_choice(value: object, name: str, choices: Sequence[str]) -> int:
    """The position of a string among its choices."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(
            f"unknown {name} {short_repr(value)}; the valid names are: {', '.join(choices)}"
        )
    return choices.index(value)


def import_extra(module: str, extra: str) -> ModuleType:
    """Imports an optional dependency, or says how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"this needs {module}, which comes with nearmost's '{extra}' extra"
        ) from error
