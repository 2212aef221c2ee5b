"""Finds the neighbours of each query and their weights, for classifiers and regressors."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from nearmost._arrays import as_floats
from nearmost.neighbors._searches import KNeighborsMixin, RadiusNeighborsMixin, as_flat_neighbors
from nearmost.neighbors._sklearn_compat import split_by_query

if TYPE_CHECKING:
    from nearmost._arrays import Floats, Ints

    # The offsets and rows of a radius search, and a weight for each row, or None for equal weights.
    WeightedNeighbors: TypeAlias = tuple[Ints, Ints, Floats | None]

_WRONG_WEIGHTS = "the weights function must return one weight for each distance"


class KNeighborsWeights(KNeighborsMixin):
    def _weighted_neighbors(self, X: Any) -> WeightedNeighbors:
        distances, indices = self.kneighbors(X)
        found = as_flat_neighbors(distances, indices)
        if not callable(self.weights):
            return found.offsets, found.indices, named_weights(self.weights, found.distances)
        weights = as_floats(self.weights(distances), "weights")
        try:
            return found.offsets, found.indices, np.broadcast_to(weights, indices.shape).ravel()
        except ValueError:
            raise ValueError(_WRONG_WEIGHTS) from None


class RadiusNeighborsWeights(RadiusNeighborsMixin):
    def _weighted_neighbors(self, X: Any) -> WeightedNeighbors:
        found = self._radius_search(X, distances=self.weights not in ("uniform", None))
        if not callable(self.weights):
            return found.offsets, found.indices, named_weights(self.weights, found.distances)
        given = self.weights(split_by_query(found.distances, found.offsets))
        weights = [as_floats(part, "weights") for part in given] if np.iterable(given) else []
        if [part.shape for part in weights] != [(size,) for size in np.diff(found.offsets)]:
            raise ValueError(_WRONG_WEIGHTS)
        return found.offsets, found.indices, np.concatenate(weights)


def named_weights(name: str | None, distances: Floats) -> Floats | None:
    if name in ("uniform", None):
        return None
    if name != "distance":
        raise ValueError(f"weights must be 'uniform', 'distance' or a callable, but is {name!r}")
    with np.errstate(divide="ignore", over="ignore"):
        # Adding 0.0 turns a precomputed -0.0 into 0.0, whose weight is plus infinity.
        return np.reciprocal(distances + 0.0)
