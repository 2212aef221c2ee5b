"""Data that changes: a motion planner, a moving LiDAR map and a live store of embeddings."""

import statistics
import subprocess
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from bench.contenders.cpp import compile_target
from bench.data.distributions import Points, lidar
from bench.report import format_seconds
from bench.scenarios.scenario import Scenario, Trial, timed

SWEEP, WINDOW, FRAMES = 32_000, 30, 60
STORE_ROWS, STORE_COLUMNS, ROUNDS, BATCH = 200_000, 384, 40, 100


def _updates(seconds: list[float]) -> str:
    median, worst = format_seconds(statistics.median(seconds)), format_seconds(max(seconds))
    return f"median update {median}, worst {worst}"


def _planner(library: str) -> Trial:
    points, module = np.random.default_rng(0).random((50_001, 6)), import_module(library)
    is_ours = library == "nearmost"
    index = module.DynamicIndex(columns=6) if is_ours else module.DynamicKDTree(6, "float64")
    add, query = index.add if is_ours else index.add_points, index.query
    add(points[0])
    seconds, found = timed(lambda: [(query(point)[0], add(point))[0] for point in points[1:]])
    return Trial(seconds, np.ravel(found) ** (2 if is_ours else 1))


def _cpp_planner(library: str) -> Trial:
    program = compile_target("planner") / "planner"
    output = subprocess.run([program, library], check=True, capture_output=True, text=True).stdout
    if not output:
        raise ImportError(f"CMake did not find {library}")
    seconds, total = map(float, output.split())
    return Trial(seconds, np.array([total]))


def _sweeps() -> Points:
    points = lidar(np.random.default_rng(0), ((WINDOW + FRAMES) * SWEEP, 3))
    return points.astype(np.float32).reshape(-1, SWEEP, 3)


def _run_frames(ask: Callable[[Points], Any], update: Callable[[int, Points], Any]) -> Trial:
    """`update` takes the number of the oldest sweep, which it drops, and the sweep to add."""
    seconds, updates = 0.0, []
    for oldest, sweep in enumerate(_sweeps()[WINDOW:]):
        asking, distances = timed(partial(ask, sweep))
        updates.append(timed(partial(update, oldest, sweep))[0])
        seconds += asking
    return Trial(seconds + sum(updates), distances, _updates(updates))


def _map() -> Trial:
    index = import_module("nearmost").DynamicIndex(_sweeps()[:WINDOW].reshape(-1, 3))

    def update(oldest: int, sweep: Points) -> None:
        index.remove(np.arange(oldest * SWEEP, (oldest + 1) * SWEEP))
        index.add(sweep)

    return _run_frames(lambda sweep: index.query(sweep, 5).distances, update)


def _rebuilt_map() -> Trial:
    knn, window = import_module("nearmost").knn, _sweeps()[:WINDOW]
    return _run_frames(
        lambda sweep: knn(window.reshape(-1, 3), sweep, 5).distances,
        lambda oldest, sweep: np.copyto(window[oldest % WINDOW], sweep),
    )


def _flannrust_map() -> Trial:
    tree = import_module("flannrust").DynamicKDTree(3)
    tree.add_points(_sweeps()[:WINDOW].reshape(-1, 3))

    def update(oldest: int, sweep: Points) -> None:
        for row in range(oldest * SWEEP, (oldest + 1) * SWEEP):
            tree.remove_point(row)
        tree.add_points(sweep)

    return _run_frames(lambda sweep: np.sqrt(tree.query(sweep, 5, workers=-1)[0]), update)


def _store(library: str) -> Trial:
    rng, module = np.random.default_rng(0), import_module(library)
    rows = rng.standard_normal((STORE_ROWS + ROUNDS * (BATCH + 5), STORE_COLUMNS), np.float32)
    ids, leaving = np.arange(len(rows)), rng.permutation(STORE_ROWS)
    if library == "nearmost":
        index = module.DynamicIndex(columns=STORE_COLUMNS, metric="sqeuclidean")
        add, remove, search = index.add, index.remove, index.query
    else:
        index = module.IndexIDMap(module.IndexFlatL2(STORE_COLUMNS))
        add, remove, search = index.add_with_ids, index.remove_ids, index.search
    add(rows[:STORE_ROWS], ids[:STORE_ROWS])
    updates: list[float] = []
    found: list[Points] = []

    def run() -> None:
        for step, fresh in enumerate(np.split(ids[STORE_ROWS:], ROUNDS)):
            adding = timed(partial(add, rows[fresh[:BATCH]], fresh[:BATCH]))[0]
            updates.append(adding + timed(partial(remove, leaving[step * BATCH :][:BATCH]))[0])
            found.extend(search(rows[at : at + 1], 10)[0] for at in fresh[BATCH:])

    return Trial(timed(run)[0], np.array(found), _updates(updates))


def _churned(columns: int, count: int, is_fresh: bool) -> Trial:
    """The mean time of a batch of queries over the second half of a churn that replaces each row
    three times. The fresh index is built from the live rows for every batch.
    """
    rng, nearmost = np.random.default_rng(0), import_module("nearmost")
    index = nearmost.DynamicIndex(rng.random((count, columns), np.float32))
    queries, times, sizes = rng.random((4_000 // columns, columns), np.float32), [], []
    for step in range(300):
        index.remove(rng.choice(index.ids, count // 100, replace=False))
        index.add(rng.random((count // 100, columns), np.float32))
        if step >= 150 and step % 7 == 0:
            fresh = nearmost.Index(index.rows(index.ids).astype(np.float32))
            search = partial((fresh if is_fresh else index).query, queries, 10)
            seconds, found = min(timed(search), timed(search), key=lambda run: run[0])
            times.append(seconds)
            sizes.append(index.nbytes / fresh.nbytes)
    return Trial(statistics.mean(times), found.distances, f"memory at most {max(sizes):.2f}x")


def _churn(columns: int, count: int) -> Scenario:
    return Scenario(
        f"changing/churn-{columns}",
        f"{count:,} x {columns}, {4_000 // columns:,} queries, after every row has been replaced",
        {
            "nearmost": partial(_churned, columns, count, False),
            "a fresh Index": partial(_churned, columns, count, True),
        },
    )


SCENARIOS = [
    Scenario(
        "changing/planner",
        "50,000 times: the nearest row in 6 columns, then add the query",
        {name: partial(_planner, name) for name in ("nearmost", "flannrust")},
    ),
    Scenario(
        "changing/planner-cpp",
        "the same from C++",
        {name: partial(_cpp_planner, name) for name in ("nearmost", "nanoflann")},
    ),
    Scenario(
        "changing/lidar-map",
        "60 frames: k=5 for a sweep of 32,000, add it, drop the oldest of 30",
        {"nearmost": _map, "our rebuild each frame": _rebuilt_map, "flannrust": _flannrust_map},
    ),
    Scenario(
        "changing/store",
        "200,000 x 384, 40 rounds: add 100, remove 100, five single queries",
        {name: partial(_store, name) for name in ("nearmost", "faiss")},
    ),
    _churn(3, 200_000),
    _churn(64, 50_000),
]
