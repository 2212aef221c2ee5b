"""Counts or lists the pairs within a radius, by a dual-tree traversal."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from nearmost._arguments import as_float
from nearmost._arrays import as_floats
from nearmost._input import as_queries
from nearmost._search import SearchContext

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

    from nearmost._arrays import Ints
    from nearmost._index import Index
    from nearmost._input import Points


def count_pairs(
    index: Index,
    queries: Points | None,
    radii: ArrayLike,
    *,
    weights: tuple[ArrayLike | None, ArrayLike | None] = (None, None),
    cumulative: bool = True,
    **options: Any,
) -> NDArray[Any]:
    """For each radius, the number of (query, row) pairs at or within it, or their total weight.

    `index` must be a tree. `weights` holds the weights of its rows and those of the queries.
    Without queries, each pair of two different rows counts once. `options` are `threads`,
    `progress` and `stats`.
    """
    rows, _ = as_queries(queries, index._schema)
    of_rows, of_queries = (as_floats(() if side is None else side, "weights") for side in weights)
    with SearchContext(len(index), **options) as request:
        counts, totals = index._core.count_pairs(
            rows, as_floats(radii, "radii"), of_rows, of_queries, cumulative, request
        )
    return totals if totals.size else counts


def list_pairs(index: Index, radius: float, **options: Any) -> Ints:
    """The same pairs as `index.query_pairs`, found faster, in an order that depends on the tree."""
    with SearchContext(len(index), **options) as request:
        return index._core.list_pairs(as_float(radius, "radius"), request).reshape(-1, 2)
