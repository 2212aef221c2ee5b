"""Makes each fitted row its own first neighbour in a graph that includes it.

A search breaks ties by row number, so a row with many duplicates may not find itself at all.
Estimators that take a precomputed graph drop the first entry of each row as the row itself.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from nearmost._input import as_queries

if TYPE_CHECKING:
    from nearmost._arrays import Floats, Ints
    from nearmost._index import Index


def is_indexed_data(index: Index, queries: Any) -> bool:
    """Whether the queries are the indexed rows themselves, in the same order."""
    rows: Any = as_queries(queries, index._schema)[0]
    indexed: Any = index._core.rows()
    if isinstance(rows, tuple) != isinstance(indexed, tuple):
        return False
    if isinstance(indexed, tuple):
        return all(map(np.array_equal, rows, indexed))
    if index._schema.boolean:
        rows = rows != 0
    return np.array_equal(rows, indexed, equal_nan=True)


def put_self_first(distances: Floats, indices: Ints, self_distances: Floats) -> None:
    """Moves row i to the front of the neighbours of query i, in place.

    A row that was not found takes its value of `self_distances`, and the last neighbour is dropped.
    """
    rows = np.flatnonzero(indices[:, 0] != np.arange(len(indices)))
    is_self = indices[rows] == rows[:, None]
    found = is_self.any(axis=1)
    first_distances = self_distances[rows]
    first_distances[found] = distances[rows][is_self]
    is_self[~found, -1] = True
    for table, first in (distances, first_distances), (indices, rows):
        table[rows, 1:] = table[rows][~is_self].reshape(len(rows), table.shape[1] - 1)
        table[rows, 0] = first
