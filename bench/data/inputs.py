"""Turn a workload's recipe into the arrays that a contender gets."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from bench.data.datasets import DATASETS, dataset
from bench.data.distributions import DISTRIBUTIONS, Points, move_queries
from bench.workload import Data, Workload


class MissingDataError(Exception):
    """A data set is not installed here."""


@dataclass(frozen=True)
class Inputs:
    rows: Any  # An array, or a sparse matrix.
    queries: Any  # None for a self-search.
    allowed: Points | None
    metric_params: dict[str, Points] | None
    later_queries: tuple[Any, ...] = ()  # Further batches, which are timed but not checked.


def _pool(data: Data, rng: np.random.Generator) -> Any:
    """The rows come first and the queries last."""
    count = data.rows + data.queries * data.batches
    if data.source not in DATASETS:
        return DISTRIBUTIONS[data.source](rng, (count, data.columns))
    try:
        pool = dataset(data.source)
    except (ImportError, OSError) as error:
        raise MissingDataError(f"{data.source}: {error}") from error
    if pool.shape[0] < count:
        raise MissingDataError(f"{data.source} has {pool.shape[0]} rows, not {count}")
    return pool


@lru_cache(maxsize=2)
def _rows_and_batches(data: Data) -> tuple[Any, list[Any]]:
    if data.files:
        return np.load(data.files[0]), [np.load(data.files[1]) if data.queries else None]
    rng = np.random.default_rng(data.seed)
    pool = _pool(data, rng)
    rows = pool[: data.rows].astype(data.dtype)
    if data.source == "sorted":
        rows = rows[np.argsort(rows[:, 0], kind="stable")]
    if not data.queries:
        return rows, [None]
    queries = move_queries(rng, rows, pool[-data.queries * data.batches :], data.query_source)
    starts = range(0, queries.shape[0], data.queries)
    return rows, [queries[start : start + data.queries].astype(data.dtype) for start in starts]


def _metric_params(workload: Workload, rows: Points) -> dict[str, Points] | None:
    if workload.metric == "seuclidean":
        return {"V": rows.var(axis=0, ddof=1)}
    if workload.metric == "mahalanobis":
        return {"VI": np.linalg.inv(np.cov(rows.T))}
    return {"w": np.linspace(0.5, 2, rows.shape[1])} if workload.weighted else None


def make_inputs(workload: Workload) -> Inputs:
    rows, (queries, *later) = _rows_and_batches(workload.data)
    allowed = None
    if workload.allowed is not None:
        allowed = np.random.default_rng(1).random(rows.shape[0]) < workload.allowed
    return Inputs(rows, queries, allowed, _metric_params(workload, rows), tuple(later))
