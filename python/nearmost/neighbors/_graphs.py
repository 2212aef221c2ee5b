"""Unsupervised neighbour searches, and the sparse graphs that they give."""

from __future__ import annotations

from typing import Any

import sklearn.neighbors

from nearmost.neighbors._base import NeighborsBase, Unsupervised
from nearmost.neighbors._parameters import check_parameters
from nearmost.neighbors._searches import KNeighborsMixin, RadiusNeighborsMixin


class NearestNeighbors(
    KNeighborsMixin, RadiusNeighborsMixin, Unsupervised, sklearn.neighbors.NearestNeighbors
):
    """Finds the `n_neighbors` nearest rows of each query, or the rows at or within `radius`."""


class GraphTransformer(Unsupervised):
    @property
    def _n_features_out(self) -> int:
        """scikit-learn's `get_feature_names_out` reads this."""
        return self.n_samples_fit_


class KNeighborsTransformer(
    KNeighborsMixin, GraphTransformer, sklearn.neighbors.KNeighborsTransformer
):
    """Turns queries into the graph of their nearest rows, for `metric="precomputed"`."""

    def transform(self, X: Any) -> Any:
        """A graph of distances has one neighbour more, because a fitted row finds itself."""
        k = self.n_neighbors + (self.mode == "distance")
        return self._graph_with_self_edges(X, k, self.mode)


class RadiusNeighborsTransformer(
    RadiusNeighborsMixin, GraphTransformer, sklearn.neighbors.RadiusNeighborsTransformer
):
    """Turns queries into the graph of the rows within `radius`, for `metric="precomputed"`."""

    def transform(self, X: Any) -> Any:
        """A graph of distances has the nearest row first."""
        return self.radius_neighbors_graph(X, mode=self.mode, sort_results=True)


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
    """The graph from each row of X, or of a fitted estimator, to its nearest rows."""
    fitted, queries = _fitted("kneighbors_graph", **locals())
    return fitted._graph_with_self_edges(queries, n_neighbors, mode)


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
    """The graph from each row of X, or of a fitted estimator, to the rows at or within `radius`."""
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
