"""What a benchmark measures, as plain values that can be sent to another process."""

from dataclasses import dataclass
from typing import Literal

Task = Literal["knn", "radius", "count", "pairs", "neighbors", "spatial"]
Phase = Literal["build", "query", "build + query", "one query a call"]
QuerySource = Literal["same", "ordered", "elsewhere", "far", "grid"]


@dataclass(frozen=True)
class Data:
    """A recipe for the input arrays."""

    source: str  # A key of DISTRIBUTIONS or DATASETS, or "files".
    rows: int
    columns: int  # 0 where the source decides.
    queries: int  # 0 searches the rows against themselves.
    dtype: str = "float64"
    query_source: QuerySource = "same"
    seed: int = 0
    batches: int = 1  # Of queries, searched in turn, so that no branch predictor learns them.
    files: tuple[str, ...] = ()  # The rows, then the queries if there are any.

    def describe(self) -> str:
        size = f"{self.rows:,} x {self.columns:,}" if self.columns else f"{self.rows:,} rows"
        return f"{self.source} {self.dtype} {size}"

    def describe_queries(self) -> str:
        origin = "" if self.query_source == "same" else f" {self.query_source}"
        return f"{self.queries:,}{origin} queries" if self.queries else "self-search"


@dataclass(frozen=True)
class Workload:
    name: str
    data: Data
    phase: Phase = "build + query"
    goal: float | None = None  # The fastest peer's time over ours.
    task: Task = "knn"
    call: str = ""  # For the tasks "neighbors" and "spatial": a function, or "Class.method".
    k: int = 10
    radius: float | None = None  # For the task "knn", this is max_distance.
    metric: str = "euclidean"
    p: float | None = None
    weighted: bool = False
    allowed: float | None = None  # The share of rows that may be returned.
    box_size: float | None = None
    algorithm: str = "auto"
    traversal: str | None = None
    threads: int | None = None  # None: every CPU.
    peers: tuple[str, ...] | None = None  # None: every peer that can do the job.
    cpp: bool = False  # Called from C++, not from Python.
    suite: str = ""

    @property
    def title(self) -> str:
        return f"{self.suite}/{self.name}"

    @property
    def is_mirror(self) -> bool:
        """Whether this times an interface that we share with another library."""
        return self.task in ("neighbors", "spatial")

    @property
    def is_sparse(self) -> bool:
        return self.data.source in ("sparse", "graph", "place_names")

    @property
    def batch(self) -> int:
        """The number of queries in one call."""
        return 1 if self.phase == "one query a call" else self.data.queries or self.data.rows

    @property
    def calls(self) -> int:
        """The number of calls in one run. Times are reported for one call."""
        return self.data.queries if self.phase == "one query a call" else 1

    def describe(self) -> str:
        parts = [self.data.describe()]
        if self.phase in ("query", "build + query"):
            parts.append(self.data.describe_queries())
        if self.task == "knn" and self.phase != "build":
            parts.append(f"k={self.k}")
        if self.radius is not None:
            parts.append(f"r={self.radius:g}")
        if self.threads is not None:
            parts.append(f"threads={self.threads}")
        return f"{', '.join(parts)}; {self.phase}"
