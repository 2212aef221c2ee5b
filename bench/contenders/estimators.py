"""scikit-learn and its accelerated twin as peers of `nearmost.Index`."""

from types import ModuleType
from typing import Any

import numpy as np

from bench.contenders.job import Job, given, metric_argument
from bench.data.inputs import Inputs
from bench.workload import Workload


def nearest_neighbors(module: ModuleType, workload: Workload, inputs: Inputs, threads: int) -> Job:
    in_degrees = workload.metric == "great_circle"
    convert: Any = np.radians if in_degrees else lambda points: points
    options = given(
        n_neighbors=workload.k,
        radius=workload.radius,
        algorithm=workload.algorithm,
        metric="haversine" if in_degrees else metric_argument(workload),
        p=workload.p,
        metric_params=inputs.metric_params,
        n_jobs=threads,
    )
    method = "kneighbors" if workload.task == "knn" else "radius_neighbors"
    return Job(
        lambda rows: module.NearestNeighbors(**options).fit(convert(rows)),
        lambda estimator, queries: getattr(estimator, method)(convert(queries)),
    )
