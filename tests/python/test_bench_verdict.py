"""The regression verdict and the work-counter gate, on made-up numbers."""

import numpy as np
import pytest

from bench.compare import MOST_ROUNDS
from bench.counters import COSTS, differences
from bench.verdict import FEWEST_ROUNDS, judge


def outcome_of_noisy_rounds(true_ratio, seed):
    """Rounds with 3% noise, one in ten disturbed far more, judged as `compare` does."""
    rng = np.random.default_rng(seed)
    widths = np.where(rng.random(MOST_ROUNDS) < 0.1, 0.3, 0.03)
    ratios = true_ratio * np.exp(rng.normal(0, widths))
    outcomes = (judge(ratios[:count]).outcome for count in range(1, MOST_ROUNDS + 1))
    return next((outcome for outcome in outcomes if outcome != "unsure"), "unsure")


@pytest.mark.parametrize(("ratio", "expected"), [(1, "same"), (1.15, "slower"), (0.85, "faster")])
def test_the_verdict_sees_through_noise(ratio, expected):
    assert {outcome_of_noisy_rounds(ratio, seed) for seed in range(20)} == {expected}


def test_a_few_rounds_decide_nothing():
    assert judge([2.0] * (FEWEST_ROUNDS - 1)).outcome == "unsure"


def counts(**workloads):
    return {name: dict.fromkeys(COSTS, count) for name, count in workloads.items()}


def test_the_gate_fails_on_more_work_and_reports_less():
    failures, gains = differences(counts(a=100, b=100, c=100), counts(a=101, b=110, c=50))
    assert {line[0] for line in failures} == {"b"}
    assert {line[0] for line in gains} == {"c"}


def test_the_gate_fails_when_the_workloads_differ():
    failures, _ = differences(counts(old=1), counts(new=1))
    assert failures == ["old: recorded, but not run", "new: not recorded"]
