"""From suite names and patterns to workloads."""

from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from random import Random
from typing import TypeVar

from bench.random_shapes import RANDOM_SUITES
from bench.scenarios.scenario import Scenario
from bench.suites import HEADLINE_SUITES, SUITES
from bench.workload import Workload

GROUPS = {
    "speed": HEADLINE_SUITES,
    "full": tuple(suite for suite in (*SUITES, *RANDOM_SUITES) if suite != "quick"),
}
SUITE_NAMES = (*GROUPS, *SUITES, *RANDOM_SUITES)
DEFAULT_SHAPES = 20


def _workloads(suite: str, seed: int, count: int) -> list[Workload]:
    if suite in SUITES:
        return SUITES[suite]
    # A shape depends on its name alone, so that one can be run again by itself.
    names = [f"{seed}-{number:03}" for number in range(count)]
    return [replace(RANDOM_SUITES[suite](Random(f"{suite}/{n}")), name=n) for n in names]


Titled = TypeVar("Titled", Workload, Scenario)


def matching(workloads: Sequence[Titled], patterns: Sequence[str]) -> list[Titled]:
    """The workloads whose "suite/name" contains one of the patterns, or all if there is none."""
    return [w for w in workloads if any(fnmatchcase(w.title, f"*{p}*") for p in patterns or [""])]


def select(
    suites: Sequence[str], patterns: Sequence[str] = (), seed: int = 0, count: int = DEFAULT_SHAPES
) -> list[Workload]:
    if unknown := [suite for suite in suites if suite not in SUITE_NAMES]:
        raise ValueError(f"no suite is named {unknown[0]!r}; choose from {', '.join(SUITE_NAMES)}")
    expanded = dict.fromkeys(each for suite in suites for each in GROUPS.get(suite, (suite,)))
    workloads = [
        replace(workload, suite=suite)
        for suite in expanded
        for workload in _workloads(suite, seed, count)
    ]
    chosen = matching(workloads, patterns)
    if not chosen:
        raise ValueError("no workload matches; `python -m bench list` shows their names")
    return chosen
