"""Compare two builds, interleaved, so that both meet the same noise."""

import statistics
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from bench import markdown
from bench.contenders import US
from bench.data.inputs import Inputs, MissingDataError, make_inputs
from bench.process import Worker, WorkerError
from bench.report import format_seconds
from bench.runner import verify
from bench.verdict import CONFIDENCE, Verdict, judge
from bench.workload import Workload

PAIRS_PER_ROUND = 4
MOST_ROUNDS = 24
OLD, NEW = 0, 1


@dataclass(frozen=True)
class Build:
    label: str
    directory: Path | None = None  # None for whichever nearmost is importable.
    slowdown: float = 0.0  # Planted, to show that the verdict would catch it.

    def worker(self, threads: int | None) -> Worker:
        if self.directory is None:
            return Worker(threads)
        return Worker(threads, PYTHONPATH=str(self.directory))

    def check_location(self, imported: Path) -> None:
        """An editable install outranks PYTHONPATH, and would be compared with itself."""
        if self.directory is not None and not imported.is_relative_to(self.directory):
            raise ValueError(f"{imported} hides the build {self.label!r}: uninstall it first")


@dataclass
class Comparison:
    workload: Workload
    old_seconds: list[float] = field(default_factory=list)
    new_seconds: list[float] = field(default_factory=list)
    ratios: list[float] = field(default_factory=list)  # One for each round.
    verdict: Verdict | None = None
    skipped: str = ""  # Why there is nothing to compare with.
    broken: str = ""  # How the new build failed.

    @property
    def is_open(self) -> bool:
        undecided = self.verdict is None or self.verdict.outcome == "unsure"
        return undecided and not (self.skipped or self.broken)

    @property
    def is_regression(self) -> bool:
        return bool(self.broken) or (self.verdict is not None and self.verdict.outcome == "slower")


def _time_round(
    comparison: Comparison, builds: Sequence[Build], workers: Sequence[Worker], inputs: Inputs
) -> None:
    workload, rounds = comparison.workload, len(comparison.ratios)
    times: tuple[list[float], list[float]] = [], []
    side = NEW
    try:
        # The new build goes first, so that its failure shows even where the old one fails too.
        for side in _order(rounds):
            workers[side].ask("load", US, workload, inputs)
            builds[side].check_location(Path(workers[side].ask("location")))
            workers[side].ask("first_run")
            if rounds == 0 and side == NEW:
                verify(workers[side], workload, inputs)
        for pair in range(PAIRS_PER_ROUND):
            for side in _order(pair):
                times[side].append(workers[side].ask("sample", builds[side].slowdown))
                workers[side].ask("rest")
    except WorkerError as error:
        if side == NEW:
            comparison.broken = f"{error.status}: {error}"
        else:
            comparison.skipped = f"the old build: {error}"
    else:
        comparison.old_seconds += times[OLD]
        comparison.new_seconds += times[NEW]
        pairs = zip(*times, strict=True)
        comparison.ratios.append(statistics.median(new / old for old, new in pairs))
        comparison.verdict = judge(comparison.ratios)


def _order(turn: int) -> tuple[int, int]:
    """Alternating cancels a steady drift."""
    return (OLD, NEW) if turn % 2 else (NEW, OLD)


def compare(
    old: Build, new: Build, workloads: Sequence[Workload], rounds: int = MOST_ROUNDS
) -> list[Comparison]:
    """Play rounds until every verdict is clear, or the rounds run out.

    Each round has fresh processes, because a process keeps its luck in memory layout for life.
    The workloads must share one thread count.
    """
    comparisons = [Comparison(workload) for workload in workloads]
    threads = workloads[0].threads
    for _ in range(rounds):
        with closing(old.worker(threads)) as first, closing(new.worker(threads)) as second:
            for comparison in filter(lambda each: each.is_open, comparisons):
                try:
                    inputs = make_inputs(comparison.workload)
                except MissingDataError as error:
                    comparison.skipped = str(error)
                else:
                    _time_round(comparison, (old, new), (first, second), inputs)
    if all(comparison.skipped for comparison in comparisons):
        raise ValueError(f"nothing could be compared: {comparisons[0].skipped}")
    return comparisons


def _cells(comparison: Comparison) -> list[str]:
    verdict = comparison.verdict
    if verdict is None or comparison.broken or comparison.skipped:
        reason = comparison.broken or f"skipped: {comparison.skipped}"
        return [comparison.workload.title, "", "", "", "", "", reason]
    return [
        comparison.workload.title,
        format_seconds(statistics.median(comparison.old_seconds)),
        format_seconds(statistics.median(comparison.new_seconds)),
        f"{verdict.ratio - 1:+.1%}",
        f"{verdict.low - 1:+.1%} to {verdict.high - 1:+.1%}",
        str(len(comparison.ratios)),
        verdict.outcome,
    ]


def comparison_report(old: Build, new: Build, comparisons: Sequence[Comparison]) -> str:
    regressions = sum(each.is_regression for each in comparisons)
    unsure = sum(each.is_open for each in comparisons)
    title = (
        f"From {old.label} to {new.label}: "
        f"{regressions} of {len(comparisons)} workloads regressed, {unsure} unsure."
    )
    header = ("Workload", "Old", "New", "Change", f"{CONFIDENCE:.0%} interval", "Rounds", "Verdict")
    ordered = sorted(comparisons, key=lambda each: not each.is_regression)
    return f"{markdown.escape(title)}\n\n{markdown.table(header, [*map(_cells, ordered)])}\n"
