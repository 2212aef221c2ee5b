"""The functions that run on Dask's workers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from nearmost import _core
from nearmost._arrays import as_contiguous
from nearmost._build import build
from nearmost._errors import rows_numbered_from
from nearmost._index import Index

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from nearmost._arrays import Floats, Ints
    from nearmost._input import Points

    # The distances and indices found among some consecutive rows, and the number of those rows.
    # The indices count from the first of them.
    PartialResult: TypeAlias = tuple[Floats, Ints, int]


@dataclass(frozen=True)
class Shard:
    """The index of one chunk of rows, and the part of the `allowed` mask that covers them."""

    index: Index
    allowed: NDArray[np.bool_] | None

    def __sizeof__(self) -> int:
        """Dask uses this to decide what to spill, and whether to move the shard or the queries."""
        return self.index.nbytes


def build_shard(
    rows: Points,
    allowed: NDArray[np.bool_] | None,
    options: dict[str, Any],
    *,
    first_row: int,
    expect: tuple[int, int],
) -> Shard:
    """Always copies the rows. A build that copies also checks every value.

    A search can therefore find a bad value only in its queries, and `nbytes` counts all of the
    memory that the shard keeps alive.
    """
    with rows_numbered_from(first_row):
        built = build(rows, **{**options, "copy": True}, expect=expect)
    return Shard(Index._from_core(*built), allowed)


def search_shard(
    shard: Shard, queries: Points | None, *, first_query: int, k: int, **options: Any
) -> PartialResult:
    """Searches one shard. Without queries, each of its rows is searched without itself."""
    rows = len(shard.index)
    k = min(k, rows - (queries is None))
    if k == 0:
        return np.empty((1, 0)), np.empty((1, 0), np.int64), rows
    with rows_numbered_from(first_query):
        distances, indices = shard.index.query(queries, k, allowed=shard.allowed, **options)
    return distances, indices, rows


def merge(*results: PartialResult, k: int) -> PartialResult:
    """Keeps the k nearest rows of each query, from the results of consecutive shards."""
    aligned = [
        (as_contiguous(distances, np.float64), as_contiguous(indices, np.int64), rows)
        for distances, indices, rows in results
    ]
    return _core.merge(aligned, k)
