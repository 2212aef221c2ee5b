"""Translates scikit-learn's metric names and objects into the options of an `Index`."""

from __future__ import annotations

from functools import partial
from typing import Any

_KD_TREE_METRICS = "euclidean l2 minkowski p manhattan cityblock l1 chebyshev infinity"
_BALL_TREE_METRICS = (
    "seuclidean mahalanobis hamming canberra braycurtis jaccard dice rogerstanimoto russellrao "
    "sokalmichener sokalsneath haversine pyfunc"
)
_BRUTE_FORCE_METRICS = "correlation cosine nan_euclidean precomputed sqeuclidean yule"
_TREES_ONLY = {"p", "infinity", "sokalmichener", "pyfunc"}

VALID_METRICS = {
    "ball_tree": f"{_KD_TREE_METRICS} {_BALL_TREE_METRICS}".split(),
    "kd_tree": _KD_TREE_METRICS.split(),
    "brute": sorted(
        set(f"{_KD_TREE_METRICS} {_BALL_TREE_METRICS} {_BRUTE_FORCE_METRICS}".split()) - _TREES_ONLY
    ),
}
VALID_METRICS_SPARSE = {
    "ball_tree": [],
    "kd_tree": [],
    "brute": {"cityblock", "cosine", "euclidean", "l1", "l2", "manhattan", "precomputed"},
}


def is_metric_object(metric: object) -> bool:
    """Whether it is a `sklearn.metrics.DistanceMetric`."""
    return hasattr(metric, "rdist_to_dist")


def resolve(metric: Any, params: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The name or callable that an `Index` takes, and its parameters."""
    if isinstance(metric, str) and metric == "pyfunc":
        if "func" not in params:
            raise TypeError("the pyfunc metric needs its function as the parameter func")
        params = dict(params)
        return params.pop("func"), params
    if not is_metric_object(metric):
        return metric, params
    # A DistanceMetric exposes its parameters only through its pickled state.
    p, vector, matrix, *function = metric.__getstate__()
    if function:
        return function[0], function[1]
    name = type(metric).__name__.partition("Distance")[0].lower()
    if name not in VALID_METRICS["ball_tree"]:
        return partial(_through_pairwise, metric), {}
    return name, {
        "minkowski": {"p": p, "w": vector if len(vector) else None},
        "seuclidean": {"V": vector},
        "mahalanobis": {"VI": matrix},
    }.get(name, {})


def sklearn_metric_error(metric: Any, params: dict[str, Any], columns: int) -> Exception | None:
    """The error that scikit-learn raises when it first computes this metric, if any."""
    if metric == "haversine" and columns != 2:
        return ValueError(f"Haversine distance only valid in 2 dimensions, but X has {columns}")
    if metric == "seuclidean" and params.get("V") is None:
        return TypeError("the seuclidean metric needs the variances V")
    if metric == "mahalanobis" and params.get("V") is None and params.get("VI") is None:
        return ValueError("Must provide either V or VI for the mahalanobis metric")
    return None


def for_index(metric: Any, prunes: bool, sparse_type: type | None = None) -> Any:
    """Wraps a callable metric for an `Index`, and returns a name as it is.

    `prunes` lets a ball tree rely on the triangle inequality. With `sparse_type`, the callable
    receives its two rows as sparse matrices of that type.
    """
    if not callable(metric):
        return metric
    bound = partial(_with_sparse_rows, metric, sparse_type) if sparse_type else partial(metric)
    vars(bound)["triangle_inequality"] = prunes or getattr(metric, "triangle_inequality", False)
    return bound


# Pickled estimators refer to the next two functions by their module and name.
def _with_sparse_rows(metric: Any, sparse_type: type, a: Any, b: Any, /, **params: Any) -> Any:
    return metric(sparse_type(a[None]), sparse_type(b[None]), **params)


def _through_pairwise(metric: Any, a: Any, b: Any) -> Any:
    return metric.pairwise([a], [b])[0, 0]
