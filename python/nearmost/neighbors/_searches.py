"""The k-nearest-neighbour and radius searches of the estimators, as arrays and as graphs."""

from __future__ import annotations

from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse import csr_array, csr_matrix
from sklearn import get_config
from sklearn.utils.validation import check_is_fitted

from nearmost._arguments import as_flag
from nearmost._docstrings import documented
from nearmost._errors import short_repr
from nearmost._results import RadiusNeighbors
from nearmost.neighbors._base import NeighborsBase
from nearmost.neighbors._option_docs import SEARCHING
from nearmost.neighbors._self_edges import is_indexed_data, put_self_first
from nearmost.neighbors._sklearn_compat import sklearn_error_messages, split_by_query, threads_for

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


class SearchMixin(NeighborsBase):
    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)

    def _graph(self, found: RadiusNeighbors, mode: str) -> Any:
        values = found.distances if mode == "distance" else np.ones(len(found.indices))
        kind = csr_array if get_config().get("sparse_interface") == "sparray" else csr_matrix
        shape = len(found.offsets) - 1, self.n_samples_fit_
        return kind((values, found.indices, found.offsets), shape=shape)

    def _check_mode(self, mode: str) -> None:
        self._check_fitted()
        if not isinstance(mode, str) or mode not in ("connectivity", "distance"):
            given = mode if isinstance(mode, str) else short_repr(mode)
            raise ValueError(
                f'Unsupported mode, must be one of "connectivity", or "distance" but got "{given}" '
                "instead"
            )


class KNeighborsMixin(SearchMixin):
    n_neighbors: int

    @documented(SEARCHING)
    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Finds the nearest fitted rows of each query.

        Returns:
            The distances and the rows, or only the rows. Each has shape (queries, n_neighbors), and
            is ordered by distance and then by row.

        Examples:
            >>> from nearmost.neighbors import NearestNeighbors
            >>> NearestNeighbors().fit([[0], [1], [5]]).kneighbors([[4]], 2)
            (array([[1., 3.]]), array([[2, 1]]))
        """
        self._check_fitted()
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        if isinstance(k, Real) and k <= 0:
            raise ValueError(f"Expected n_neighbors > 0. Got {short_repr(k)}")
        if not isinstance(k, Integral):
            raise TypeError(f"n_neighbors does not take {type(k)} value, enter integer value")
        queries = self._queries(X)
        self._check_enough_rows(queries, int(k))
        with sklearn_error_messages():
            found = self._index.query(queries, int(k), threads=threads_for(self.n_jobs))
        return tuple(found) if as_flag(return_distance, "return_distance") else found.indices

    @documented(SEARCHING)
    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """Finds the nearest fitted rows of each query, as a graph.

        Returns:
            A sparse CSR matrix of shape (queries, fitted rows), with the nearest row first.

        Examples:
            >>> from nearmost.neighbors import NearestNeighbors
            >>> NearestNeighbors().fit([[0], [1], [5]]).kneighbors_graph([[4]], 2).toarray()
            array([[0., 1., 1.]])
        """
        self._check_mode(mode)
        return self._graph(as_flat_neighbors(*self.kneighbors(X, n_neighbors)), mode)

    def _graph_with_self_edges(self, X: Any, n_neighbors: int, mode: str) -> Any:
        """`kneighbors_graph`, in which each row comes first if X is the fitted data."""
        self._check_mode(mode)
        distances, indices = self.kneighbors(X, n_neighbors)
        rows = self.n_samples_fit_
        if X is not None and len(indices) == rows and (indices[:, 0] != np.arange(rows)).any():
            queries = self._queries(X)
            if is_indexed_data(self._index, queries):
                # A row that a metric did not find was tied with all of those that it did.
                own = queries.diagonal() if self.metric == "precomputed" else distances[:, 0]
                put_self_first(distances, indices, np.asarray(own, np.float64))
        return self._graph(as_flat_neighbors(distances, indices), mode)

    def _check_enough_rows(self, queries: Any, k: int) -> None:
        rows, itself = self.n_samples_fit_, queries is None
        if k + itself > rows:
            raise ValueError(
                f"Expected n_neighbors {'<' if itself else '<='} n_samples_fit, but "
                f"n_neighbors = {short_repr(k)}, n_samples_fit = {rows}, "
                f"n_samples = {rows if itself else queries.shape[0]}"
            )
        fewest = self._fewest_fitted if itself else self._fewest_candidates(queries)
        if k + itself > fewest:
            raise ValueError(
                f"{k + itself} neighbors per samples are required, but some samples have only "
                f"{fewest} in the precomputed graph; ask for fewer, or store more"
            )


class RadiusNeighborsMixin(SearchMixin):
    radius: float

    @documented(SEARCHING)
    def radius_neighbors(
        self,
        X: Any = None,
        radius: ArrayLike | None = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """Finds the fitted rows at or within a radius of each query.

        Returns:
            The distances and the rows, or only the rows. Each is an object array of shape
            (queries,) that holds one array for each query.

        Raises:
            ValueError: If `sort_results` is true and `return_distance` is not.

        Examples:
            >>> from nearmost.neighbors import NearestNeighbors
            >>> distances, rows = NearestNeighbors().fit([[0], [1], [5]]).radius_neighbors([[2]], 2)
            >>> distances[0], rows[0]
            (array([2., 1.]), array([0, 1]))
        """
        return_distance = as_flag(return_distance, "return_distance")
        if as_flag(sort_results, "sort_results") and not return_distance:
            raise ValueError("return_distance must be True if sort_results is True.")
        found = self._radius_search(X, return_distance, radius, sort_results)
        indices = split_by_query(found.indices, found.offsets)
        return (
            (split_by_query(found.distances, found.offsets), indices)
            if return_distance
            else indices
        )

    @documented(SEARCHING)
    def radius_neighbors_graph(
        self,
        X: Any = None,
        radius: ArrayLike | None = None,
        mode: str = "connectivity",
        sort_results: bool = False,
    ) -> Any:
        """Finds the fitted rows at or within a radius of each query, as a graph.

        Returns:
            A sparse CSR matrix of shape (queries, fitted rows).

        Examples:
            >>> from nearmost.neighbors import NearestNeighbors
            >>> NearestNeighbors().fit([[0], [1], [5]]).radius_neighbors_graph([[2]], 2).toarray()
            array([[1., 1., 0.]])
        """
        self._check_mode(mode)
        return self._graph(self._radius_search(X, mode == "distance", radius, sort_results), mode)

    def _radius_search(
        self, X: Any, distances: bool, radius: ArrayLike | None = None, sort: bool = False
    ) -> RadiusNeighbors:
        self._check_fitted()
        queries = self._queries(X)
        with sklearn_error_messages():
            return self._index._query_radius(
                queries,
                self.radius if radius is None else radius,
                by_row=not as_flag(sort, "sort_results"),
                distances=distances,
                threads=threads_for(self.n_jobs),
            )


def as_flat_neighbors(distances: Any, indices: Any) -> RadiusNeighbors:
    """The results of `kneighbors` in the layout of a radius search."""
    offsets = np.arange(0, indices.size + 1, indices.shape[1])
    return RadiusNeighbors(offsets, distances.ravel(), indices.ravel())
