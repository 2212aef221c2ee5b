"""What a run found."""

import math
import statistics
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from bench.contenders import US
from bench.workload import Workload


@dataclass
class Measurement:
    status: str = "ok"  # Or "skipped", or that of a WorkerError.
    detail: str = ""
    samples: list[float] = field(default_factory=list)  # Seconds for one call.
    cutoff: float = 0.0  # Seconds allowed for the cold run, or 0 for no limit.
    peak_bytes: int | None = None
    version: str = ""
    reused: bool = False  # Taken from an earlier run.
    work: dict[str, Any] = field(default_factory=dict)  # Ours only: counters, config, index.

    @property
    def seconds(self) -> float:
        """The best time, or the lower bound of a run that was cut off, or else infinity."""
        if self.status == "ok":
            return min(self.samples)
        return self.cutoff if self.status == "cut off" else math.inf

    @property
    def spread(self) -> float | None:
        """How far the median lies above the best, as a share of the best."""
        if len(self.samples) < 2:
            return None
        return statistics.median(self.samples) / min(self.samples) - 1

    def per_call(self, calls: int) -> "Measurement":
        samples = [seconds / calls for seconds in self.samples]
        return replace(self, samples=samples, cutoff=self.cutoff / calls)


@dataclass
class Row:
    workload: Workload
    machine: dict[str, str]
    measurements: dict[str, Measurement] = field(default_factory=dict)

    @property
    def ours(self) -> Measurement:
        return self.measurements[US]

    @property
    def is_faulty(self) -> bool:
        return self.ours.status not in ("ok", "skipped")

    def peers(self) -> dict[str, Measurement]:
        """Those that have a time or a lower bound, fastest first."""
        ranked = sorted(self.measurements.items(), key=lambda pair: pair[1].seconds)
        return {name: each for name, each in ranked if name != US and each.seconds < math.inf}

    @property
    def ratio(self) -> float | None:
        """The fastest peer's time over ours. A wrong answer earns no ratio."""
        times = [peer.seconds for peer in self.peers().values()]
        return times[0] / self.ours.seconds if times and self.ours.status == "ok" else None

    @property
    def misses_goal(self) -> bool:
        return self.ratio is not None and self.ratio < (self.workload.goal or 0)

    def as_json(self) -> dict[str, Any]:
        document = asdict(self)
        for name, each in self.measurements.items():
            document["measurements"][name]["spread"] = each.spread
        return {**document, "ratio": self.ratio}
