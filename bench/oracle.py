"""Check sampled answers against a direct loop, or against the library that we mirror."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from bench.answers import checked_queries, mirror_answer
from bench.contenders import CONTENDERS
from bench.contenders.job import given
from bench.data.distributions import Points
from bench.data.inputs import Inputs
from bench.machine import available_threads
from bench.workload import Workload

EARTH_RADIUS_METRES = 6_371_008.8
SCIPY_NAMES = {"manhattan": "cityblock", "callable": "cityblock"}
RELATIVE_TOLERANCE = 1e-9
# These formulas cancel, so their error is relative to 1 and not to the result.
ABSOLUTE_TOLERANCES = {"cosine": 1e-12, "correlation": 1e-12, "inner_product": 1e-12}


def _haversine(rows: Points, query: Points) -> Any:
    squared_sines = np.sin((rows - query) / 2) ** 2
    shrink = np.cos(rows[:, 0]) * np.cos(query[0])
    return 2 * np.arcsin(np.sqrt(np.minimum(1, squared_sines[:, 0] + shrink * squared_sines[:, 1])))


def _sparse_distances(metric: str, rows: Any, query: Any) -> Any:
    if metric == "precomputed":
        stored = np.full(rows.shape[0], np.inf)
        stored[query.indices] = query.data
        return stored
    if metric in ("euclidean", "manhattan"):
        power = 2 if metric == "euclidean" else 1
        gaps = abs(rows - query[np.zeros(rows.shape[0], dtype=int)])
        return np.ravel(gaps.power(power).sum(axis=1)) ** (1 / power)
    products = np.ravel((rows @ query.T).toarray())
    if metric == "inner_product":
        return -products
    norms = np.sqrt(np.ravel(rows.power(2).sum(axis=1)) * query.power(2).sum())
    return 1 - products / np.where(norms > 0, norms, 1)


def _distances(workload: Workload, inputs: Inputs, query: Any) -> Any:
    rows, metric = inputs.rows, workload.metric
    if workload.is_sparse:
        return _sparse_distances(metric, rows, query)
    if workload.box_size is not None:
        gaps = np.abs(rows - query) % workload.box_size
        return np.linalg.norm(np.minimum(gaps, workload.box_size - gaps), axis=1)
    match metric:
        case "precomputed":
            return query.copy()
        case "inner_product":
            return -(rows @ query)
        case "haversine":
            return _haversine(rows, query)
        case "great_circle":
            return EARTH_RADIUS_METRES * _haversine(np.radians(rows), np.radians(query))
        case "nan_euclidean":
            return np.sqrt(np.nanmean((rows - query) ** 2, axis=1) * len(query))
    name: Any = SCIPY_NAMES.get(metric, metric)
    return cdist(query[None], rows, name, **given(p=workload.p), **(inputs.metric_params or {}))[0]


def find_fault(workload: Workload, truth: Points, answer: Any) -> str | None:
    """What is wrong with one query's answer, given its distance to every row (inf if excluded)."""
    slack = ABSOLUTE_TOLERANCES.get(workload.metric, 0.0)
    # Libraries differ in the Earth's mean radius from its seventh digit on.
    tolerance = 1e-5 if workload.metric == "great_circle" else RELATIVE_TOLERANCE
    reach = np.finfo(np.float64).max / 2 if workload.radius is None else workload.radius
    margin = abs(reach) * tolerance + slack
    fewest, most = (int(np.sum(truth <= reach + side)) for side in (-margin, margin))
    if workload.task == "knn":
        fewest, most = min(fewest, workload.k), min(most, workload.k)
    if workload.task == "count":
        return None if fewest <= answer <= most else f"counted {answer}, not {fewest}"
    distances, indices = np.array(answer[0]), np.array(answer[1], dtype=np.int64)
    found = indices != len(truth)
    distances, indices, count = distances[found], indices[found], int(found.sum())
    if not fewest <= count <= most:
        return f"{count} neighbours, not {fewest}"
    if len(np.unique(indices)) < count or np.any((indices < 0) | (indices > len(truth))):
        return "repeated or invalid indices"
    if not np.allclose(distances, truth[indices], rtol=tolerance, atol=slack):
        return "the distances are not those of the rows"
    nearest = np.sort(np.partition(truth, count - 1)[:count])
    if not np.allclose(distances, nearest, rtol=tolerance, atol=slack):
        return "not the nearest rows"
    if np.any(np.lexsort((indices, distances)) != np.arange(count)):
        return "not in order of distance and row"
    return None


def _check_mirror(workload: Workload, inputs: Inputs, answer: bytes) -> str | None:
    original = CONTENDERS["sklearn" if workload.task == "neighbors" else "scipy"]
    expected = np.frombuffer(mirror_answer(original, workload, inputs, available_threads()))
    ours = np.frombuffer(answer)
    agrees = ours.shape == expected.shape and np.allclose(ours, expected, 1e-6, equal_nan=True)
    return None if agrees else f"differs from {original.module}"


def check(workload: Workload, inputs: Inputs, answers: Any) -> str | None:
    """The first fault in the sampled answers, or None when they are right."""
    if workload.is_mirror:
        return _check_mirror(workload, inputs, answers)
    dtype = bool if inputs.rows.dtype == bool else np.float64
    inputs = replace(inputs, rows=inputs.rows.astype(dtype, copy=False))
    queries = inputs.rows if inputs.queries is None else inputs.queries
    for position, answer in zip(checked_queries(workload), answers, strict=True):
        truth = _distances(workload, inputs, queries[position].astype(dtype))
        if inputs.queries is None:
            truth[position] = np.inf
        if inputs.allowed is not None:
            truth[~inputs.allowed] = np.inf
        if fault := find_fault(workload, truth, answer):
            return f"query {position}: {fault}"
    return None
