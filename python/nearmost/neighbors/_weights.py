"""Finds the neighbours of each query and their weights, for classifiers and regressors."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from nearmost._arrays import as_floats
from nearmost.neighbors._searches import KNeighborsMixin, RadiusNeighborsMixin, as_flat_neighbors
from nearmost.neighbors._sklearn_compat import split_by_query

if TYPE_CHECKING:
    from collections.abc import Callable

    from nearmost._arrays import Floats, Ints
    from nearmost._build import Algorithm

    Weights: TypeAlias = str | Callable[[Any], Any] | None
    # The offsets and rows of a radius search, and a weight for each row, or None for equal weights.
    WeightedNeighbors: TypeAlias = tuple[Ints, Ints, Floats | None]


class KNeighborsWeights(KNeighborsMixin):
    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Weights = "uniform",
        algorithm: Algorithm = "auto",
        leaf_size: int = 30,
        p: float | None = 2,
        metric: Any = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(algorithm, leaf_size, metric, p, metric_params, n_jobs)
        self.n_neighbors = n_neighbors
        self.weights = weights

    def _weighted_neighbors(self, X: Any) -> WeightedNeighbors:
        distances, indices = self.kneighbors(X)
        found = as_flat_neighbors(distances, indices)
        if not callable(self.weights):
            return found.offsets, found.indices, _named_weights(self.weights, found.distances)
        weights = np.broadcast_to(self.weights(distances), indices.shape)
        return found.offsets, found.indices, as_floats(weights, "weights").ravel()


class RadiusNeighborsWeights(RadiusNeighborsMixin):
    def __init__(
        self,
        radius: float = 1.0,
        *,
        weights: Weights = "uniform",
        algorithm: Algorithm = "auto",
        leaf_size: int = 30,
        p: float | None = 2,
        metric: Any = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(algorithm, leaf_size, metric, p, metric_params, n_jobs)
        self.radius = radius
        self.weights = weights

    def _weighted_neighbors(self, X: Any) -> WeightedNeighbors:
        found = self._radius_search(X, distances=self.weights not in ("uniform", None))
        if not callable(self.weights):
            return found.offsets, found.indices, _named_weights(self.weights, found.distances)
        weights = list(self.weights(split_by_query(found.distances, found.offsets)))
        if list(map(len, weights)) != np.diff(found.offsets).tolist():
            raise ValueError("the weights function must return one weight for each distance")
        return found.offsets, found.indices, as_floats(np.concatenate(weights), "weights")


def _named_weights(name: str | None, distances: Floats) -> Floats | None:
    if name in ("uniform", None):
        return None
    if name != "distance":
        raise ValueError(f"weights must be 'uniform', 'distance' or a callable, but is {name!r}")
    with np.errstate(divide="ignore", over="ignore"):
        # Adding 0.0 turns a precomputed -0.0 into 0.0, whose weight is plus infinity.
        return np.reciprocal(distances + 0.0)
