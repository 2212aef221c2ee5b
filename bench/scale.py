"""CPU time and peak memory at ten times the benchmark's rows: `python -m bench.scale`.

Each case runs once, on one thread, in a process of its own.
"""

import multiprocessing
import resource
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import nearmost
from bench.interrupts import scattered, uniform

T = TypeVar("T")
COLUMNS = "Case", "Index", "Peak", "Build", "Search", "Save", "Load", "Map"
# The rows, the number of queries, the options of the index, and a radius unless k is 10.
CASES: dict[str, tuple[Callable[[], Any], int, dict[str, Any], float | None]] = {
    "10M x 3, 5M queries": (partial(uniform, 10_000_000, 3), 5_000_000, {}, None),
    "5M x 3, 1M queries, radius 0.0116": (partial(uniform, 5_000_000, 3), 1_000_000, {}, 0.0116),
    "2M x 8, 200k queries": (partial(uniform, 2_000_000, 8), 200_000, {}, None),
    "1M x 128, 4k queries": (partial(uniform, 1_000_000, 128), 4000, {}, None),
    "500k x 384, 2k queries, cosine": (
        partial(uniform, 500_000, 384),
        2000,
        {"metric": "cosine"},
        None,
    ),
    "1.5M sparse rows of 20 values, 5k queries, cosine": (
        partial(scattered, 1_500_000, 30_000, 20),
        5000,
        {"metric": "cosine"},
        None,
    ),
}


def peak_bytes() -> int:
    return 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def measure(case: str) -> list[str]:
    make, count, options, radius = CASES[case]
    times = []

    def timed(work: Callable[..., T], *arguments: Any, **keywords: Any) -> T:
        start = time.process_time()
        outcome = work(*arguments, **keywords)
        times.append(f"{1000 * (time.process_time() - start):,.1f} ms")
        return outcome

    data = make()
    index = timed(nearmost.Index, data, threads=1, **options)
    if radius is None:
        timed(index.query, data[:count], 10, threads=1)
    else:
        timed(index.query_radius, data[:count], radius=radius, threads=1)
    sizes = [f"{size / 2**20:,.0f} MiB" for size in (index.nbytes, peak_bytes())]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "index")
        timed(index.save, path)
        timed(nearmost.load, path)
        timed(nearmost.load, path, mmap=True)
    return [case, *sizes, *times]


def main() -> None:
    print("|", " | ".join(COLUMNS), "|\n" + "|---" * len(COLUMNS) + "|")
    with multiprocessing.Pool(1, maxtasksperchild=1) as pool:
        for cells in pool.imap(measure, CASES):
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
