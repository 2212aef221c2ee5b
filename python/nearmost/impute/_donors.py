"""Finds the donors of each missing value: the nearest rows that have a value in its column."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from nearmost._index import Index

if TYPE_CHECKING:
    from collections.abc import Iterator

    from numpy.typing import NDArray

    from nearmost._arrays import Floats, Ints

_MAX_BATCH_NEIGHBORS = 2**20
_GROWTH = 4


class Donors(NamedTuple):
    """The donors for one column of some queries, with a row of neighbours for each query."""

    column: int
    queries: Ints
    distances: Floats
    indices: Ints


def find_donors(
    data: NDArray[Any],
    queries: NDArray[Any],
    wanted: NDArray[np.bool_],
    k: int,
    threads: int | None,
) -> Iterator[Donors]:
    """Yields the k donors of each `wanted` cell of `queries` once, or all if there are fewer.

    NaN marks a missing value. Some cell must be wanted, and no column that `data` wholly lacks.

    A search for each cell would compare a query with the data once for every value that it lacks.
    Instead, one search lists more than k neighbours of the query, and each cell takes the first k
    that have its column. They are the ones that its own search would find, since both orders are
    by distance and then by row. Cells that get too few try again with a longer list, from which
    rows that have none of their columns are left out.
    """
    index = Index(data, metric="nan_euclidean", copy=False, threads=threads)
    has_value = np.ascontiguousarray(~np.isnan(data.T))
    available = has_value.sum(axis=1)
    pending = wanted.copy()

    def serve(rows: Ints, length: int) -> Iterator[Donors]:
        allowed = has_value[pending[rows].any(axis=0)].any(axis=0)
        length = min(length, int(allowed.sum()))
        step = max(_MAX_BATCH_NEIGHBORS // length, 1)
        for batch in np.split(rows, range(step, len(rows), step)):
            distances, indices = index.query(
                queries[batch], length, allowed=None if allowed.all() else allowed, threads=threads
            )
            cells = pending[batch]
            for column in np.flatnonzero(cells.any(axis=0)).tolist():
                lists = np.flatnonzero(cells[:, column])
                needed = min(k, available[column])
                served, slots = _first_true(has_value[column][indices[lists]], needed)
                if len(lists := lists[served]):
                    pending[batch[lists], column] = False
                    chosen = lists[:, None], slots
                    yield Donors(column, batch[lists], distances[chosen], indices[chosen])

    # This is over twice the length that holds k donors of a typical column on average.
    length = int((2 * k + 8) * len(data) / np.median(available[available > 0]))
    yield from serve(np.flatnonzero(pending.any(axis=1)), length)
    while len(rows := np.flatnonzero(pending.any(axis=1))):
        length *= _GROWTH
        # Queries that lack the same column tend to lack the same others, and so share a mask.
        first_columns = pending[rows].argmax(axis=1)
        for column in np.unique(first_columns):
            yield from serve(rows[first_columns == column], length)


def _first_true(flags: NDArray[np.bool_], count: int) -> tuple[NDArray[np.bool_], Ints]:
    """Which rows have `count` true flags, and the positions of the first `count` in those rows."""
    enough = flags.sum(axis=1) >= count
    return enough, np.argsort(~flags[enough], axis=1, kind="stable")[:, :count]
