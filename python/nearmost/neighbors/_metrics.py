"""scikit-learn's metric names and objects, as the options of an `Index`."""

from __future__ import annotations

from functools import partial
from typing import Any

_MINKOWSKI = "euclidean l2 minkowski p manhattan cityblock l1 chebyshev infinity"
_TRIANGLE = (
    "seuclidean mahalanobis hamming canberra braycurtis jaccard dice rogerstanimoto russellrao "
    "sokalmichener sokalsneath haversine pyfunc"
)
_SCANNED = "correlation cosine nan_euclidean precomputed sqeuclidean yule"
_TREES_ONLY = {"p", "infinity", "sokalmichener", "pyfunc"}

VALID_METRICS = {
    "ball_tree": f"{_MINKOWSKI} {_TRIANGLE}".split(),
    "kd_tree": _MINKOWSKI.split(),
    "brute": sorted(set(f"{_MINKOWSKI} {_TRIANGLE} {_SCANNED}".split()) - _TREES_ONLY),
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
    if metric == "pyfunc":
        if "func" not in params:
            raise TypeError("the pyfunc metric needs its function as the parameter func")
        params = dict(params)
        return params.pop("func"), params
    if not is_metric_object(metric):
        return metric, params
    # Such an object tells its parameters only to pickle.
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


def refusal(metric: Any, params: dict[str, Any], columns: int) -> Exception | None:
    """What scikit-learn raises once it first measures with a resolved metric, if anything."""
    if metric == "haversine" and columns != 2:
        return ValueError(f"Haversine distance only valid in 2 dimensions, but X has {columns}")
    if metric == "seuclidean" and params.get("V") is None:
        return TypeError("the seuclidean metric needs the variances V")
    if metric == "mahalanobis" and params.get("V") is None and params.get("VI") is None:
        return ValueError("Must provide either V or VI for the mahalanobis metric")
    return None


def for_index(metric: Any, prunes: bool, sparse_type: type | None = None) -> Any:
    """A callable that a ball tree may prune with, or that is given its rows as `sparse_type`."""
    if not callable(metric):
        return metric
    bound = partial(_with_sparse_rows, metric, sparse_type) if sparse_type else partial(metric)
    vars(bound)["triangle_inequality"] = prunes or getattr(metric, "triangle_inequality", False)
    return bound


def _with_sparse_rows(metric: Any, sparse_type: type, a: Any, b: Any, /, **params: Any) -> Any:
    return metric(sparse_type(a[None]), sparse_type(b[None]), **params)


def _through_pairwise(metric: Any, a: Any, b: Any) -> Any:
    return metric.pairwise([a], [b])[0, 0]
