"""Checks of single arguments, each error naming the argument."""

from __future__ import annotations

import importlib
import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from nearmost._input import as_numbers

if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import ModuleType

    from nearmost._input import Floats


def as_count(value: Any, name: str, most: int = 2**63 - 1) -> int:
    """A whole number of at least 1."""
    if type(value) is int and 1 <= value <= most:
        return value
    if isinstance(value, bool | np.bool_) or not hasattr(value, "__index__") or np.ndim(value) > 0:
        raise TypeError(f"{name} must be an integer, but is {value!r:.60}")
    count = operator.index(value)
    if count < 1:
        raise ValueError(f"{name} must be at least 1, but is {count}")
    if count > most:
        raise ValueError(f"{name} must be at most {most}, but is {count}")
    return count


def as_threads(threads: int | None) -> int:
    """The core's thread count, in which 0 is the default."""
    return 0 if threads is None else as_count(threads, "threads (None uses every CPU)", 2**31 - 1)


def as_floats(values: object, name: str) -> Floats:
    if values is None:
        raise TypeError(f"{name} must be a number, but is None")
    floats = np.asarray(as_numbers(values, name), np.float64, "C")
    return floats if floats.flags.aligned else floats.copy()


def as_float(value: object, name: str) -> float:
    if type(value) is float:
        return value
    number = as_floats(value, name)
    if number.ndim != 0:
        raise ValueError(f"{name} must be one number, but has shape {number.shape}")
    return float(number)


def as_one_or_each(values: object, name: str, count: int, counted: str) -> Floats:
    """One number, or one for each of `count` things."""
    numbers = as_floats(values, name)
    if numbers.shape not in ((), (count,)):
        raise ValueError(
            f"{name} must be one number or one for each of the {count} {counted}, "
            f"but has shape {numbers.shape}"
        )
    return numbers


def as_choice(value: str, name: str, choices: Sequence[str]) -> int:
    """The position of a value among its choices."""
    if value not in choices:
        raise ValueError(f"unknown {name} {value!r}; the valid names are: {', '.join(choices)}")
    return choices.index(value)


def import_extra(module: str, extra: str) -> ModuleType:
    """Imports an optional dependency, or says how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"this needs {module}, which comes with nearmost's '{extra}' extra"
        ) from error
