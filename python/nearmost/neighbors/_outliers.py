"""The local outlier factor of Breunig, Kriegel, Ng and Sander (2000)."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np
import sklearn.neighbors
from sklearn.utils.metaestimators import available_if

from nearmost.neighbors._searches import KNeighborsMixin

if TYPE_CHECKING:
    from nearmost._arrays import Floats, Ints


_Method = TypeVar("_Method", bound=Callable[..., Any])


def _needs_novelty(wanted: bool) -> Callable[[_Method], _Method]:
    """Hides a method unless the estimator's `novelty` is as wanted."""

    def decorate(method: Any) -> Any:
        def check(estimator: LocalOutlierFactor) -> bool:
            if estimator.novelty != wanted:
                raise AttributeError(
                    f"{method.__name__} is not available when novelty={not wanted}"
                )
            return True

        return available_if(check)(method)

    return decorate


class LocalOutlierFactor(KNeighborsMixin, sklearn.neighbors.LocalOutlierFactor):
    """Scores each row by how much sparser its surroundings are than those of its neighbours.

    With `novelty`, it scores new rows against the fitted ones. `contamination` is the share of the
    fitted rows to call outliers; "auto" takes those whose factor exceeds 1.5.
    """

    def fit(self, X: Any, y: object = None) -> Self:
        """Indexes the rows of X, and scores them in `negative_outlier_factor_`."""
        self._fit(X)
        if self.n_neighbors > self.n_samples_fit_:
            warnings.warn(
                f"n_neighbors ({self.n_neighbors}) exceeds n_samples ({self.n_samples_fit_}), so "
                "n_neighbors will be set to (n_samples - 1).",
                stacklevel=2,
            )
        self.n_neighbors_ = max(min(self.n_neighbors, self.n_samples_fit_ - 1), 1)
        distances, indices = self.kneighbors(None, self.n_neighbors_)
        # Each fitted row's k-distance and its local reachability density.
        self._radii = distances[:, -1].copy()
        reachability = self._mean_reachability(distances, indices)
        self._densities = 1 / reachability
        self.negative_outlier_factor_ = scores = self._scores(
            reachability, indices, self._is_float32
        )
        share = self.contamination
        self.offset_ = -1.5 if isinstance(share, str) else np.percentile(scores, 100 * share)
        if scores.min() < -1e7 and not self.novelty:
            warnings.warn(
                "Duplicate values are leading to incorrect results. "
                "Increase the number of neighbors for more accurate results.",
                stacklevel=2,
            )
        return self

    @_needs_novelty(False)
    def fit_predict(self, X: Any, y: object = None) -> Ints:
        """-1 for each outlier among the rows of X, and 1 for the others."""
        return self.fit(X)._predict()

    @_needs_novelty(True)
    def predict(self, X: Any = None) -> Ints:
        """-1 for each outlier among new rows, and 1 for the others."""
        return self._predict(X)

    @_needs_novelty(True)
    def decision_function(self, X: Any) -> Any:
        """`score_samples` less `offset_`, so that outliers are negative."""
        return self.score_samples(X) - self.offset_

    @_needs_novelty(True)
    def score_samples(self, X: Any) -> Any:
        """Minus the outlier factor of new rows: about -1 for an ordinary one."""
        self._check_fitted()
        distances, indices = self.kneighbors(X, self.n_neighbors_)
        as_float32 = self._is_float32 and _holds_float32(X)
        return self._scores(self._mean_reachability(distances, indices), indices, as_float32)

    def _predict(self, X: Any = None) -> Ints:
        self._check_fitted()
        scores = self.negative_outlier_factor_ if X is None else self.score_samples(X)
        return np.where(scores < self.offset_, -1, 1)

    def _mean_reachability(self, distances: Floats, indices: Ints) -> Any:
        # The small term is scikit-learn's; it keeps the density of equal rows finite.
        return np.maximum(distances, self._radii.take(indices)).mean(axis=1) + 1e-10

    def _scores(self, reachability: Floats, indices: Ints, as_float32: bool) -> Any:
        scores = -reachability * self._densities.take(indices).mean(axis=1)
        return scores.astype(np.float32) if as_float32 else scores


def _holds_float32(X: Any) -> bool:
    return bool((X if hasattr(X, "dtype") else np.asarray(X)).dtype == np.float32)
