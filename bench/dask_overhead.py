"""What sharding costs: `python -m bench.dask_overhead` prints the table in docs/dask.md."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.base import compute
from distributed import Client, LocalCluster, wait

import nearmost
import nearmost.dask

K = 10
QUERY_CHUNKS = 4
SHARDS = (1, 4, 16)
# (rows, columns, queries)
SHAPES = {"tree": (4_000_000, 3, 1_000_000), "scan": (400_000, 128, 8_000)}


def cpu_seconds(client: Any, work: Callable[[], Any]) -> tuple[float, Any]:
    """The least of three runs, summed over this process, its scheduler and the workers."""

    def clock() -> float:
        return time.process_time() + float(sum(client.run(time.process_time).values()))

    times = []
    for _ in range(3):
        start = clock()
        result = work()
        times.append(clock() - start)
    return min(times), result


def spread(client: Any, array: Any, chunks: int) -> Any:
    """The array in equal chunks of rows, which the workers hold."""
    parts = np.array_split(array, chunks)
    futures = client.scatter(parts, hash=False)
    wait(futures)
    return da.concatenate(
        [da.from_delayed(f, p.shape, p.dtype) for f, p in zip(futures, parts, strict=True)]
    )


def measure(client: Any, rows: int, columns: int, count: int) -> Iterator[str]:
    rng = np.random.default_rng(0)
    data, queries = (rng.random((size, columns), np.float32) for size in (rows, count))
    alone, expected = cpu_seconds(client, partial(nearmost.knn, data, queries, K, threads=1))
    yield f"{alone:.2f} s"
    asked = spread(client, queries, QUERY_CHUNKS)
    for shards in SHARDS:
        lazy = nearmost.dask.knn(spread(client, data, shards), asked, K)
        seconds, found = cpu_seconds(client, partial(compute, *lazy))
        np.testing.assert_array_equal(found, expected)
        yield f"{seconds:.2f} s ({seconds / alone:.1f}x)"


def main() -> None:
    print("| Search | Rows x columns, queries | One process |", *(f"S = {s} |" for s in SHARDS))
    print("|---" * (3 + len(SHARDS)) + "|")
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster) as client,
    ):
        for name, shape in SHAPES.items():
            cells = name, "{:,} x {}, {:,}".format(*shape), *measure(client, *shape)
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
