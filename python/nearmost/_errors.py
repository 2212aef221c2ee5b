"""Pieces that error messages share."""

from __future__ import annotations

import re
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence


def short_repr(value: object) -> str:
    """The start of a value's `repr`."""
    try:
        return repr(value)[:60]
    except ValueError:  # Python refuses to print an integer with thousands of digits.
        return f"<a very large {type(value).__name__}>"


def describe_position(position: Sequence[int]) -> str:
    """Words such as " at row 3, column 1" for a position in an array, or none for a scalar."""
    if len(position) == 2:
        return f" at row {position[0]}, column {position[1]}"
    return f" at position {', '.join(map(str, position))}" if len(position) else ""


@contextmanager
def rows_numbered_from(first_row: int) -> Iterator[None]:
    """Makes an error about a chunk of an array give the row's number in the whole array."""
    try:
        yield
    except (TypeError, ValueError) as error:
        message = re.sub(r"(?<=\brow )\d+", lambda row: str(first_row + int(row[0])), str(error))
        if message != str(error):
            error.args = (message,)
        raise
