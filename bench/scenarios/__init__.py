"""Times the jobs that are more than one build and one search, beside their peers."""

import multiprocessing
import sys
from collections.abc import Callable, Sequence
from operator import attrgetter

import numpy as np

from bench import markdown
from bench.process import WorkerError
from bench.report import format_seconds
from bench.scenarios import changing, compact, crystals, groups
from bench.scenarios.scenario import Scenario, Trial

SCENARIOS = [*changing.SCENARIOS, *compact.SCENARIOS, *groups.SCENARIOS, *crystals.SCENARIOS]


def _best(contender: Callable[[], Trial]) -> Trial:
    """The best of five runs, or of as many as fit in two seconds."""
    trials: list[Trial] = []
    while len(trials) < 5 and sum(trial.seconds for trial in trials) < 2:
        trials.append(contender())
    return min(trials, key=attrgetter("seconds"))


def _measure(scenario: Scenario) -> dict[str, Trial]:
    """Each contender runs in a process of its own. A peer that is not installed is left out."""
    trials: dict[str, Trial] = {}
    for name, contender in scenario.contenders.items():
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            try:
                trials[name] = pool.apply(_best, (contender,))
            except ImportError as error:
                if not trials:
                    raise
                print(f"skipped {name} in {scenario.title}: {error}", file=sys.stderr)
    return trials


def _agree(ours: Trial, theirs: Trial) -> bool:
    """Peers compute in float32."""
    if ours.answer is None or theirs.answer is None:
        return True
    same_shape = ours.answer.shape == theirs.answer.shape
    return same_shape and np.allclose(ours.answer, theirs.answer, rtol=1e-4, atol=1e-5)


def _cells(scenario: Scenario) -> list[str]:
    (_, ours), *peers = _measure(scenario).items()
    for name, theirs in peers:
        if not _agree(ours, theirs):
            raise WorkerError("wrong", f"{name} gives other distances in {scenario.title}")
    peers.sort(key=lambda peer: peer[1].seconds)
    return [
        scenario.title,
        scenario.description,
        "; ".join(filter(None, [format_seconds(ours.seconds), ours.note])),
        ", ".join(f"{name} {format_seconds(theirs.seconds)}" for name, theirs in peers),
        f"{peers[0][1].seconds / ours.seconds:.2f}x" if peers else "",
    ]


def table(scenarios: Sequence[Scenario]) -> str:
    header = "Scenario", "Job", "nearmost", "Compared with", "Ratio"
    return markdown.table(header, [_cells(scenario) for scenario in scenarios])
