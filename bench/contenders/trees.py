"""Peers that search a KD-tree."""

import math
from dataclasses import replace
from types import ModuleType
from typing import Any

import numpy as np

from bench.contenders.job import Adapter, Job, given
from bench.data.inputs import Inputs
from bench.workload import Workload

MINKOWSKI_POWERS = {"euclidean": 2.0, "sqeuclidean": 2.0, "manhattan": 1.0, "chebyshev": math.inf}


def leaf_size(workload: Workload) -> int:
    """Up to 8 columns, 16 searches soonest. Larger leaves build sooner, and suit weak pruning."""
    return 16 if workload.data.columns <= 8 and workload.phase != "build" else 32


def reduced_radius(workload: Workload) -> float | None:
    """The nanoflann family compares squared Euclidean distances."""
    if workload.radius is None or workload.metric != "euclidean":
        return workload.radius
    return workload.radius**2


def on_unit_vectors(adapter: Adapter) -> Adapter:
    """Lets a Euclidean tree serve haversine. It is spared turning its chords into angles."""

    def unit(places: Any) -> Any:
        latitude, longitude = places.T
        across = np.cos(latitude)
        sides = across * np.cos(longitude), across * np.sin(longitude), np.sin(latitude)
        return np.column_stack(sides)

    def adapted(module: ModuleType, workload: Workload, inputs: Inputs, threads: int) -> Job:
        if workload.metric != "haversine":
            return adapter(module, workload, inputs, threads)
        job = adapter(module, replace(workload, metric="euclidean"), inputs, threads)
        return Job(lambda rows: job.build(unit(rows)), lambda tree, q: job.search(tree, unit(q)))

    return adapted


def scipy(spatial: ModuleType, workload: Workload, _: Inputs, threads: int) -> Job:
    k, radius = workload.k, workload.radius
    p = workload.p or MINKOWSKI_POWERS[workload.metric]
    bound = radius or math.inf
    counting = workload.task == "count"

    def build(rows: Any) -> Any:
        size = leaf_size(workload)
        return spatial.cKDTree(rows, size, balanced_tree=False, boxsize=workload.box_size)

    if workload.task == "knn":
        return Job(build, lambda tree, queries: tree.query(queries, k, 0, p, bound, threads))
    if workload.task == "pairs":
        return Job(build, lambda tree, _: tree.query_pairs(radius, p, output_type="ndarray"))
    options = {"workers": threads, "return_sorted": False, "return_length": counting}
    return Job(build, lambda tree, queries: tree.query_ball_point(queries, radius, p, **options))


@on_unit_vectors
def pykdtree(kdtree: ModuleType, workload: Workload, inputs: Inputs, _: int) -> Job:
    k = workload.k
    mask = None if inputs.allowed is None else ~inputs.allowed
    options = given(distance_upper_bound=workload.radius, mask=mask)
    return Job(
        lambda rows: kdtree.KDTree(rows, leaf_size(workload)),
        lambda tree, queries: tree.query(queries, k, **options),
    )


@on_unit_vectors
def flannrust(module: ModuleType, workload: Workload, _: Inputs, threads: int) -> Job:
    k, radius = workload.k, reduced_radius(workload)
    metric = "l2_simple" if workload.data.columns <= 3 else "l2"
    if workload.metric == "manhattan":
        metric = "l1"

    def build(rows: Any) -> Any:
        return module.KDTree(rows, leaf_size(workload), metric, threads)

    if workload.task == "knn":
        return Job(build, lambda tree, queries: tree.query(queries, k, radius, workers=threads))
    return Job(build, lambda tree, q: tree.query_radius(q, radius, sorted=False, workers=threads))


@on_unit_vectors
def napf(module: ModuleType, workload: Workload, _: Inputs, threads: int) -> Job:
    k, radius = workload.k, reduced_radius(workload)
    power = int(MINKOWSKI_POWERS[workload.metric])

    def build(rows: Any) -> Any:
        return module.KDT(rows, power, leaf_size(workload), threads)

    if workload.task == "knn":
        return Job(build, lambda tree, queries: tree.knn_search(queries, k, threads))
    return Job(build, lambda tree, queries: tree.radius_search(queries, radius, False, threads))
