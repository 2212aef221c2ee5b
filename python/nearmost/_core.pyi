"""The C++ extension module. Its arguments are positional, and it expects them already checked."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from nearmost._arrays import Floats, Ints
from nearmost._build import BoundMetric
from nearmost._input import Rows
from nearmost.neighbors._weights import WeightedNeighbors

class Request:
    def __init__(
        self,
        allowed: NDArray[np.bool_] | None,
        traversal: int,
        threads: int,
        progress: Callable[[int, int], object] | None,
        counts_work: bool,
        /,
    ) -> None: ...
    def work(self) -> tuple[int, int, int, int, int, int]: ...

class Index:
    function: BoundMetric | None
    @property
    def size(self) -> int: ...
    @property
    def columns(self) -> int: ...
    @property
    def nbytes(self) -> int: ...
    @property
    def algorithm(self) -> int: ...
    @property
    def metric(self) -> str: ...
    @property
    def parameters(self) -> dict[str, list[float]]: ...
    def encode(self) -> NDArray[np.uint8]: ...
    def save(self, path: bytes, column_names: bytes, /) -> None: ...
    def rows(self) -> Floats | tuple[Floats, Ints, Ints, int]: ...
    def plain_query(
        self,
    ) -> Callable[[object, object, object, object], tuple[Floats, Ints] | None]: ...
    def query(
        self, queries: Rows | None, k: int, max_distance: float, flat: bool, request: Request, /
    ) -> tuple[Floats, Ints]: ...
    def query_radius(
        self,
        queries: Rows | None,
        radius: Floats,
        by_row: bool,
        distances: bool,
        request: Request,
        /,
    ) -> tuple[Ints, Floats, Ints]: ...
    def log_density(
        self,
        queries: Rows | None,
        bandwidth: float,
        kernel: int,
        weights: Floats | None,
        atol: float,
        rtol: float,
        request: Request,
        /,
    ) -> Floats: ...
    def tree_arrays(self) -> tuple[Ints, Ints, Floats, Floats, Floats, Floats]: ...
    def count_radius(self, queries: Rows | None, radius: Floats, request: Request, /) -> Ints: ...
    def count_pairs(
        self,
        queries: Rows | None,
        radii: Floats,
        weights: Floats,
        query_weights: Floats,
        cumulative: bool,
        request: Request,
        /,
    ) -> tuple[Ints, Floats]: ...
    def list_pairs(self, radius: float, request: Request, /) -> Ints: ...
    def query_pairs(self, radius: float, request: Request, /) -> tuple[Floats, Ints]: ...

def build(
    data: Rows,
    borrowed_bytes: int,
    metric: str,
    parameters: dict[str, list[float]],
    algorithm: int,
    leaf_size: int,
    box_size: list[float],
    copy: bool,
    threads: int,
    expect: tuple[int, int] | None,
    first_filter: int | None,
    /,
) -> Index: ...
def build_table(
    data: Rows,
    borrowed_bytes: int,
    function: Callable[..., float] | None,
    copy: bool,
    threads: int,
    /,
) -> Index: ...
def decode(
    saved: NDArray[np.uint8], function: Callable[..., float] | None, borrow: bool, /
) -> Index: ...
def load(path: bytes, mmap: bool, /) -> tuple[Index, bytes]: ...
def lists_of(offsets: Ints, indices: Ints, rows: int, /) -> list[list[int]]: ...
def set_of(pairs: Ints, rows: int, /) -> set[tuple[int, int]]: ...
def dict_of(
    first: Ints, second: Ints, values: Floats, rows: int, /
) -> dict[tuple[int, int], float]: ...
def order_columns(values: Floats, offsets: Ints, indices: Ints, threads: int, /) -> bool: ...
def merge(shards: list[tuple[Floats, Ints, int]], k: int, /) -> tuple[Floats, Ints, int]: ...
def weighted_mode(
    neighbors: WeightedNeighbors, codes: NDArray[np.int32], classes: int, threads: int, /
) -> Ints: ...
def class_probabilities(
    neighbors: WeightedNeighbors, codes: NDArray[np.int32], classes: int, threads: int, /
) -> Floats: ...
def weighted_mean(neighbors: WeightedNeighbors, targets: Floats, threads: int, /) -> Floats: ...
def default_threads() -> int: ...
def is_boolean(metric: str, /) -> bool: ...
