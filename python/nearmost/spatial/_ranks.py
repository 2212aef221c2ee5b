"""SciPy's `k`, which is a number of neighbours or a list of the ranks to return."""

from __future__ import annotations

from math import inf
from typing import TYPE_CHECKING, Any

import numpy as np

from nearmost import _core
from nearmost._arrays import as_array
from nearmost._errors import rows_numbered_from, short_repr

if TYPE_CHECKING:
    from nearmost._arrays import Floats, Ints
    from nearmost._index import Index

# With a list of ranks, one batch of queries finds about this many neighbours, which take 2 MiB.
_NEIGHBORS_PER_BATCH = 2**17
# A batch has at least this many queries, so that several threads can share it.
_MIN_BATCH = 16


def as_ranks(k: Any) -> int | Ints:
    """A number of neighbours, or an array of ranks that count from 1."""
    if type(k) is int and k >= 1:
        return k
    ranks = as_array(k, "ranks k")
    if ranks.dtype.kind in "iuf" and ranks.ndim < 2 and ranks.size > 0:
        in_range = float(ranks.min()) >= 1 and float(ranks.max()) < 2**63
        if in_range and not (ranks % 1).any():
            return ranks.astype(np.int64) if ranks.ndim else int(ranks)
    raise ValueError(f"k must be an integer or a list of them, from 1 up, not {short_repr(k)}")


def query_ranks(
    index: Index,
    queries: Floats,
    ranks: int | Ints,
    available: int,
    missing_row: int,
    max_distance: float,
    threads: int | None,
) -> tuple[Floats, Ints]:
    """The distances and rows of the neighbours with these ranks, or of the first `ranks`.

    A rank above `available` gets an infinite distance and `missing_row`. The queries are searched
    in batches, so that the neighbours which are not returned take little memory.
    """
    if isinstance(ranks, int) and ranks <= available:
        return index.query(queries, ranks, max_distance=max_distance, threads=threads)
    width = ranks if isinstance(ranks, int) else len(ranks)
    _core.require_memory(
        16.0 * max(len(queries), 1) * min(width, 2**63), "the result", "use a smaller k"
    )
    distances = np.full((len(queries), width), inf)
    rows = np.full((len(queries), width), missing_row, np.int64)
    wanted = np.arange(1, min(ranks, available) + 1) if isinstance(ranks, int) else ranks
    columns = np.flatnonzero(wanted <= available)
    if len(columns) == 0:
        return distances, rows
    positions = wanted[columns] - 1
    k = int(positions.max()) + 1
    batch = max(max(_NEIGHBORS_PER_BATCH, rows.size) // k, _MIN_BATCH)
    for first in range(0, len(queries), batch):
        part = slice(first, first + batch)
        with rows_numbered_from(first):
            found = index.query(queries[part], k, max_distance=max_distance, threads=threads)
        distances[part, columns] = found.distances[:, positions]
        rows[part, columns] = found.indices[:, positions]
    return distances, rows
