"""Refuses integers that float64 cannot hold exactly.

Distances are computed in float64, where 2**60 and 2**60 + 1 are the same number. Timestamps in
nanoseconds and 64-bit hashes would silently get wrong neighbours.
"""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from nearmost._errors import describe_position, short_repr
from nearmost._frames import (
    get_column,
    is_copy_of_frame,
    is_frame,
    is_series,
    unrounded_values,
)

if TYPE_CHECKING:
    from numpy.typing import NDArray

# float64 holds every integer up to this magnitude.
_EXACT_LIMIT = 2**53


def refuse_inexact_integers(source: Any, numbers: NDArray[Any], name: str) -> None:
    """Raises for the first such integer in a table, or in one 1-D point.

    `numbers` is `source` as an array. If the source mixed integers with other values, NumPy has
    already rounded them, so they are read again from the source.
    """
    is_rounded = numbers.dtype.kind == "f"
    if numbers.size == 0 or (is_rounded and not _may_mix_types(source, numbers)):
        return
    if not has_large_values(numbers):
        return
    table = numbers.reshape(-1, numbers.shape[-1] if numbers.ndim else 1)
    if is_rounded and is_frame(source):
        columns = {
            column: unrounded_values(get_column(source, column))
            for column in range(table.shape[1])
            if has_large_values(table[:, column])
        }
        found = [
            (row, column, values[row])
            for column, values in columns.items()
            if (row := first_inexact(values)) is not None
        ]
        if found:
            raise inexact_error(*min(found), name)
        return
    values = numbers.ravel()
    if is_rounded:
        values = (
            unrounded_values(source) if is_series(source) else np.asarray(source, object).ravel()
        )
    position = first_inexact(values)
    if position is not None:
        raise inexact_error(*divmod(position, table.shape[1]), values[position], name)


def has_large_values(numbers: NDArray[Any]) -> bool:
    """False only if every value is too small to be an integer that float64 rounds."""
    if numbers.itemsize < 8 or numbers.size == 0:
        return False
    if numbers.size <= 16:  # Python is quicker than NumPy for the values of one short query.
        return not max(map(abs, numbers.ravel().tolist())) < _EXACT_LIMIT
    # Unlike max and min, these skip NaN.
    highest, lowest = np.fmax.reduce(numbers, None), np.fmin.reduce(numbers, None)
    return bool(highest >= _EXACT_LIMIT or lowest.item() <= -_EXACT_LIMIT)


def first_inexact(values: NDArray[Any]) -> int | None:
    """The position in a 1-D array of the first integer that float64 would round, if any."""
    if values.dtype.kind == "O":
        return next((at for at, value in enumerate(values) if _is_inexact(value)), None)
    if values.dtype.kind not in "iu" or not has_large_values(values):
        return None
    # An integer is exact if its set bits span at most 53 places. The unsigned arithmetic wraps
    # around, which makes this right for 0 and for -2**63 too.
    magnitudes = np.abs(values).astype(np.uint64)
    below_lowest_bit = (magnitudes & -magnitudes) - np.uint64(1)
    inexact = magnitudes >> np.uint64(53) > below_lowest_bit
    return int(inexact.argmax()) if inexact.any() else None


def inexact_error(row: int, column: int, value: Any, name: str) -> ValueError:
    return ValueError(
        f"found the integer {short_repr(int(value))} in the {name}"
        f"{describe_position((row, column))}, which float64 cannot hold exactly; subtract one "
        "origin from that column of the data and the queries, or convert it to float64 yourself "
        "to accept the rounding"
    )


def _is_inexact(value: object) -> bool:
    # Python compares an int with a float exactly, and NumPy does not.
    return (
        not isinstance(value, float) and isinstance(value, Integral) and float(value) != int(value)
    )


def _may_mix_types(source: object, numbers: NDArray[Any]) -> bool:
    """Whether making the float array `numbers` from `source` could have rounded an integer."""
    if isinstance(source, np.ndarray):
        return bool(source.dtype.kind == "O")
    return isinstance(source, Sequence) or is_copy_of_frame(numbers, source) or is_series(source)
