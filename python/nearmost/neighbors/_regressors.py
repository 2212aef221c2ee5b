"""Regression by the mean of neighbours."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import sklearn.neighbors

from nearmost import _core
from nearmost._arguments import as_threads
from nearmost._arrays import as_contiguous, as_floats
from nearmost._docstrings import documented
from nearmost.neighbors._base import NeighborsBase
from nearmost.neighbors._option_docs import ESTIMATOR, FITTING, SEARCHING
from nearmost.neighbors._sklearn_compat import threads_for
from nearmost.neighbors._weights import KNeighborsWeights, RadiusNeighborsWeights

if TYPE_CHECKING:
    from collections.abc import Callable

    from nearmost.neighbors._weights import WeightedNeighbors


class Regressor(NeighborsBase):
    _weighted_neighbors: Callable[[Any], WeightedNeighbors]

    @documented(FITTING)
    def fit(self, X: Any, y: Any) -> Self:
        """Indexes a copy of the rows of X, and keeps their targets.

        Args:
            y: The numeric targets, of shape (rows,) or (rows, outputs).

        Returns:
            This estimator.

        Examples:
            >>> from nearmost.neighbors import KNeighborsRegressor
            >>> KNeighborsRegressor(2).fit([[0], [1], [5]], [10, 20, 60])
            KNeighborsRegressor(n_neighbors=2)
        """
        y = self._fit(X, y)
        self._y = as_floats(y, "targets y").copy()
        self._mean_type = np.dtype(y.dtype.char) if y.dtype.kind == "f" else self._y.dtype
        return self

    @documented(SEARCHING)
    def predict(self, X: Any) -> Any:
        """Gives each query the weighted mean of its neighbours' targets.

        Returns:
            An array of shape (queries,) or (queries, outputs), as y had. A query that has no
            neighbour gets NaN, with a warning.

        Examples:
            >>> from nearmost.neighbors import KNeighborsRegressor
            >>> KNeighborsRegressor(2).fit([[0], [1], [5]], [10, 20, 60]).predict([[0], [4]])
            array([15., 40.])
        """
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


@documented(ESTIMATOR)
class KNeighborsRegressor(Regressor, KNeighborsWeights, sklearn.neighbors.KNeighborsRegressor):
    """Predicts the mean target of the nearest rows of each query.

    Examples:
        >>> from nearmost.neighbors import KNeighborsRegressor
        >>> KNeighborsRegressor(2, weights="distance").fit([[0], [4]], [0, 40]).predict([[1]])
        array([10.])
    """


@documented(ESTIMATOR)
class RadiusNeighborsRegressor(
    Regressor, RadiusNeighborsWeights, sklearn.neighbors.RadiusNeighborsRegressor
):
    """Predicts the mean target of the rows at or within a radius, and NaN if there are none.

    Examples:
        >>> from nearmost.neighbors import RadiusNeighborsRegressor
        >>> RadiusNeighborsRegressor(radius=2).fit([[0], [1], [5]], [10, 20, 60]).predict([[2]])
        array([15.])
    """
