"""Exact neighbours for UMAP. This module needs the `umap` extra."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from nearmost._arguments import as_count, import_extra
from nearmost._index import Index
from nearmost.neighbors._sklearn_compat import before_validation, rows_of

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from nearmost._input import Points
    from nearmost._results import Neighbors

    Graph = tuple[NDArray[np.int64], NDArray[np.float32]]

import_extra("pynndescent", "umap")

from pynndescent import NNDescent  # noqa: E402
from sklearn.utils import check_array  # noqa: E402

__all__ = ["precomputed_knn"]


def precomputed_knn(
    X: Points, n_neighbors: int, **options: Any
) -> tuple[NDArray[np.int64], NDArray[np.float32], Any]:
    """The exact neighbours of each row of X, as UMAP's `precomputed_knn` parameter takes them.

    Give UMAP the same X, the same metric and at most this `n_neighbors`. Its `transform` and
    `update` then find exact neighbours too.

    Args:
        X: A table of shape (rows, columns), dense or sparse. As in UMAP, it is rounded to float32
            and its columns are read by position.
        n_neighbors: How many neighbours each row gets, itself included. It is at least 2.
        **options: The options of `nearmost.Index`, such as `metric` and `threads`.

    Returns:
        A tuple of indices, distances and a search index. Both arrays have shape
        (rows, n_neighbors), and each row starts with itself at distance 0, even if it has
        duplicates. A neighbour whose distance is undefined has index -1 and distance infinity,
        which UMAP reads as no edge.

    Raises:
        ValueError: If `n_neighbors` exceeds the rows, if the metric gives a negative distance, or
            if `nearmost.Index` refuses X or an option.

    Examples:
        >>> from nearmost.umap import precomputed_knn
        >>> indices, distances, search_index = precomputed_knn([[0], [1], [3]], 2)
        >>> indices
        array([[0, 1],
               [1, 0],
               [2, 1]])
    """
    search_index = _SearchIndex(X, n_neighbors, options)
    return *search_index.neighbor_graph, search_index


# Pickled UMAP models refer to this class by its module and name.
class _SearchIndex(NNDescent):
    """The part of `NNDescent` that UMAP calls, over an `Index`.

    UMAP warns that `transform` is unavailable unless its index is an `NNDescent`, so this is a
    subclass, although it has none of that class's state.
    """

    _angular_trees = False  # UMAP reads this to choose an `epsilon`.

    def __init__(self, X: Points, n_neighbors: int, options: dict[str, Any]) -> None:
        self._options = options
        self._index = Index(_as_umap_reads(X), **options)
        self.n_neighbors = as_count(n_neighbors, "n_neighbors", len(self._index), minimum=2)

    # Those of `NNDescent` would convert its trees.
    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)

    @property
    def neighbor_graph(self) -> Graph:
        indices, distances = self._search(None, self.n_neighbors - 1)
        return np.insert(indices, 0, range(len(indices)), 1), np.insert(distances, 0, 0, 1)

    def query(self, query_data: Points, k: int = 10, epsilon: float = 0.1) -> Graph:
        return self._search(_as_umap_reads(query_data), k)

    def prepare(self) -> None:
        """Does nothing, since an `Index` is always ready to search."""

    def update(self, xs_fresh: Points) -> None:
        stack: Any = sparse.vstack if sparse.issparse(old := rows_of(self._index)) else np.vstack
        self._index = Index(_as_umap_reads(stack([old, xs_fresh])), **self._options)

    def _search(self, queries: Points | None, k: int) -> Graph:
        found: Neighbors = self._index.query(queries, k, threads=self._options.get("threads"))
        if (found.distances < 0).any():
            raise ValueError(f"UMAP takes no negative distance, but {self._index.metric} gave one")
        is_edge = np.isfinite(found.distances)
        distances = np.where(is_edge, found.distances, np.inf).astype(np.float32)
        return np.where(is_edge, found.indices, -1), distances


def _as_umap_reads(X: Points) -> Any:
    """UMAP queries with unnamed float32 columns, and equal rows must stay equal to those."""
    return check_array(
        before_validation(X), accept_sparse="csr", dtype=np.float32, ensure_all_finite=False
    )
