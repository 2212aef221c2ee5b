"""The base of the estimators, which fits an index and checks queries as scikit-learn does."""

from __future__ import annotations

import warnings
from math import inf
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_array, check_consistent_length
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from nearmost._arguments import as_float
from nearmost._docstrings import documented
from nearmost._index import Index
from nearmost._sparse import is_sparse
from nearmost.neighbors._metrics import (
    VALID_METRICS,
    VALID_METRICS_SPARSE,
    for_index,
    resolve,
    sklearn_metric_error,
)
from nearmost.neighbors._option_docs import FITTING
from nearmost.neighbors._parameters import check_parameters
from nearmost.neighbors._sklearn_compat import (
    before_validation,
    rows_of,
    sklearn_error_messages,
    threads_for,
    with_integers_rounded,
)
from nearmost.neighbors._trees import BinaryTree

# The options of `validate_data`. The index finds a NaN or an infinity itself, and says where it is.
_VALIDATION = {"accept_sparse": "csr", "ensure_all_finite": False}


class NeighborsBase(BaseEstimator):
    """An estimator over an `Index`.

    Each public estimator lists these bases first and scikit-learn's class of the same name last.
    It takes its constructor and its tags from that class, and passes `isinstance` checks for it.
    Every method that fits or searches must be overridden here, since the fitted state differs.

    `_fit_method` is the algorithm that scikit-learn would use, which decides what input is refused.
    With `algorithm="auto"`, the index makes a choice of its own.
    """

    # PyOD reads this attribute of scikit-learn's. None tells it to search the estimator itself.
    _tree = None

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_index")

    @property
    def _fit_X(self) -> Any:
        return rows_of(self._index)

    def _fit(self, X: Any, y: Any = None) -> Any:
        """Indexes a table, or shares the index of a tree or an estimator. Returns the checked y."""
        check_parameters(type(self).__name__, vars(self))
        self._set_effective_metric()
        supervised = isinstance(self, ClassifierMixin | RegressorMixin)
        if supervised and is_sparse(y):
            raise TypeError("y must be dense, but is a sparse matrix; pass y.toarray()")
        if type(X).__module__.startswith("sklearn.neighbors"):
            raise TypeError(f"X is scikit-learn's {type(X).__name__}; pass nearmost's, or the data")
        if isinstance(X, NeighborsBase):
            check_is_fitted(X)
            X = X._fit_X if X._fit_method == "brute" else X
        if isinstance(X, NeighborsBase | BinaryTree):
            if supervised:
                y = validate_data(self, y=y, multi_output=True)
                check_consistent_length(range(len(X._index)), y)
            self._share_index(X)
            return y
        if self.metric == "precomputed":
            _check_graph_format(X)
        X = before_validation(X)
        if supervised:
            X, y = validate_data(self, X, y, multi_output=True, **_VALIDATION)
        else:
            X = validate_data(self, X, **_VALIDATION)
        self._build(with_integers_rounded(X))
        return y

    def _share_index(self, source: NeighborsBase | BinaryTree) -> None:
        self._index: Index = source._index
        self._fit_method: str = source._fit_method
        self._refusal: Exception | None = None
        self._is_float32 = False
        self.n_samples_fit_, self.n_features_in_ = self._index.shape
        self._fewest_fitted: int = self.n_samples_fit_
        self.__dict__.pop("feature_names_in_", None)

    def _set_effective_metric(self) -> None:
        metric, params = self.metric, dict(self.metric_params or {})
        method = self.algorithm
        if method == "auto":
            method = "ball_tree" if metric in VALID_METRICS["ball_tree"] else "brute"
        if isinstance(metric, str) and metric not in VALID_METRICS[method]:
            raise ValueError(f"Metric '{metric}' not valid. See VALID_METRICS['{method}'].")
        if callable(metric) and method == "kd_tree":
            raise ValueError("kd_tree does not support callable metrics; use ball_tree or brute")
        if "p" in params and self.p is not None:
            message = "Parameter p is found in metric_params, so the estimator's own p is ignored."
            warnings.warn(message, SyntaxWarning, stacklevel=4)
        if metric == "minkowski":
            p, w = params.pop("p", self.p), params.pop("w", None)
            if p is not None:
                as_float(p, "metric parameter p")  # The one in `metric_params` is still unchecked.
            if w is None and p in (1, 2, inf):
                metric = {1: "manhattan", 2: "euclidean", inf: "chebyshev"}[p]
            else:
                params.update(p=p, w=w)
        self.effective_metric_, self.effective_metric_params_ = metric, params

    def _build(self, X: Any) -> None:
        metric, params = resolve(self.effective_metric_, self.effective_metric_params_)
        method = self._sparse_method() if is_sparse(X) else self._dense_method(X, metric, params)
        if metric == "precomputed":
            _check_distances(X)
            if X.shape[0] != X.shape[1]:
                raise ValueError(f"Precomputed matrix must be square, but has shape {X.shape}.")
        error = sklearn_metric_error(metric, params, X.shape[1])
        if error and method != "brute":
            raise error
        if error:
            # scikit-learn's brute force raises this only when it searches, so `_queries` does too.
            metric, params = "euclidean", {}
        sparse_type = type(X) if is_sparse(X) else None
        with sklearn_error_messages():
            self._index = Index(
                X,
                metric=for_index(metric, self.algorithm == "ball_tree", sparse_type),
                metric_params=params,
                algorithm=self.algorithm,
                leaf_size=None if self.algorithm == "auto" else min(self.leaf_size, X.shape[0]),
                threads=threads_for(self.n_jobs),
            )
        self._fit_method, self._refusal = method, error
        self._is_float32 = X.dtype == np.float32
        self.n_samples_fit_ = X.shape[0]
        self._fewest_fitted = self._fewest_candidates(X)

    def _fewest_candidates(self, X: Any) -> int:
        """The least number of possible neighbours of a row of X. Only a sparse graph limits it."""
        graph = self.metric == "precomputed" and is_sparse(X)
        return int(np.diff(X.indptr).min() if graph else self.n_samples_fit_)

    def _sparse_method(self) -> str:
        """The algorithm that scikit-learn would use for sparse data, with its checks."""
        if self.algorithm not in ("auto", "brute"):
            warnings.warn("cannot use tree with sparse input: using brute force", stacklevel=5)
        metric = self.effective_metric_
        if isinstance(metric, str) and metric not in VALID_METRICS_SPARSE["brute"]:
            raise ValueError(
                f"Metric '{metric}' not valid for sparse input. See VALID_METRICS_SPARSE['brute']."
            )
        return "brute"

    def _dense_method(self, X: Any, metric: Any, params: dict[str, Any]) -> str:
        """The algorithm that scikit-learn would use for dense data, with its checks."""
        fractional = metric == "minkowski" and (params["p"] or 2) < 1
        weighted = metric == "minkowski" and params["w"] is not None
        name = "pyfunc" if callable(metric) else metric
        trees = [tree for tree in ("kd_tree", "ball_tree") if name in VALID_METRICS[tree]]
        if weighted:
            trees.remove("kd_tree")
        method: str = self.algorithm
        if method == "auto":
            k = getattr(self, "n_neighbors", None)
            scan = fractional or X.shape[1] > 15 or (k is not None and k >= len(X) // 2)
            method = "brute" if scan or not trees else trees[0]
        if fractional and method != "brute":
            raise ValueError(
                f'algorithm="{method}" does not support 0 < p < 1 for the Minkowski metric. '
                'To resolve this problem either set p >= 1 or algorithm="brute".'
            )
        if fractional:
            warnings.warn(
                "Mind that for 0 < p < 1, Minkowski metrics are not distance metrics. "
                "Continuing the execution with `algorithm='brute'`.",
                stacklevel=5,
            )
        if method not in (*trees, "brute"):
            given = f"metric={name!r}{' with a weight parameter' * weighted}"
            raise ValueError(f"algorithm={method!r} is not valid for {given}; use ball_tree")
        return method

    def _queries(self, X: Any) -> Any:
        """Checks X for a search. None, which searches each fitted row without itself, is kept."""
        if self._refusal:
            raise type(self._refusal)(*self._refusal.args)
        if X is None:
            return None
        if self.metric == "precomputed":
            _check_graph_format(X)
            return with_integers_rounded(
                _check_distances(check_array(before_validation(X), **_VALIDATION))
            )
        if not needs_no_validation(self, X):
            X = validate_data(self, before_validation(X), reset=False, **_VALIDATION)
        if is_sparse(X) and self._fit_method != "brute":
            raise ValueError(
                f"{self._fit_method} does not work with sparse matrices; pass X.toarray(), "
                "or set algorithm='brute'"
            )
        return with_integers_rounded(X)


class Unsupervised(NeighborsBase):
    @documented(FITTING)
    def fit(self, X: Any, y: object = None) -> Self:
        """Indexes a copy of the rows of X.

        Returns:
            This estimator.

        Examples:
            >>> from nearmost.neighbors import NearestNeighbors
            >>> NearestNeighbors().fit([[0], [1], [5]]).n_samples_fit_
            3
        """
        self._fit(X)
        return self


def needs_no_validation(estimator: Any, X: Any) -> bool:
    """Whether `validate_data`, which takes longer than a small search, would pass X as it is."""
    return (
        type(X) is np.ndarray
        and X.dtype.kind in "biuf"
        and X.shape[1:] == (estimator.n_features_in_,)
        and len(X) > 0
        and not hasattr(estimator, "feature_names_in_")
    )


def _check_graph_format(X: Any) -> None:
    if is_sparse(X) and X.format not in ("csr", "csc", "coo", "lil"):
        raise TypeError(
            f"The {X.format!r} format is not supported due to its handling of explicit zeros"
        )


def _check_distances(X: Any) -> Any:
    check_non_negative(X, "precomputed distance matrix")
    return X
