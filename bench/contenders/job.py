"""The one shape to which every library is adapted."""

from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from bench.data.inputs import Inputs
from bench.workload import Workload


@dataclass(frozen=True)
class Job:
    build: Callable[[Any], Any]  # rows -> index
    search: Callable[[Any, Any], Any]  # index, queries -> answer
    one_shot: Callable[[Any, Any], Any] | None = None  # rows, queries -> answer


# Arguments: the imported library, the workload, its inputs, and the threads to search with.
Adapter = Callable[[ModuleType, Workload, Inputs, int], Job]


def _callable_metric(left: Any, right: Any) -> float:
    return float(abs(left - right).sum())


def metric_argument(workload: Workload) -> Any:
    """The metric's name, or a function such as a user would write."""
    return _callable_metric if workload.metric == "callable" else workload.metric


def given(**options: Any) -> dict[str, Any]:
    """The options that are set, so that a library keeps its own defaults for the rest."""
    return {name: value for name, value in options.items() if value is not None}
