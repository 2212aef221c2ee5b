"""The default thread count beside `threads=1`, while other processes take the cores."""

import math
import multiprocessing
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from importlib import import_module
from multiprocessing.sharedctypes import Synchronized
from multiprocessing.synchronize import Barrier

from bench import markdown
from bench.contenders import US, cpp, ours
from bench.data.inputs import make_inputs
from bench.machine import available_threads
from bench.report import format_seconds
from bench.workload import Data, Workload

GOAL = 1.5  # The most that the default may take, over the time of one thread.
ROUNDS = 4
PATIENCE = 60.0  # Seconds that any one timing may overrun.

SEARCHES = [
    Workload("small-knn", Data("uniform", 20_000, 3, 2_000)),
    Workload("small-batch", Data("uniform", 300_000, 3, 300), "query"),
    Workload("one-query", Data("normal", 50_000, 64, 1), "query"),
    Workload("large-scan", Data("normal", 50_000, 64, 300)),
    Workload("large-knn", Data("uniform", 300_000, 3, 100_000)),
]
WORKLOADS = [
    replace(search, suite=language, cpp=language == "cpp")
    for language in ("python", "cpp")
    for search in SEARCHES
]

# A pool's workers inherit these when it forks.
_start: Barrier
_unfinished: "Synchronized[int]"  # The callers that are still being timed.


@cache
def _call(workload: Workload, threads: int | None) -> Callable[[], object]:
    inputs = make_inputs(workload)
    if workload.cpp:
        job = cpp.job(US, workload)
    else:
        job = ours.job(import_module(US), workload, inputs, threads=threads)
    if workload.phase == "query":
        return partial(job.search, job.build(inputs.rows), inputs.queries)
    if job.one_shot is not None:
        return partial(job.one_shot, inputs.rows, inputs.queries)
    return lambda: job.search(job.build(inputs.rows), inputs.queries)


def _take_part(workload: Workload, threads: int | None, seconds: float, searches: bool) -> float:
    """The mean seconds of a call. Every process stays busy until the last has been timed."""
    if workload.cpp:
        cpp.library(US).set_threads(threads or 0)
    call = _call(workload, threads) if searches else partial(sum, range(10_000))
    _start.wait(PATIENCE)
    start, calls, elapsed = time.perf_counter(), 0, 0.0
    if searches:
        while elapsed < seconds:
            call()
            calls, elapsed = calls + 1, time.perf_counter() - start
        with _unfinished.get_lock():
            _unfinished.value -= 1
    while _unfinished.value > 0 and time.perf_counter() < start + seconds + PATIENCE:
        call()
    return elapsed / calls if searches else math.nan


def _cells(workloads: Sequence[Workload], callers: int, others: int, seconds: float) -> list[str]:
    """Time each workload in a pool where `callers` workers search and `others` only spin."""
    global _start, _unfinished
    context = multiprocessing.get_context("fork")
    roles = [True] * callers + [False] * others
    _start, _unfinished = context.Barrier(len(roles)), context.Value("i")
    cells = []
    with context.Pool(len(roles)) as pool:  # Leaving the block ends the workers.
        for workload in workloads:
            times: dict[int | None, list[float]] = {1: [], None: []}
            for threads in (1, None, None, 1) * (ROUNDS // 2):
                _unfinished.value = callers
                timing = pool.map_async(partial(_take_part, workload, threads, seconds), roles, 1)
                timing.wait(seconds + PATIENCE)
                if not timing.ready():
                    raise TimeoutError(f"{workload.title} overran by {PATIENCE:g} seconds")
                times[threads] += timing.get()[:callers]
            serial, default = map(statistics.mean, times.values())
            missed = ", missed" if default > GOAL * serial else ""
            cells.append(f"{default / serial:.2f}x of {format_seconds(serial)}{missed}")
    return cells


def table(workloads: Sequence[Workload], seconds: float) -> str:
    """Each cell is the default's time over that of one thread, and then the latter."""
    if any(workload.cpp for workload in workloads):
        cpp.library(US)  # Compiled once, before the workers need it.
    cores = available_threads()
    loads = {
        "Idle": (1, 0),
        f"Pool of {2 * cores}": (2 * cores, 0),
        f"Beside {cores} busy processes": (1, cores),
    }
    columns = [_cells(workloads, *load, seconds) for load in loads.values()]
    rows = zip(workloads, *columns, strict=True)
    body = [[workload.title, workload.describe(), *cells] for workload, *cells in rows]
    return markdown.table(("Workload", "Input", *loads), body)
