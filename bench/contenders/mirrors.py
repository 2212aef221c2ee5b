"""One call, made the same way on our module and on the one that it mirrors."""

import inspect
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from bench.contenders.job import Job, given
from bench.data.inputs import Inputs
from bench.workload import Workload

CLASSES = 7


def _labels(count: int) -> Any:
    return np.random.default_rng(count).integers(CLASSES, size=count)


def _accepted(function: Callable[..., Any], options: dict[str, Any]) -> dict[str, Any]:
    parameters = inspect.signature(function).parameters
    return {name: value for name, value in options.items() if name in parameters}


def _sklearn_tree(tree_type: Any, method: str, workload: Workload) -> Job:
    k, radius = workload.k, workload.radius
    searches: dict[str, Callable[[Any, Any], Any]] = {
        "query": lambda tree, queries: tree.query(queries, k),
        "query_radius": lambda tree, queries: tree.query_radius(queries, radius),
        "kernel_density": lambda tree, queries: tree.kernel_density(queries, radius),
        "two_point_correlation": lambda tree, q: tree.two_point_correlation(q, [radius]),
    }
    return Job(tree_type, searches[method])


def neighbors(module: ModuleType, workload: Workload, inputs: Inputs, threads: int | None) -> Job:
    """`threads` is None for nearmost, which runs with its defaults."""
    name, _, method = workload.call.partition(".")
    target = getattr(module, name)
    if name.endswith("Tree"):
        return _sklearn_tree(target, method, workload)
    settings = given(
        n_neighbors=workload.k,
        radius=workload.radius,
        bandwidth=workload.radius,
        n_jobs=threads,
        outlier_label="most_frequent",
        novelty=method != "fit_predict",
    )
    options = _accepted(target, settings)
    if not method:
        return Job(lambda rows: rows, lambda rows, _: target(rows, **options))
    if method.startswith("fit_"):
        return Job(lambda rows: rows, lambda rows, _: getattr(target(**options), method)(rows))
    targets = _labels(len(inputs.rows)).astype(float if name.endswith("Regressor") else int)
    truth = [_labels(len(inputs.queries))] if method == "score" else []
    return Job(
        lambda rows: target(**options).fit(rows, targets),
        lambda estimator, queries: getattr(estimator, method)(queries, *truth),
    )


def spatial(module: ModuleType, workload: Workload, _: Inputs, threads: int) -> Job:
    """Both sides get the same `workers`. A method that takes two trees builds its second."""
    k, radius = workload.k, workload.radius
    options = {"balanced_tree": False} if module.__name__ == "scipy.spatial" else {}

    def build(points: Any) -> Any:
        return module.KDTree(points, leafsize=16, **options)

    searches: dict[str, Callable[[Any, Any], Any]] = {
        "query": lambda tree, queries: tree.query(queries, k, workers=threads),
        "query_ball_point": lambda tree, q: tree.query_ball_point(q, radius, workers=threads),
        "query_ball_tree": lambda tree, queries: build(queries).query_ball_tree(tree, radius),
        "query_pairs": lambda tree, _: tree.query_pairs(radius, output_type="ndarray"),
        "count_neighbors": lambda tree, queries: build(queries).count_neighbors(tree, radius),
        "sparse_distance_matrix": lambda tree, queries: build(queries).sparse_distance_matrix(
            tree, radius, output_type="coo_matrix"
        ),
    }
    return Job(build, searches[workload.call.partition(".")[2]])
