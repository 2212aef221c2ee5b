"""Whole k-NN graphs beside pynndescent, which is approximate, with its recall."""

import multiprocessing
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import numpy as np

from bench import markdown
from bench.contenders import US
from bench.data.distributions import Points
from bench.data.inputs import MissingDataError, make_inputs
from bench.report import format_seconds
from bench.workload import Data, Workload

K = 15
PEER = "pynndescent"
WARM_UP_ROWS = 6_000
CHECKED_ROWS = 20
GROWING = "shifted_fashion_components"  # The plot shows its sizes.

WORKLOADS = [
    Workload(name, Data(source, rows, columns, 0, "float32"), k=K, metric=metric, suite="graphs")
    for name, source, rows, columns, metric in [
        ("fashion-50", "fashion_components", 60_000, 50, "euclidean"),
        ("fashion-784", "fashion_mnist", 60_000, 784, "euclidean"),
        ("shifted-60k", GROWING, 60_000, 50, "euclidean"),
        ("shifted-180k", GROWING, 180_000, 50, "euclidean"),
        ("shifted-540k", GROWING, 540_000, 50, "euclidean"),
        ("photo-patches", "photo_patches", 500_000, 75, "euclidean"),
        ("sentences", "sentences", 22_000, 384, "cosine"),
        ("noise", "normal", 100_000, 50, "euclidean"),
    ]
]


@dataclass(frozen=True)
class Timing:
    seconds: float
    recall: float


def _search(contender: str, metric: str) -> Callable[[Points], Points]:
    """Gives each row's neighbours. The peer lists the row itself, so it is asked for one more."""
    library = import_module(contender)
    if contender == US:
        return lambda rows: library.knn(rows, k=K, metric=metric).indices
    return lambda rows: library.NNDescent(rows, metric, n_neighbors=K + 1).neighbor_graph[0]


def _recall(rows: Points, metric: str, found: Points, count: int) -> float:
    """The share of some rows' true neighbours that were found. Any row that ties will do."""
    points = rows.astype(np.float64)
    if metric == "cosine":
        points /= np.linalg.norm(points, axis=1, keepdims=True)
    points -= points.mean(axis=0)
    lengths = np.einsum("ij,ij->i", points, points)
    chosen = np.random.default_rng(0).choice(len(points), count, replace=False)
    hits = 0
    for some in np.split(chosen, count // CHECKED_ROWS):
        for row, squares in zip(some, lengths - 2 * points[some] @ points.T, strict=True):
            squares[row] = np.inf
            limit = np.partition(squares, K - 1)[K - 1] + 1e-12 * lengths.max()
            hits += min(K, int(np.count_nonzero(squares[np.unique(found[row])] <= limit)))
    return float(hits / (count * K))


def _time(contender: str, workload: Workload) -> Timing:
    """The best of up to three warm runs, or of as many as fit in two seconds."""
    rows, search = make_inputs(workload).rows, _search(contender, workload.metric)
    search(rows[:WARM_UP_ROWS])
    times: list[float] = []
    while len(times) < 3 and sum(times) < 2:
        start = time.perf_counter()
        found = search(rows)
        times.append(time.perf_counter() - start)
    return Timing(min(times), _recall(rows, workload.metric, found, 10 * CHECKED_ROWS))


def measure(workloads: Sequence[Workload]) -> Iterator[tuple[Workload, Timing, Timing]]:
    """Our timing and the peer's, each from a process of its own. Missing data is skipped."""
    context = multiprocessing.get_context("spawn")
    with context.Pool(1) as ours, context.Pool(1) as theirs:
        for workload in workloads:
            try:
                own = ours.apply(_time, (US, workload))
            except MissingDataError as error:
                print(f"skipped {workload.title}: {error}")
                continue
            yield workload, own, theirs.apply(_time, (PEER, workload))


def table(results: Sequence[tuple[Workload, Timing, Timing]]) -> str:
    body = [
        [
            workload.name,
            workload.data.describe(),
            format_seconds(ours.seconds),
            f"{ours.recall:.3f}",
            format_seconds(theirs.seconds),
            f"{theirs.recall:.3f}",
            f"{theirs.seconds / ours.seconds:.2f}x",
        ]
        for workload, ours, theirs in results
    ]
    return markdown.table(("Workload", "Input", US, "Recall", PEER, "Its recall", "Ratio"), body)


def plot(results: Sequence[tuple[Workload, Timing, Timing]], file: Path) -> None:
    """Time against rows, on logarithmic axes, with the power of the rows that each line follows."""
    from matplotlib.figure import Figure

    shown = [result for result in results if result[0].data.source == GROWING]
    if len(shown) < 2:
        raise ValueError("the plot needs at least two of the shifted-* workloads")
    rows = [workload.data.rows for workload, _, _ in shown]
    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.add_subplot(xlabel="rows", ylabel="seconds", title=f"A whole graph, k = {K}")
    ours, theirs = [each.seconds for _, each, _ in shown], [each.seconds for _, _, each in shown]
    for name, seconds in ((f"{US}, exact", ours), (f"{PEER}, approximate", theirs)):
        power = np.polyfit(np.log(rows), np.log(seconds), 1)[0]
        axes.loglog(rows, seconds, "o-", label=f"{name}: rows^{power:.2f}")
    axes.set_xticks(rows, [f"{count:,}" for count in rows])
    axes.set_xticks([], minor=True)
    axes.legend()
    figure.savefig(file, dpi=110)
