"""Puts the columns of a data frame in the order that an index expects, by their names."""

from __future__ import annotations

import json
import re
from collections import Counter
from math import isfinite
from numbers import Integral
from typing import Any, TypeAlias, TypeVar

import numpy as np

from nearmost._arrays import PLAIN_ROWS, as_floats
from nearmost._frames import column_labels, is_frame

Name: TypeAlias = "str | int | float | tuple[Name, ...] | None"
Names: TypeAlias = tuple[Name, ...]
Table = TypeVar("Table", bound=Any)  # a NumPy array or a Dask array

GEOGRAPHIC_METRICS = ("haversine", "great_circle")

# For latitude and for longitude: a pattern that identifies one name alone, and the spellings that
# identify it if the two names differ in nothing else. Words are tried before letters, so that
# "lon_y", which a pandas merge can produce, is a longitude.
_COORDINATES = (
    (
        (r"latitud|\blats?\b", ("lat", "latitude")),
        (r"longitud|\b(lon|long|lng)s?\b", ("lon", "lng", "long", "longitude")),
    ),
    ((r"\by(coord)?\b", ("y",)), (r"\bx(coord)?\b", ("x",))),
)


def names_of(table: object) -> Names | None:
    """The names of a table's columns, or None if it has none. A list has its first row's."""
    if type(table) is np.ndarray:
        return None
    if isinstance(table, (list, tuple)):
        return names_of(table[0]) if table and hasattr(table[0], "iloc") else None
    labels = column_labels(table)
    return None if labels is None else tuple(map(_as_name, labels))


def column_order(
    given: Names | None, expected: Names | None, geographic: bool, subject: str = "the queries"
) -> list[int] | None:
    """The position in `given` of each column that the index expects, or None to keep their order.

    A geographic metric expects latitude and then longitude. Otherwise, columns move only if they
    have the expected names in another order.
    """
    if given is None or given == expected:
        return None
    if geographic and len(given) == 2 and (swapped := _is_longitude_first(given)) is not None:
        return [1, 0] if swapped else None
    if expected is None or Counter(given) != Counter(expected):
        return None
    name, count = Counter(given).most_common(1)[0]
    if count > 1:
        raise ValueError(
            f"found the data's columns in another order in {subject}, but {count} of them are "
            f"named {name!r}; put them in the data's order"
        )
    positions = {name: position for position, name in enumerate(given)}
    return [positions[name] for name in expected]


def reorder(table: Table, order: list[int] | None) -> Table:
    """Applies the result of `column_order`. Swapping two columns needs no copy."""
    if order is None:
        return table
    reordered: Table = table[..., ::-1] if order == [1, 0] else table[..., order]
    return reordered


def with_rows_in_order(table: Any, expected: Names | None, geographic: bool) -> Any:
    """Orders each pandas row in a list by its own names. Anything else is returned as it is."""
    if not isinstance(table, (list, tuple)) or not table or not hasattr(table[0], "__len__"):
        return table
    if PLAIN_ROWS.issuperset(map(type, table)):
        return table
    rows = list(table)
    for at, row in enumerate(table):
        if hasattr(type(row), "iloc") and row.ndim == 1:
            order = column_order(names_of(row), expected, geographic, f"row {at}")
            rows[at] = row if order is None else row.iloc[order]
    return rows


def parameter_in_order(value: Any, names: Names | None, name: str) -> Any:
    """Puts a parameter in the order of the data's columns, if it is labelled with their names.

    It has a value for each column, or for each pair of them. If only one axis of a square matrix
    has the names, the other is taken to be in the same order.
    """
    if names is None:
        return value
    if hasattr(type(value), "compute") and hasattr(type(value), "index"):
        value = value.compute()  # The labels of a Dask frame or series are lazy too.
    axes = [names_of(value)]
    if is_frame(value):
        axes.insert(0, tuple(map(_as_name, value.index)) if hasattr(type(value), "iloc") else None)
    axes = [labels if Counter(labels) == Counter(names) else None for labels in axes]
    if not any(axes):
        return value
    numbers = as_floats(value, name)
    for axis, labels in enumerate(axes):
        order = column_order(labels or axes[1 - axis], names, False, name)
        if order is not None and numbers.shape[axis] == len(names):
            numbers = numbers.take(order, axis)
    return numbers


def encode_names(names: Names | None) -> bytes:
    """The `columns` section of a saved index, which is a JSON array."""
    return b"" if names is None else json.dumps(names).encode()


def decode_names(section: bytes, columns: int) -> Names | None:
    """The inverse of `encode_names`. Raises ValueError unless there is a name for each column."""
    if not section:
        return None
    try:
        names = _as_name(json.loads(section))
    except (RecursionError, ValueError):
        names = None
    if not isinstance(names, tuple) or len(names) != columns:
        raise ValueError(f"section 'columns' is not a list of {columns} names")
    return names


def _as_name(label: object) -> Name:
    """A label in a form that JSON preserves. One with no such form is replaced by its `repr`."""
    if label is None or isinstance(label, str):
        return label
    if isinstance(label, Integral) and not isinstance(label, np.timedelta64):
        return int(label)
    if isinstance(label, float | np.floating) and isfinite(label):
        return float(label)
    return tuple(map(_as_name, label)) if isinstance(label, tuple | list) else repr(label)


def _is_longitude_first(names: Names) -> bool | None:
    """None if the two names do not tell. One recognised name is enough."""
    # This splits "decimalLatitude", "pickup_lat" and "lat2" into lower-case words.
    first, second = (
        re.sub(r"(?<=[a-z])(?=L[aon]|[XY]\b)|[\d_]", " ", str(name)).lower() for name in names
    )
    for (latitude, latitude_words), (longitude, longitude_words) in _COORDINATES:
        if _remainders(first, latitude_words) & _remainders(second, longitude_words):
            return False
        if _remainders(first, longitude_words) & _remainders(second, latitude_words):
            return True
        in_order = bool(re.search(latitude, first)) + bool(re.search(longitude, second))
        swapped = bool(re.search(longitude, first)) + bool(re.search(latitude, second))
        if in_order != swapped:
            return swapped > in_order
    return None


def _remainders(name: str, words: tuple[str, ...]) -> set[tuple[str, str]]:
    """The letters before and after each place where a name has one of the words."""
    letters = "".join(filter(str.isalpha, name))
    return {
        (letters[: found.start()], letters[found.end() :])
        for word in words
        for found in re.finditer(word, letters)
    }
