"""Kernel density estimation."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.special import chdtr
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from nearmost._arguments import as_one_or_each
from nearmost.neighbors._base import needs_no_validation
from nearmost.neighbors._parameters import among, check_parameters
from nearmost.neighbors._trees import BallTree, KDTree

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from nearmost._arrays import Floats


class KernelDensity(BaseEstimator):
    """Estimates a probability density as the mean of a kernel about each fitted row.

    `bandwidth` is a number, "scott" or "silverman". Each density is within `atol + rtol * itself`
    of the plain sum. `breadth_first` changes nothing.
    """

    def __init__(
        self,
        *,
        bandwidth: float | str = 1.0,
        algorithm: str = "auto",
        kernel: str = "gaussian",
        metric: str = "euclidean",
        atol: float = 0,
        rtol: float = 0,
        breadth_first: bool = True,
        leaf_size: int = 40,
        metric_params: dict[str, Any] | None = None,
    ) -> None:
        self.bandwidth = bandwidth
        self.algorithm = algorithm
        self.kernel = kernel
        self.metric = metric
        self.atol = atol
        self.rtol = rtol
        self.breadth_first = breadth_first
        self.leaf_size = leaf_size
        self.metric_params = metric_params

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
        X = validate_data(self, X, ensure_all_finite=False)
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
            X = validate_data(self, X, reset=False, ensure_all_finite=False)
        total = self.tree_.sum_weight
        logs = self.tree_.kernel_density(
            X, self.bandwidth_, self.kernel, self.atol * total, self.rtol, return_log=True
        )
        return logs - np.log(total)

    def score(self, X: Any, y: object = None) -> Any:
        """The log-likelihood of the rows of X."""
        return self.score_samples(X).sum()

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Any:
        """Draws points from a gaussian or tophat density: for a seed, those of scikit-learn."""
        check_is_fitted(self, "tree_")
        if self.kernel not in ("gaussian", "tophat"):
            raise NotImplementedError(f"cannot sample from the {self.kernel} kernel")
        random = check_random_state(random_state)
        data, weights = self.tree_.data, self.tree_.sample_weight
        spots = random.uniform(size=n_samples)
        if weights is None:
            centres = data[(spots * len(data)).astype(np.intp)]
        else:
            edges = weights.cumsum()
            centres = data[edges.searchsorted(spots * edges[-1])]
        steps = random.standard_normal(centres.shape)
        if self.kernel == "tophat":
            # A normal vector's squared length is chi-squared, so its quantile is uniform, as is
            # the volume inside a uniform point of a ball.
            squares = np.einsum("ij,ij->i", steps, steps)[:, None]
            steps *= chdtr(data.shape[1], squares) ** (1 / data.shape[1]) / np.sqrt(squares)
        return centres + self.bandwidth_ * steps


def _checked_weights(sample_weight: ArrayLike, rows: int) -> Floats:
    weights = as_one_or_each(sample_weight, "sample_weight", rows, "rows")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise ValueError("sample_weight must be finite, never negative, and not all zero")
    return np.broadcast_to(weights, rows)
