"""`python -m bench.impute` times `KNNImputer.fit_transform` beside scikit-learn's.

It takes CPU time on one thread, or with `--all-threads` wall time on every CPU.
"""

import time
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from itertools import product
from statistics import median
from typing import Any

import numpy as np
import sklearn.impute
from threadpoolctl import threadpool_limits

import nearmost.impute
from bench import markdown

SHAPES = (500, 10), (10_000, 4), (5_000, 16), (4_000, 64), (2_000, 256)
SHARES_MISSING = 0.01, 0.1, 0.3
RUNS = 3


def tables(seed: int) -> Iterator[Any]:
    """Correlated columns, since only those are worth imputing, with values missing at random."""
    rng = np.random.default_rng(seed)
    for (rows, columns), share in product(SHAPES, SHARES_MISSING):
        table = rng.normal(size=(rows, 3)) @ rng.normal(size=(3, columns))
        table += rng.normal(scale=0.5, size=table.shape)
        table[rng.random(table.shape) < share] = np.nan
        yield table


def best_time(module: Any, table: Any, clock: Callable[[], float]) -> tuple[float, Any]:
    times = []
    for _ in range(RUNS):
        start = clock()
        filled = module.KNNImputer().fit_transform(table)
        times.append(clock() - start)
    return min(times), filled


def main() -> None:
    parser = ArgumentParser(prog="python -m bench.impute", description=__doc__)
    parser.add_argument("--all-threads", action="store_true", help="wall time on every CPU")
    parser.add_argument("--seed", type=int, default=0, help="of the tables (%(default)s)")
    options = parser.parse_args()
    clock = time.perf_counter if options.all_threads else time.process_time
    ratios, lines = [], []
    with threadpool_limits(None if options.all_threads else 1):
        for table in tables(options.seed):
            ours, filled = best_time(nearmost.impute, table, clock)
            theirs, expected = best_time(sklearn.impute, table, clock)
            # scikit-learn's rounding can swap two rows at nearly equal distances.
            if np.isclose(filled, expected)[np.isnan(table)].mean() < 0.99:
                raise SystemExit(f"the imputers disagree on a table of shape {table.shape}")
            ratios.append(theirs / ours)
            described = "{:,} x {}".format(*table.shape), f"{np.isnan(table).mean():.0%}"
            lines.append([*described, f"{ours:.4f} s", f"{theirs:.4f} s", f"{ratios[-1]:.1f}x"])
    print(markdown.table(["Rows x columns", "Missing", "nearmost", "scikit-learn", "Ratio"], lines))
    print(f"\nMedian {median(ratios):.1f}x, from {min(ratios):.1f}x to {max(ratios):.1f}x.")


if __name__ == "__main__":
    main()
