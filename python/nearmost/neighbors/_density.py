"""Kernel density estimation."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

import numpy as np
import sklearn.neighbors
from sklearn.utils.validation import check_is_fitted, validate_data

from nearmost._arguments import as_count, as_one_or_each
from nearmost._docstrings import documented
from nearmost.neighbors._base import needs_no_validation
from nearmost.neighbors._option_docs import ESTIMATOR, FITTING
from nearmost.neighbors._parameters import among, check_parameters
from nearmost.neighbors._sklearn_compat import before_validation
from nearmost.neighbors._trees import BallTree, KDTree

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from nearmost._arrays import Floats


@documented(ESTIMATOR)
class KernelDensity(sklearn.neighbors.KernelDensity):
    """Estimates a probability density as the mean of a kernel about each fitted row.

    Args:
        bandwidth: The width of the kernel, or "scott" or "silverman" for a rule of thumb.
        algorithm: "auto", "kd_tree" or "ball_tree".
        kernel: "gaussian", "tophat", "epanechnikov", "exponential", "linear" or "cosine".
        metric: A name from `BallTree.valid_metrics`. Only a Euclidean density integrates to 1.
        atol: The absolute error allowed. Each density is within `atol + rtol * density` of the
            plain sum, and a larger tolerance is quicker.
        rtol: The relative error allowed.
        breadth_first: Has no effect.
        leaf_size: The fewest rows in a leaf of the tree.

    Examples:
        >>> from nearmost.neighbors import KernelDensity
        >>> model = KernelDensity(kernel="tophat").fit([[0], [1]])
        >>> np.exp(model.score_samples([[0.5], [1.5], [9]]))
        array([0.5 , 0.25, 0.  ])
    """

    @documented(FITTING)
    def fit(self, X: Any, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Builds `tree_` from the rows of X, and sets `bandwidth_`.

        Args:
            X: A dense table of shape (rows, columns).
            sample_weight: The weight of each row, of shape (rows,). A negative one is an error.

        Returns:
            This estimator.

        Examples:
            >>> from nearmost.neighbors import KernelDensity
            >>> model = KernelDensity(bandwidth="scott").fit(np.arange(32).reshape(-1, 1))
            >>> round(model.bandwidth_, 3)
            0.5
        """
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
        """Estimates the logarithm of the density at each row of X.

        Args:
            X: A dense table of shape (queries, columns).

        Returns:
            An array of shape (queries,), with minus infinity where the density is 0.

        Raises:
            NotFittedError: If `fit` has not been called.
            ValueError: If X has other columns than in `fit`, or is not finite.

        Examples:
            >>> from nearmost.neighbors import KernelDensity
            >>> KernelDensity().fit([[0]]).score_samples([[0], [2]]).round(3)
            array([-0.919, -2.919])
        """
        check_is_fitted(self, "tree_")
        if not needs_no_validation(self, X):
            X = validate_data(self, before_validation(X), reset=False, ensure_all_finite=False)
        total = self.tree_.sum_weight
        logs = self.tree_.kernel_density(
            X, self.bandwidth_, self.kernel, self.atol * total, self.rtol, return_log=True
        )
        return logs - np.log(total)

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Any:
        """Draws random points from the density.

        Args:
            n_samples: How many points to draw.
            random_state: A seed or a `numpy.random.RandomState`. None uses NumPy's global state.

        Returns:
            An array of shape (n_samples, columns).

        Raises:
            NotFittedError: If `fit` has not been called.
            NotImplementedError: If the kernel is neither "gaussian" nor "tophat".

        Examples:
            >>> from nearmost.neighbors import KernelDensity
            >>> KernelDensity(bandwidth=0.01).fit([[3, 4]]).sample(random_state=0).round()
            array([[3., 4.]])
        """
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
