"""nearmost, with default options. It takes its thread count from OMP_NUM_THREADS."""

from types import ModuleType
from typing import Any

from bench.contenders.job import Job, given, metric_argument
from bench.data.inputs import Inputs
from bench.workload import Workload


def job(
    nearmost: ModuleType,
    workload: Workload,
    inputs: Inputs,
    stats: Any = None,
    threads: int | None = None,
) -> Job:
    k, radius, box_size = workload.k, workload.radius, workload.box_size
    index_options = given(
        metric=metric_argument(workload),
        algorithm=workload.algorithm,
        p=workload.p,
        metric_params=inputs.metric_params,
        box_size=None if box_size is None else [box_size] * workload.data.columns,
        threads=threads,
    )
    options = given(
        allowed=inputs.allowed, traversal=workload.traversal, stats=stats, threads=threads
    )

    def build(rows: Any) -> Any:
        return nearmost.Index(rows, **index_options)

    if workload.task == "radius":
        return Job(build, lambda index, q: index.query_radius(q, radius=radius, **options))
    if workload.task == "count":
        return Job(build, lambda index, q: index.count_radius(q, radius=radius, **options))
    if workload.task == "pairs":
        return Job(build, lambda index, _: index.query_pairs(radius=radius, **options))
    options |= given(max_distance=radius)
    all_options = index_options | options
    return Job(
        build,
        lambda index, queries: index.query(queries, k, **options),
        lambda rows, queries: nearmost.knn(rows, queries, k, **all_options),
    )
