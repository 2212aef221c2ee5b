"""The longest that Ctrl-C can go unheard in each kind of long work: `python -m bench.interrupts`.

A timer sends a signal every millisecond, and its handler runs whenever a Ctrl-C would be heard.
The figure is the longest gap between two of those, or from the raise to the call's end, in the
calling thread's CPU time, so that a busy machine does not count. Arguments select cases by name.
"""

import pickle
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

import nearmost
from nearmost import Index

Work = Callable[[], object]
BATCHES = "self-search", "dual tree", "filtered", "count", "pairs"  # these would take hours


def longest_silence(work: Work, patience: float) -> float:
    """Cancels the work once it has run for `patience` seconds."""
    heard = [time.thread_time()]

    def hear(*_: object) -> None:
        heard.append(time.thread_time())
        if heard[-1] - heard[0] > patience:
            signal.signal(signal.SIGALRM, signal.SIG_IGN)
            raise KeyboardInterrupt

    signal.signal(signal.SIGALRM, hear)
    with suppress(KeyboardInterrupt):
        signal.setitimer(signal.ITIMER_REAL, 1e-3, 1e-3)
        work()
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
    signal.setitimer(signal.ITIMER_REAL, 0)
    return max(later - earlier for earlier, later in pairwise([*heard, time.thread_time()]))


def uniform(rows: int, columns: int) -> Any:
    return np.random.default_rng(0).random((rows, columns), np.float32)


def scattered(rows: int, columns: int, each: int) -> Any:
    steps = np.random.default_rng(0).integers(1, columns // each, (rows, each))
    parts = uniform(rows, each).ravel(), steps.cumsum(axis=1).ravel(), each * np.arange(rows + 1)
    return sparse.csr_array(parts, shape=(rows, columns))


def low_rank(rows: int, columns: int) -> Any:
    return uniform(rows, 20) @ uniform(20, columns)


KD, BALL, SCAN = ({"algorithm": name} for name in ("kd_tree", "ball_tree", "brute"))
CASES: dict[str, tuple[Callable[[], Any], dict[str, Any]]] = {
    "kd tree": (partial(uniform, 10_000_000, 3), KD),
    "kd tree, equal rows": (partial(np.ones, (10_000_000, 3)), {**KD, "metric": "cosine"}),
    "kd tree, wide": (partial(uniform, 500_000, 128), {**KD, "metric": "minkowski", "p": 1.5}),
    "ball tree": (partial(uniform, 5_000_000, 3), BALL),
    "ball tree, canberra": (partial(uniform, 500_000, 64), {**BALL, "metric": "canberra"}),
    "auto": (partial(uniform, 1_000_000, 14), {}),
    "scan": (partial(uniform, 1_000_000, 128), SCAN),
    "scan, projected": (partial(low_rank, 50_000, 4096), SCAN),
    "scan, cells": (partial(low_rank, 1_000_000, 50), SCAN),
    "scan, minkowski": (partial(uniform, 200_000, 128), {"metric": "minkowski", "p": 0.5}),
    "scan, mahalanobis": (partial(uniform, 3000, 1000), {"metric": "mahalanobis"}),
    "scan, jaccard": (lambda: uniform(200_000, 1024) > 0.5, {"metric": "jaccard"}),
    "long rows": (partial(uniform, 200, 1_000_000), {}),
    "long rows, cosine": (partial(uniform, 200, 1_000_000), {**SCAN, "metric": "cosine"}),
    "long rows, manhattan": (partial(uniform, 200, 1_000_000), {**SCAN, "metric": "manhattan"}),
    "long rows, canberra": (partial(uniform, 200, 1_000_000), {**SCAN, "metric": "canberra"}),
    "long rows, jaccard": (lambda: uniform(200, 1_000_000) > 0.5, {"metric": "jaccard"}),
    "long rows, kd tree": (partial(uniform, 200, 1_000_000), KD),
    "long rows, ball tree": (partial(uniform, 200, 1_000_000), BALL),
    "long rows, ball tree, canberra": (
        partial(uniform, 200, 1_000_000),
        {**BALL, "metric": "canberra"},
    ),
    "sparse": (partial(scattered, 1_500_000, 30_000, 20), {"metric": "cosine"}),
    "sparse, chebyshev": (partial(scattered, 2000, 200_000, 20), {"metric": "chebyshev"}),
    "precomputed": (partial(uniform, 10_000, 10_000), {"metric": "precomputed"}),
    "callable": (partial(uniform, 5000, 3), {"metric": lambda a, b: abs(a - b).sum()}),
}


def works(data: Any, options: dict[str, Any], path: Path) -> Iterator[tuple[str, Work]]:
    built = []
    yield "build", lambda: built.append(Index(data, **options))
    index, rows = built[0], data.shape[0]
    yield "self-search", partial(index.query, k=3)
    yield "dual tree", partial(index.query, data, 3, traversal="dual_tree")
    yield "filtered", partial(index.query, data, 3, allowed=np.arange(rows) % 50 == 0)
    yield "one query", partial(index.query, data[:1], 3)
    yield "k = rows", partial(index.query, data[:1], rows)
    yield "radius = inf", partial(index.query_radius, data[:1], radius=np.inf)
    yield "count", partial(index.count_radius, radius=0.01)
    yield "pairs", partial(index.query_pairs, radius=0.001)
    if not callable(index.metric):
        yield "pickle", partial(pickle.dumps, index, 5, buffer_callback=lambda _: None)
        yield "save", partial(index.save, path)
        yield "load", partial(nearmost.load, path)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for case in sys.argv[1:] or CASES:
            make, options = CASES[case]
            print(f"{case}:", end="")
            for name, work in works(make(), options, Path(folder, "index")):
                silence = longest_silence(work, 0.4 if name in BATCHES else np.inf)
                print(f" {name} {1000 * silence:.0f} ms;", end="", flush=True)
            print()


if __name__ == "__main__":
    main()
