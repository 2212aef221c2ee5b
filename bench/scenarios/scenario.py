"""A job of several steps, which each contender does in its own way."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from numpy.typing import NDArray


class Trial(NamedTuple):
    """One run. The answer is distances that every contender must agree on, if there are any."""

    seconds: float
    answer: NDArray[Any] | None
    note: str = ""


@dataclass(frozen=True)
class Scenario:
    """The first contender is the one under test. Each is pickled, and makes its own input."""

    title: str
    description: str
    contenders: Mapping[str, Callable[[], Trial]]


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    """The seconds that `work` takes, and its result."""
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result
