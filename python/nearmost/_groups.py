"""Turns the labels of groups into the integers that the C++ core compares."""

from __future__ import annotations

import json
import sys
from contextlib import contextmanager
from threading import Lock
from typing import TYPE_CHECKING, Any

import numpy as np

from nearmost._arrays import as_array, as_contiguous
from nearmost._errors import short_repr

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Sized

    from nearmost._arrays import Ints

_UNKNOWN = -1  # No row has this code, as names count from 0.


class Groups:
    """The labels of one index. Integers stand for themselves, and names are numbered in turn.

    Its first labels settle which of the two kinds it has.
    """

    def __init__(self, names: Iterable[str] = (), is_numeric: bool = False) -> None:
        self._codes = {name: code for code, name in enumerate(names)}
        self._is_numeric = is_numeric
        self._adding = Lock()

    def add(self, labels: object, count: int) -> Ints:
        """The codes of new rows."""
        values = self._checked(labels, "groups", count, "rows")
        if not isinstance(values, list):
            self._is_numeric = self._is_numeric or count > 0
            return values
        for name in dict.fromkeys(values):
            self._codes.setdefault(name, len(self._codes))
        return np.fromiter(map(self._codes.__getitem__, values), np.int64, count)

    @contextmanager
    def adding(self, labels: object, count: int, index: Sized) -> Iterator[Ints | None]:
        """`add` for one thread at a time. None gives None.

        Ctrl-C can end the block after the index has taken the rows, so a name keeps its code even
        then. Only if the first labels of all leave the index empty are they forgotten.
        """
        with self._adding:
            is_first = not (self._codes or self._is_numeric)
            try:
                yield None if labels is None else self.add(labels, count)
            finally:
                if is_first and len(index) == 0:
                    self._codes, self._is_numeric = {}, False

    def of_queries(self, labels: object, count: int) -> Ints:
        """The codes of queries. A name that no row has had matches none."""
        values = self._checked(labels, "query_groups", count, "queries")
        if not isinstance(values, list):
            return values
        return np.fromiter((self._codes.get(name, _UNKNOWN) for name in values), np.int64, count)

    def encode(self) -> bytes:
        """The section `group_names` of a saved index: a JSON array, or null for integers."""
        with self._adding:
            names = list(self._codes)
        return json.dumps(names or None).encode() if names or self._is_numeric else b""

    @classmethod
    def decode(cls, section: bytes) -> Groups:
        """The inverse of `encode`. Raises ValueError for anything else."""
        try:
            names = json.loads(section or "[]")
        except (RecursionError, ValueError):
            names = False
        if names is None:
            return cls(is_numeric=True)
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            raise ValueError("section 'group_names' is not a list of names")
        return cls(names)

    def _checked(self, labels: object, name: str, count: int, counted: str) -> Ints | list[str]:
        values = _as_labels(labels, name, count, counted)
        is_named = isinstance(values, list)
        if count > 0 and (self._is_numeric if is_named else self._codes):
            given, held = ("strings", "integers") if is_named else ("integers", "strings")
            raise TypeError(f"{name} holds {given}, but the groups of this index are {held}")
        return values


def _as_labels(labels: object, name: str, count: int, counted: str) -> Ints | list[str]:
    """`count` integers or strings. One label stands for them all."""
    categories = getattr(getattr(labels, "dtype", None), "categories", None)
    if getattr(categories, "inferred_type", "string") not in ("integer", "string", "boolean"):
        # Other categories, such as the intervals of `pandas.cut`, go by their text.
        labels = sys.modules["pandas"].Categorical(labels).rename_categories(str)
    # NumPy would turn a list of strings and numbers into strings.
    array = np.array(labels, object) if isinstance(labels, list | tuple) else as_array(labels, name)
    if array.shape not in ((), (count,)):
        raise ValueError(
            f"{name} must be one label or one for each of the {count} {counted}, "
            f"but has shape {array.shape}"
        )
    array = np.broadcast_to(array, count)
    if array.dtype.kind in "bi" or (array.dtype.kind == "u" and array.max(initial=0) < 2**63):
        return as_contiguous(array, np.int64)
    values = array.tolist()
    if all(issubclass(kind, str) for kind in set(map(type, values))):
        return values if values else np.empty(0, np.int64)
    has_names = any(isinstance(value, str) for value in values)
    for at, value in enumerate(values):
        if not (isinstance(value, str) if has_names else _is_whole(value)):
            raise ValueError(
                f"{name} must be all 64-bit integers or all strings, with none missing, "
                f"but has {short_repr(value)} at position {at}"
            )
    return np.array(values, np.int64)


def _is_whole(value: Any) -> bool:
    is_number = isinstance(value, int | float | np.integer | np.floating | np.bool_)
    return is_number and -(2**63) <= value < 2**63 and value == int(value)
