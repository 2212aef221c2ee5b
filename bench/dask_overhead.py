"""What sharding costs: `python -m bench.dask_overhead` prints the table in docs/dask.md."""

import argparse
import time
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask.base import compute
from distributed import Client, LocalCluster, wait

import nearmost
import nearmost.dask

K = 10
QUERY_CHUNKS = 4
SHARDS = (1, 4, 16, 64)
RUNS = 3


class Case(NamedTuple):
    rows: int
    columns: int
    queries: int | None
    """None is a self-search."""
    is_tiled: bool = False
    is_persisted: bool = False
    """Whether the build is left out, on both sides."""


CASES = {
    "random": Case(4_000_000, 3, 1_000_000),
    "tiles": Case(4_000_000, 3, 1_000_000, is_tiled=True),
    "persisted": Case(4_000_000, 3, 1_000_000, is_persisted=True),
    "self": Case(2_000_000, 3, None),
    "scan": Case(400_000, 128, 8_000),
}


def cpu_seconds(client: Any, work: Callable[[], Any]) -> tuple[float, Any]:
    """The median of the runs, summed over this process, its scheduler and the workers."""

    def clock() -> float:
        return time.process_time() + float(sum(client.run(time.process_time).values()))

    times = []
    for _ in range(RUNS):
        start = clock()
        result = work()
        times.append(clock() - start)
    return median(times), result


def spread(client: Any, array: Any, chunks: int) -> Any:
    """The array in equal chunks of rows, which the workers hold."""
    parts = np.array_split(array, chunks)
    futures = client.scatter(parts, hash=False)
    wait(futures)
    return da.concatenate(
        [da.from_delayed(f, p.shape, p.dtype) for f, p in zip(futures, parts, strict=True)]
    )


def in_tiles(rows: Any) -> Any:
    """The rows ordered so that any power of two of equal chunks, up to the most, are tiles."""
    parts = [rows]
    for level in range(max(SHARDS).bit_length() - 1):
        ordered = (part[part[:, level % rows.shape[1]].argsort()] for part in parts)
        parts = [half for part in ordered for half in np.array_split(part, 2)]
    return np.concatenate([np.random.default_rng(0).permutation(part) for part in parts])


def run(search: Callable[..., Any], *arguments: Any) -> Any:
    """Builds the graph, and brings the answers to the client."""
    return compute(*search(*arguments))


def measure(client: Any, case: Case, shard_counts: list[int]) -> Iterator[str]:
    rng = np.random.default_rng(0)
    data = rng.random((case.rows, case.columns), np.float32)
    data = in_tiles(data) if case.is_tiled else data
    queries = None if case.queries is None else rng.random((case.queries, case.columns), np.float32)
    search: Callable[..., Any]
    search = nearmost.Index(data).query if case.is_persisted else partial(nearmost.knn, data)
    alone, expected = cpu_seconds(client, partial(search, queries, K, threads=1))
    yield f"{alone:.2f} s"
    asked = None if queries is None else spread(client, queries, QUERY_CHUNKS)
    for shards in shard_counts:
        held = spread(client, data, shards)
        search = partial(nearmost.dask.knn, held)
        if case.is_persisted:
            index = nearmost.dask.ShardedIndex(held).persist()
            wait(index.shards)
            search = index.query
        seconds, found = cpu_seconds(client, partial(run, search, asked, K))
        assert all(map(np.array_equal, found, expected))
        yield f"{seconds:.2f} s ({seconds / alone:.1f}x)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--shards", nargs="+", type=int, default=SHARDS)
    arguments = parser.parse_args()
    counts = arguments.shards
    print("| Case | Rows x columns, queries | One process |", *(f"S = {s} |" for s in counts))
    print("|---" * (3 + len(counts)) + "|")
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster) as client,
    ):
        for name in arguments.cases:
            case = CASES[name]
            asked = "every row" if case.queries is None else f"{case.queries:,}"
            cells = name, f"{case.rows:,} x {case.columns}, {asked}", *measure(client, case, counts)
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
