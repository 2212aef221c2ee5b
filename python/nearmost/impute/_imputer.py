"""Fills each missing value with the mean of its nearest rows."""

from __future__ import annotations

from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import sklearn.impute
from sklearn.utils import check_array, get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from nearmost import _core
from nearmost.impute._donors import Donors, find_donors
from nearmost.neighbors._searches import as_flat_neighbors
from nearmost.neighbors._sklearn_compat import before_validation, threads_for
from nearmost.neighbors._weights import named_weights

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from nearmost._arrays import Floats

_FLOAT_TYPES = np.float64, np.float32, np.float16


class KNNImputer(sklearn.impute.KNNImputer):
    """Fills each missing value with the mean of the nearest fitted rows that have its column.

    Among rows at equal distances, the lowest is taken. A row that shares no column with the query
    has no weight, and a value that gets no weight at all is filled with the mean of its column.

    Args:
        missing_values: The value that marks a missing one. Keep NaN for a data frame with nulls.
        n_neighbors: How many rows each mean is taken over.
        weights: "uniform", "distance" for the inverse of the distance, or a callable that turns an
            array of distances into weights of the same shape.
        metric: "nan_euclidean", or a callable `metric(a, b, *, missing_values)`. With a callable,
            scikit-learn's own code does the work.
        copy: False lets `transform` fill its input in place.
        add_indicator: Appends a column of zeros and ones for each column that had missing values
            in `fit`.
        keep_empty_features: Keeps, as zeros, the columns that had no value in `fit`.

    Raises:
        ValueError: From `fit`, if a parameter is invalid.

    Examples:
        >>> from nearmost.impute import KNNImputer
        >>> KNNImputer(n_neighbors=2).fit_transform([[1, 10], [2, np.nan], [3, 30], [9, 90]])
        array([[ 1., 10.],
               [ 2., 20.],
               [ 3., 30.],
               [ 9., 90.]])
    """

    def fit(self, X: Any, y: object = None) -> Self:
        """Keeps a copy of the rows that missing values will be taken from.

        Args:
            X: A dense table of shape (rows, columns), which may have missing values itself.
            y: Ignored.

        Returns:
            This imputer.

        Raises:
            ValueError: If X holds an infinity, or a NaN when `missing_values` is something else.
            TypeError: If X is sparse.

        Examples:
            >>> from nearmost.impute import KNNImputer
            >>> KNNImputer().fit([[1, 10], [2, np.nan]]).n_features_in_
            2
        """
        X = before_validation(X)
        super().fit(X)
        self._data = self._with_nan(check_array(X, dtype=_FLOAT_TYPES, ensure_all_finite=False))
        return self

    def transform(self, X: Any) -> Any:
        """Fills the missing values of X.

        Args:
            X: A dense table of shape (queries, columns).

        Returns:
            The filled table. It lacks the columns that had no value in `fit`, unless
            `keep_empty_features` is set, and it ends with the columns of `add_indicator`.

        Raises:
            ValueError: If X has other columns than in `fit`, or a value that `fit` would refuse.

        Examples:
            >>> from nearmost.impute import KNNImputer
            >>> KNNImputer(n_neighbors=1).fit([[1, 10], [5, 50]]).transform([[4, np.nan]])
            array([[ 4., 50.]])
        """
        check_is_fitted(self)
        X = before_validation(X)
        if callable(self.metric):
            return super().transform(X)
        X = validate_data(
            self,
            X,
            reset=False,
            dtype=_FLOAT_TYPES,
            copy=self.copy,
            force_writeable=True,
            ensure_all_finite="allow-nan" if get_tags(self).input_tags.allow_nan else True,
        )
        queries = self._with_nan(X)
        missing, empty = np.isnan(queries), np.isnan(self._data).all(axis=0)
        if (wanted := missing & ~empty).any():
            for donors in find_donors(self._data, queries, wanted, self.n_neighbors, threads_for()):
                X[donors.queries, donors.column] = self._means(donors)
        if self.keep_empty_features:
            X[:, empty] = 0
        elif empty.any():
            X = X[:, ~empty]
        return np.hstack([X, missing[:, self.indicator_.features_]]) if self.add_indicator else X

    def _with_nan(self, X: NDArray[Any]) -> NDArray[Any]:
        """A copy of X in which NaN marks each missing value."""
        marked = X.copy()
        if isinstance(self.missing_values, Real):
            marked[marked == self.missing_values] = np.nan
        return marked

    def _means(self, donors: Donors) -> Floats:
        column, distances = self._data[:, donors.column], donors.distances
        given = self.weights
        weights = given(distances) if callable(given) else named_weights(given, distances)
        weights = np.where(np.isnan(distances), 0.0, 1.0 if weights is None else weights)
        offsets, _, rows = as_flat_neighbors(distances, donors.indices)
        neighbors = offsets, np.arange(len(rows)), weights.ravel()
        means = _core.weighted_mean(neighbors, column[rows, None].astype(np.float64), 1)
        if (unfilled := np.isnan(means)).any():
            means[unfilled] = np.nanmean(column, dtype=np.float64)
        return means
