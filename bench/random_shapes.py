"""Seeded random workloads, to find the inputs that nobody tuned for."""

import math
from collections.abc import Callable
from random import Random

from bench.workload import Data, QuerySource, Workload

GOAL = 2
TREE_SOURCES = ("uniform", "normal", "clustered", "gridded", "sorted", "duplicates", "surface")
SCAN_SOURCES = ("normal", "uniform", "clustered", "manifold", "skewed", "bytes")
QUERY_SOURCES: tuple[QuerySource, ...] = ("same", "same", "ordered", "elsewhere")
SELF_SEARCH_SHARE = 0.2

# Caps that hold a good peer to about half a second, or to a few seconds for the largest builds.
MOST_VALUES = 30_000_000
MOST_NEIGHBOURS = 4_000_000
MOST_TREE_STEPS = 200_000_000
MOST_SCAN_PRODUCTS = 20_000_000_000


def _log_uniform(random: Random, low: float, high: float) -> int:
    return round(math.exp(random.uniform(math.log(low), math.log(max(low, high)))))


def _shape(
    random: Random, source: str, rows: int, columns: int, k: int, queries: int, most_rows: int
) -> Workload:
    """Draw what trees and scans have in common. A self-search has at most `most_rows` rows."""
    if random.random() < SELF_SEARCH_SHARE:
        rows, queries = min(rows, most_rows, MOST_NEIGHBOURS // k), 0
    dtype = "uint8" if source == "bytes" else random.choice(("float32", "float64"))
    query_source = random.choice(QUERY_SOURCES) if queries else "same"
    seed = random.getrandbits(32)
    data = Data(source, rows, columns, queries, dtype, query_source, seed)
    threads = random.choice((None, None, 1))
    return Workload("", data, goal=GOAL, k=min(k, rows - 1), threads=threads)


def tree_shape(random: Random) -> Workload:
    columns, k = _log_uniform(random, 1, 16), _log_uniform(random, 1, 1_000)
    rows = _log_uniform(random, 300, min(20_000_000, MOST_VALUES / columns))
    # A query visits more rows with k, and exponentially more with the columns.
    steps = columns * min(rows, (k + 30) * 1.6**columns)
    most_queries = int(min(1_000_000, MOST_TREE_STEPS / steps, MOST_NEIGHBOURS / k))
    queries = _log_uniform(random, min(100, most_queries), most_queries)
    source = random.choice(TREE_SOURCES)
    return _shape(random, source, rows, columns, k, queries, max(most_queries, 2_000))


def scan_shape(random: Random) -> Workload:
    columns, k = _log_uniform(random, 16, 3_072), _log_uniform(random, 1, 1_000)
    rows = _log_uniform(random, 2_000, min(1_000_000, MOST_VALUES / columns))
    most_pairs = MOST_SCAN_PRODUCTS // (columns + 32)  # Selection costs about as much as 32.
    most_queries = min(100_000, most_pairs / rows, MOST_NEIGHBOURS / k, MOST_VALUES / columns)
    queries = _log_uniform(random, 1, most_queries)
    source = random.choice(SCAN_SOURCES)
    return _shape(random, source, rows, columns, k, queries, math.isqrt(most_pairs))


RANDOM_SUITES: dict[str, Callable[[Random], Workload]] = {
    "random-trees": tree_shape,
    "random-scans": scan_shape,
}
