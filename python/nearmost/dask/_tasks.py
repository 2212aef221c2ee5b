"""What runs on the workers."""

from __future__ import annotations

import re
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from nearmost import _core
from nearmost._build import build
from nearmost._index import Index

if TYPE_CHECKING:
    from collections.abc import Iterator

    from numpy.typing import NDArray

    from nearmost._input import Floats, Ints, Points

    # The distances and indices from some consecutive rows, numbered from 0, and how many those are.
    Answer: TypeAlias = tuple[Floats, Ints, int]


@dataclass(frozen=True)
class Shard:
    """The index of one chunk of rows."""

    index: Index
    allowed: NDArray[np.bool_] | None
    first_row: int

    def __sizeof__(self) -> int:
        """Dask decides by this what to spill, and whether to move the shard or the queries."""
        return self.index.nbytes


def build_shard(
    rows: Points,
    allowed: NDArray[np.bool_] | None,
    options: dict[str, Any],
    *,
    first_row: int,
    expect: tuple[int, int],
) -> Shard:
    with _numbering_from(first_row):
        return Shard(Index._from_core(build(rows, **options, expect=expect)), allowed, first_row)


def search_shard(
    shard: Shard, queries: Points | None, *, first_query: int, k: int, **options: Any
) -> Answer:
    """Without queries, searches each of the shard's rows without itself."""
    rows = len(shard.index)
    k = min(k, rows - (queries is None))
    if k == 0:
        return np.empty((1, 0)), np.empty((1, 0), np.int64), rows
    with _numbering_from(shard.first_row, first_query):
        distances, indices = shard.index.query(queries, k, allowed=shard.allowed, **options)
    return distances, indices, rows


def merge(*answers: Answer, k: int) -> Answer:
    return _core.merge(list(answers), k)


@contextmanager
def _numbering_from(first_row: int, first_query: int = 0) -> Iterator[None]:
    """Has a refusal name a row by its place in the whole array, not in its chunk."""
    try:
        yield
    except ValueError as error:
        first = first_query if "queries" in str(error) else first_row
        message = re.sub(r"(?<=\brow )\d+", lambda row: str(first + int(row[0])), str(error))
        error.args = (message,)
        raise
