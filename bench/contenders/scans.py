"""Peers that measure every pair."""

from types import ModuleType
from typing import Any

import numpy as np

from bench.contenders.job import Job
from bench.data.inputs import Inputs
from bench.workload import Workload

# Its Jaccard works on floats, and takes several times as long as scikit-learn's.
FAISS_METRICS = {
    "euclidean": "METRIC_L2",
    "sqeuclidean": "METRIC_L2",
    "manhattan": "METRIC_L1",
    "chebyshev": "METRIC_Linf",
    "minkowski": "METRIC_Lp",
    "cosine": "METRIC_INNER_PRODUCT",
    "correlation": "METRIC_INNER_PRODUCT",
    "inner_product": "METRIC_INNER_PRODUCT",
    "canberra": "METRIC_Canberra",
    "braycurtis": "METRIC_BrayCurtis",
    "nan_euclidean": "METRIC_NaNEuclidean",
}


def faiss(module: ModuleType, workload: Workload, _: Inputs, __: int) -> Job:
    k = workload.k
    if workload.metric == "hamming":
        return Job(
            lambda rows: np.packbits(rows, axis=1),
            lambda bits, queries: module.knn_hamming(np.packbits(queries, axis=1), bits, k),
        )

    def convert(points: Any) -> Any:
        if workload.metric == "correlation":
            points = points - points.mean(axis=1, keepdims=True)
        if workload.metric not in ("cosine", "correlation"):
            return np.ascontiguousarray(points, np.float32)
        unit = np.array(points, np.float32)
        module.normalize_L2(unit)
        return unit

    def build_flat(rows: Any) -> Any:
        index = module.IndexFlatL2(rows.shape[1])
        index.add(convert(rows))
        return index

    if workload.radius is not None:
        squared = workload.radius**2
        return Job(build_flat, lambda index, q: index.range_search(convert(q), squared))
    metric, p = getattr(module, FAISS_METRICS[workload.metric]), workload.p or 0.0
    # faiss.knn searches the caller's array in place, which saves the copy into an index.
    return Job(convert, lambda rows, queries: module.knn(convert(queries), rows, k, metric, p))


def usearch(module: ModuleType, workload: Workload, _: Inputs, threads: int) -> Job:
    """Its exact search of packed bits. Tanimoto is its name for their Jaccard distance."""

    def search(bits: Any, queries: Any) -> Any:
        packed, kind = np.packbits(queries, axis=1), module.MetricKind.Tanimoto
        return module.search(bits, packed, workload.k, kind, exact=True, threads=threads)

    return Job(lambda rows: np.packbits(rows, axis=1), search)


def sparse_dot_topn(module: ModuleType, workload: Workload, _: Inputs, threads: int) -> Job:
    """It ranks dot products, and is spared the scaling that cosine needs: TF-IDF rows are unit."""
    return Job(
        lambda rows: rows.T.tocsr(),
        lambda columns, queries: module.sp_matmul_topn(
            queries, columns, workload.k, sort=True, n_threads=threads
        ),
    )
