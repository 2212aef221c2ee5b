"""The local outlier factor of Breunig, Kriegel, Ng and Sander (2000)."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np
import sklearn.neighbors
from sklearn.utils.metaestimators import available_if

from nearmost._docstrings import documented
from nearmost.neighbors._option_docs import ESTIMATOR, FITTING, SEARCHING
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


@documented(ESTIMATOR)
class LocalOutlierFactor(KNeighborsMixin, sklearn.neighbors.LocalOutlierFactor):
    """Scores each row by how much sparser its surroundings are than those of its neighbours.

    Args:
        contamination: The share of the fitted rows to call outliers, up to 0.5. "auto" takes those
            whose factor exceeds 1.5.
        novelty: True scores new rows against the fitted ones, with `predict`, `decision_function`
            and `score_samples`. False scores the fitted rows, with `fit_predict`.

    Examples:
        >>> from nearmost.neighbors import LocalOutlierFactor
        >>> LocalOutlierFactor(2).fit_predict([[0], [1], [2], [50]])
        array([ 1,  1,  1, -1])
    """

    @documented(FITTING)
    def fit(self, X: Any, y: object = None) -> Self:
        """Indexes a copy of the rows of X, and scores them in `negative_outlier_factor_`.

        Returns:
            This estimator.

        Examples:
            >>> from nearmost.neighbors import LocalOutlierFactor
            >>> LocalOutlierFactor(1).fit([[0], [1], [9]]).negative_outlier_factor_.round(2)
            array([-1., -1., -8.])
        """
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
    @documented(FITTING)
    def fit_predict(self, X: Any, y: object = None) -> Ints:
        """Fits X, and says which of its rows are outliers. It needs `novelty=False`.

        Returns:
            An array of shape (rows,), with -1 for each outlier and 1 for the others.

        Examples:
            >>> from nearmost.neighbors import LocalOutlierFactor
            >>> LocalOutlierFactor(1).fit_predict([[0], [1], [9]])
            array([ 1,  1, -1])
        """
        return self.fit(X)._predict()

    @_needs_novelty(True)
    @documented(SEARCHING)
    def predict(self, X: Any = None) -> Ints:
        """Says which new rows are outliers. It needs `novelty=True`.

        Returns:
            An array of shape (queries,), with -1 for each outlier and 1 for the others.

        Examples:
            >>> from nearmost.neighbors import LocalOutlierFactor
            >>> LocalOutlierFactor(1, novelty=True).fit([[0], [1]]).predict([[2], [9]])
            array([ 1, -1])
        """
        return self._predict(X)

    @_needs_novelty(True)
    @documented(SEARCHING)
    def decision_function(self, X: Any) -> Any:
        """Scores new rows so that outliers are negative. It needs `novelty=True`.

        Returns:
            `score_samples(X) - offset_`, of shape (queries,).

        Examples:
            >>> from nearmost.neighbors import LocalOutlierFactor
            >>> model = LocalOutlierFactor(1, novelty=True).fit([[0], [1]])
            >>> model.decision_function([[2], [9]]).round(2)
            array([ 0.5, -6.5])
        """
        return self.score_samples(X) - self.offset_

    @_needs_novelty(True)
    @documented(SEARCHING)
    def score_samples(self, X: Any) -> Any:
        """Scores new rows by minus their outlier factor. It needs `novelty=True`.

        Returns:
            An array of shape (queries,). An ordinary row scores about -1, and an outlier less.

        Examples:
            >>> from nearmost.neighbors import LocalOutlierFactor
            >>> model = LocalOutlierFactor(1, novelty=True).fit([[0], [1]])
            >>> model.score_samples([[2], [9]]).round(2)
            array([-1., -8.])
        """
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
