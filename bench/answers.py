"""Reduce our answer to a sample that is small enough to send to the checking process."""

from dataclasses import replace
from typing import Any

import numpy as np

from bench.contenders import Contender, make_job
from bench.data.distributions import Points
from bench.data.inputs import Inputs
from bench.workload import Workload

CHECKED_QUERIES = 16
CHECKED_MIRROR_QUERIES = 200


def checked_queries(workload: Workload) -> list[int]:
    """Positions spread over the batch, with the first and the last."""
    count = workload.data.queries or workload.data.rows
    return sorted(set(np.linspace(0, count - 1, CHECKED_QUERIES, dtype=int).tolist()))


def answer_to(query: int, workload: Workload, result: Any) -> Any:
    """One query's count, or its distances and indices as lists."""
    if isinstance(result, list):  # One result for each query.
        result, query = result[query], 0
    if workload.task == "count":
        return int(result[query])
    if workload.task == "pairs":
        pair, side = np.nonzero(result.indices == query)
        distances, indices = result.distances[pair], result.indices[pair, 1 - side]
        order = np.lexsort((indices, distances))
        return distances[order].tolist(), indices[order].tolist()
    part = slice(*result.offsets[query : query + 2]) if workload.task == "radius" else query
    return result.distances[part].tolist(), result.indices[part].tolist()


def _flatten(result: Any) -> Points:
    """Every number in a result. Where the interface leaves the order open, it is sorted."""
    if hasattr(result, "tocsr"):
        matrix = result.tocsr().sorted_indices()
        result = (matrix.indptr, matrix.indices, matrix.data)
    if isinstance(result, tuple):
        return np.concatenate([_flatten(part) for part in result])
    if isinstance(result, list) or np.asarray(result).dtype == object:
        return np.concatenate([np.r_[len(row), np.sort(row)] for row in result])
    return np.ravel(result).astype(np.float64)


def mirror_answer(contender: Contender, workload: Workload, inputs: Inputs, threads: int) -> bytes:
    """The call's answer to the first queries, as float64 values."""
    if inputs.queries is not None:
        inputs = replace(inputs, queries=inputs.queries[:CHECKED_MIRROR_QUERIES])
    job = make_job(contender, workload, inputs, threads)
    result = job.search(job.build(inputs.rows), inputs.queries)
    if workload.call.endswith("query_pairs"):
        result = result[np.lexsort(result.T)]
    return _flatten(result).astype(np.float64).tobytes()
