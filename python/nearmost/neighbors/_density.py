"""Kernel density estimation."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

import numpy as np
import sklearn.neighbors
from sklearn.utils.validation import check_is_fitted, validate_data

from nearmost._arguments import as_count, as_one_or_each
from nearmost.neighbors._base import needs_no_validation
from nearmost.neighbors._parameters import among, check_parameters
from nearmost.neighbors._sklearn_compat import before_validation
from nearmost.neighbors._trees import BallTree, KDTree

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from nearmost._arrays import Floats


class KernelDensity(sklearn.neighbors.KernelDensity):
    """Estimates a probability density as the mean of a kernel about each fitted row.

    `bandwidth` is a number, "scott" or "silverman". Each density is within `atol + rtol * itself`
    of the plain sum. `breadth_first` changes nothing.
    """

    def fit(self, X: Any, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Builds `tree_` from the rows of X."""
        check_parameters(
            type(self).__name__,
            vars(self),
            algorithm=(among("auto", "ball_tree", "kd_tree"),),
            metric=(among(*BallTree.valid_metrics),),
        )
        boxes = self.metric in KDTree.valid_metrics and self.algorithm != "ball_tree"
        if self.algorithm == "kd_tree" and not boxes:
            raise ValueError(f"invalid metric for KDTree: {self.metric!r}")
        X = validate_data(self, before_validation(X), ensure_all_finite=False)
        rows, columns = X.shape
        weights = None if sample_weight is None else _checked_weights(sample_weight, rows)
        tree = KDTree if boxes else BallTree
        self.tree_ = tree(X, self.leaf_size, self.metric, weights, **(self.metric_params or {}))
        self.bandwidth_: Any = self.bandwidth
        if isinstance(self.bandwidth, str):
            count = rows if self.bandwidth == "scott" else rows * (columns + 2) / 4
            self.bandwidth_ = count ** (-1 / (columns + 4))
        return self

    def score_samples(self, X: Any) -> Any:
        """The logarithm of the density at each row of X."""
        check_is_fitted(self, "tree_")
        if not needs_no_validation(self, X):
            X = validate_data(self, before_validation(X), reset=False, ensure_all_finite=False)
        total = self.tree_.sum_weight
        logs = self.tree_.kernel_density(
            X, self.bandwidth_, self.kernel, self.atol * total, self.rtol, return_log=True
        )
        return logs - np.log(total)

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Any:
        """Random points from the density, for the "gaussian" and "tophat" kernels."""
        check_is_fitted(self, "tree_")
        if self.kernel not in ("gaussian", "tophat"):
            raise NotImplementedError(
                f"sample needs kernel 'gaussian' or 'tophat', but kernel is {self.kernel!r}"
            )
        return super().sample(as_count(n_samples, "n_samples", minimum=0), random_state)


def _checked_weights(sample_weight: ArrayLike, rows: int) -> Floats:
    weights = as_one_or_each(sample_weight, "sample_weight", rows, "rows")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise ValueError("sample_weight must be finite, never negative, and not all zero")
    return np.broadcast_to(weights, rows)
