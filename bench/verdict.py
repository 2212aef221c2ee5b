"""Decide from noisy paired timings whether a build got slower."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.stats import mstats

FEWEST_ROUNDS = 6
TOLERANCE = 0.05
CONFIDENCE = 0.99
TRIMMED_SHARE = 0.2

Outcome = Literal["slower", "faster", "same", "unsure"]


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    ratio: float  # New time over old.
    low: float
    high: float


def judge(ratios: Sequence[float]) -> Verdict:
    """Judge one new/old ratio for each round; rounds must be independent.

    An alarm needs the whole confidence interval to lie beyond the tolerance, so noise widens the
    interval and yields "unsure" instead. Trimming keeps a disturbed round from deciding anything.
    """
    logs = np.log(ratios)
    if len(logs) < FEWEST_ROUNDS:
        return Verdict("unsure", math.exp(np.median(logs)), 0.0, math.inf)
    limits = (TRIMMED_SHARE, TRIMMED_SHARE)
    low, high = np.exp(mstats.trimmed_mean_ci(logs, limits, alpha=1 - CONFIDENCE)).tolist()
    outcome: Outcome = "unsure"
    if low > 1 + TOLERANCE:
        outcome = "slower"
    elif high < 1 / (1 + TOLERANCE):
        outcome = "faster"
    elif high < 1 + 2 * TOLERANCE and low > 1 / (1 + 2 * TOLERANCE):
        outcome = "same"
    return Verdict(outcome, math.sqrt(low * high), low, high)
