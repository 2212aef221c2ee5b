"""Unsupervised neighbour searches, and the sparse graphs that they give."""

from __future__ import annotations

from typing import Any

import sklearn.neighbors

from nearmost._docstrings import documented
from nearmost.neighbors._base import NeighborsBase, Unsupervised
from nearmost.neighbors._option_docs import ESTIMATOR, GRAPH_FUNCTION, SEARCHING
from nearmost.neighbors._parameters import check_parameters
from nearmost.neighbors._searches import KNeighborsMixin, RadiusNeighborsMixin


@documented(ESTIMATOR)
class NearestNeighbors(
    KNeighborsMixin, RadiusNeighborsMixin, Unsupervised, sklearn.neighbors.NearestNeighbors
):
    """Finds the nearest rows of each query, or the rows at or within a radius.

    Examples:
        >>> from nearmost.neighbors import NearestNeighbors
        >>> NearestNeighbors(n_neighbors=1).fit([[0, 0], [3, 4]]).kneighbors([[3, 3]])
        (array([[1.]]), array([[1]]))
    """


class GraphTransformer(Unsupervised):
    @property
    def _n_features_out(self) -> int:
        """scikit-learn's `get_feature_names_out` reads this."""
        return self.n_samples_fit_


@documented(ESTIMATOR)
class KNeighborsTransformer(
    KNeighborsMixin, GraphTransformer, sklearn.neighbors.KNeighborsTransformer
):
    """Turns queries into the graph of their nearest rows.

    The graph suits an estimator with `metric="precomputed"`, and the transformer itself suits
    scanpy's `transformer=`.

    Examples:
        >>> from nearmost.neighbors import KNeighborsTransformer
        >>> KNeighborsTransformer(n_neighbors=1).fit_transform([[0], [1], [5]]).toarray()
        array([[0., 1., 0.],
               [1., 0., 0.],
               [0., 4., 0.]])
    """

    @documented(SEARCHING)
    def transform(self, X: Any) -> Any:
        """Finds the nearest fitted rows of each query, as a graph.

        If X is the fitted data, each row is its own first neighbour, even if it has duplicates. To
        leave room for that, a graph of distances has `n_neighbors + 1` entries in each row.

        Returns:
            A sparse CSR matrix of shape (queries, fitted rows), with the nearest row first.

        Examples:
            >>> from nearmost.neighbors import KNeighborsTransformer
            >>> KNeighborsTransformer(n_neighbors=1).fit([[0], [1], [5]]).transform([[4]]).toarray()
            array([[0., 3., 1.]])
        """
        k = self.n_neighbors + (self.mode == "distance")
        return self._graph_with_self_edges(X, k, self.mode)


@documented(ESTIMATOR)
class RadiusNeighborsTransformer(
    RadiusNeighborsMixin, GraphTransformer, sklearn.neighbors.RadiusNeighborsTransformer
):
    """Turns queries into the graph of the rows within a radius, for `metric="precomputed"`.

    Examples:
        >>> from nearmost.neighbors import RadiusNeighborsTransformer
        >>> RadiusNeighborsTransformer(radius=2).fit_transform([[0], [2], [5]]).toarray()
        array([[0., 2., 0.],
               [2., 0., 0.],
               [0., 0., 0.]])
    """

    @documented(SEARCHING)
    def transform(self, X: Any) -> Any:
        """Finds the fitted rows at or within the radius of each query, as a graph.

        Returns:
            A sparse CSR matrix of shape (queries, fitted rows). A graph of distances has the
            nearest row first.

        Examples:
            >>> from nearmost.neighbors import RadiusNeighborsTransformer
            >>> RadiusNeighborsTransformer(radius=2).fit([[0], [1], [5]]).transform([[2]]).toarray()
            array([[2., 1., 0.]])
        """
        return self.radius_neighbors_graph(X, mode=self.mode, sort_results=True)


@documented(GRAPH_FUNCTION)
def kneighbors_graph(
    X: Any,
    n_neighbors: int,
    *,
    mode: str = "connectivity",
    metric: Any = "minkowski",
    p: float | None = 2,
    metric_params: dict[str, Any] | None = None,
    include_self: bool | str = False,
    n_jobs: int | None = None,
) -> Any:
    """Builds the graph from each row to its nearest rows.

    Examples:
        >>> from nearmost.neighbors import kneighbors_graph
        >>> kneighbors_graph([[0], [1], [5]], 1).toarray()
        array([[0., 1., 0.],
               [1., 0., 0.],
               [0., 1., 0.]])
    """
    fitted, queries = _fitted("kneighbors_graph", **locals())
    return fitted._graph_with_self_edges(queries, n_neighbors, mode)


@documented(GRAPH_FUNCTION)
def radius_neighbors_graph(
    X: Any,
    radius: float,
    *,
    mode: str = "connectivity",
    metric: Any = "minkowski",
    p: float | None = 2,
    metric_params: dict[str, Any] | None = None,
    include_self: bool | str = False,
    n_jobs: int | None = None,
) -> Any:
    """Builds the graph from each row to the rows at or within a radius.

    Examples:
        >>> from nearmost.neighbors import radius_neighbors_graph
        >>> radius_neighbors_graph([[0], [1], [5]], 2).toarray()
        array([[0., 1., 0.],
               [1., 0., 0.],
               [0., 0., 0.]])
    """
    fitted, queries = _fitted("radius_neighbors_graph", **locals())
    return fitted.radius_neighbors_graph(queries, radius, mode)


def _fitted(caller: str, X: Any, **arguments: Any) -> tuple[Any, Any]:
    """The estimator that a graph function searches, and its queries."""
    check_parameters(caller, arguments)
    mode, include_self = arguments.pop("mode"), arguments.pop("include_self")
    if include_self == "auto":
        include_self = mode == "connectivity"
    if not isinstance(X, NeighborsBase):
        return NearestNeighbors(**arguments).fit(X), X if include_self else None
    for name in ("metric", "p", "metric_params"):
        if arguments[name] != getattr(X, name):
            raise ValueError(
                f"Got {arguments[name]} for {name}, while the estimator has {getattr(X, name)}"
            )
    return X, X._fit_X if include_self else None
