"""Regression by the mean of neighbours."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import sklearn.neighbors

from nearmost import _core
from nearmost._arguments import as_threads
from nearmost._arrays import as_contiguous, as_floats
from nearmost.neighbors._base import NeighborsBase
from nearmost.neighbors._sklearn_compat import threads_for
from nearmost.neighbors._weights import KNeighborsWeights, RadiusNeighborsWeights

if TYPE_CHECKING:
    from collections.abc import Callable

    from nearmost.neighbors._weights import WeightedNeighbors


class Regressor(NeighborsBase):
    _weighted_neighbors: Callable[[Any], WeightedNeighbors]

    def fit(self, X: Any, y: Any) -> Self:
        """Indexes the rows of X, whose targets are y: one each, or a row of them."""
        y = self._fit(X, y)
        self._y = as_floats(y, "targets y").copy()
        self._mean_type = np.dtype(y.dtype.char) if y.dtype.kind == "f" else self._y.dtype
        return self

    def predict(self, X: Any) -> Any:
        """The weighted mean of the neighbours' targets. X=None predicts each fitted row."""
        offsets, _, weights = neighbors = self._weighted_neighbors(X)
        if (offsets[1:] == offsets[:-1]).any():
            warnings.warn(
                "One or more samples have no neighbors within specified radius; predicting NaN.",
                stacklevel=2,
            )
        targets = as_contiguous(self._y, np.float64).reshape(len(self._y), -1)
        means = _core.weighted_mean(neighbors, targets, as_threads(threads_for(self.n_jobs)))
        means = means.reshape(-1, *self._y.shape[1:])
        return means.astype(self._mean_type, copy=False) if weights is None else means


class KNeighborsRegressor(Regressor, KNeighborsWeights, sklearn.neighbors.KNeighborsRegressor):
    """Predicts from the `n_neighbors` nearest rows of each query."""


class RadiusNeighborsRegressor(
    Regressor, RadiusNeighborsWeights, sklearn.neighbors.RadiusNeighborsRegressor
):
    """Predicts from the rows at or within `radius` of each query, and NaN if there are none."""
