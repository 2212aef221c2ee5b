"""Counts or lists the pairs within a radius, in one walk of two trees."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from nearmost._arguments import as_float, as_floats
from nearmost._input import as_queries
from nearmost._search import Searching

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

    from nearmost._index import Index
    from nearmost._input import Ints, Points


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

    `index` is a tree, and `weights` are its rows' and the queries'. Without queries, each pair of
    two rows counts once. `options` are `threads`, `progress` and `stats`.
    """
    rows, _ = as_queries(queries, index.shape[1])
    of_rows, of_queries = (as_floats(() if side is None else side, "weights") for side in weights)
    with Searching(len(index), **options) as request:
        counts, totals = index._core.count_pairs(
            rows, as_floats(radii, "radii"), of_rows, of_queries, cumulative, request
        )
    return totals if totals.size else counts


def list_pairs(index: Index, radius: float, **options: Any) -> Ints:
    """The indices of `index.query_pairs`, sooner, but in an order that depends on the tree."""
    with Searching(len(index), **options) as request:
        return index._core.list_pairs(as_float(radius, "radius"), request).reshape(-1, 2)
