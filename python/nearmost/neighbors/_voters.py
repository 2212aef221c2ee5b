"""Who votes on each query, and with what weight. The core does the counting."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from nearmost._arrays import as_floats
from nearmost.neighbors._habits import ragged
from nearmost.neighbors._searches import KNeighborsMixin, RadiusNeighborsMixin, flattened

if TYPE_CHECKING:
    from collections.abc import Callable

    from nearmost._arrays import Floats, Ints
    from nearmost._build import Algorithm

    Weights: TypeAlias = str | Callable[[Any], Any] | None
    Ballots: TypeAlias = tuple[Ints, Ints, Floats | None]  # offsets, rows, weights


class KVoters(KNeighborsMixin):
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

    def _ballots(self, X: Any) -> Ballots:
        distances, indices = self.kneighbors(X)
        found = flattened(distances, indices)
        if not callable(self.weights):
            return found.offsets, found.indices, _named_weights(self.weights, found.distances)
        weights = np.broadcast_to(self.weights(distances), indices.shape)
        return found.offsets, found.indices, as_floats(weights, "weights").ravel()


class RadiusVoters(RadiusNeighborsMixin):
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

    def _ballots(self, X: Any) -> Ballots:
        found = self._within(X, distances=self.weights not in ("uniform", None))
        if not callable(self.weights):
            return found.offsets, found.indices, _named_weights(self.weights, found.distances)
        weights = list(self.weights(ragged(found.distances, found.offsets)))
        if list(map(len, weights)) != np.diff(found.offsets).tolist():
            raise ValueError("the weights function must return one weight for each distance")
        return found.offsets, found.indices, as_floats(np.concatenate(weights), "weights")


def _named_weights(name: str | None, distances: Floats) -> Floats | None:
    if name in ("uniform", None):
        return None
    if name != "distance":
        raise ValueError(f"weights must be 'uniform', 'distance' or a callable, but is {name!r}")
    with np.errstate(divide="ignore", over="ignore"):
        # A precomputed zero may be negative, and must still weigh plus infinity.
        return np.reciprocal(distances + 0.0)
