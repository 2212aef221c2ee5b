"""The immutable index, and the functions that make one."""

from __future__ import annotations

from inspect import signature
from math import inf
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

from nearmost import _core, _storage
from nearmost._arguments import as_count
from nearmost._build import build
from nearmost._docstrings import documented
from nearmost._dynamic import DynamicIndex
from nearmost._option_docs import BUILDING, SEARCHING
from nearmost._searches import Searches
from nearmost._vectors import with_vectors_as_rows

if TYPE_CHECKING:
    from collections.abc import Mapping

    from numpy.typing import ArrayLike

    from nearmost._build import Algorithm, Metric, NanPolicy
    from nearmost._input import Points
    from nearmost._results import Neighbors
    from nearmost._search import Match, Progress, Stats, Traversal


@documented(BUILDING)
class Index(Searches):
    """An index of the rows of a table, to build once and search many times.

    It never changes, so any number of threads may search it. It can be pickled, or written with
    `save`. To add and remove rows, use `DynamicIndex`.

    Examples:
        >>> index = nearmost.Index([[0, 0], [3, 4], [6, 8]])
        >>> distances, indices = index.query([3, 3], k=2)
        >>> indices
        array([1, 0])
    """

    def __init__(
        self,
        data: Points,
        *,
        metric: Metric = "euclidean",
        algorithm: Algorithm = "auto",
        p: float | None = None,
        metric_params: Mapping[str, Any] | None = None,
        leaf_size: int | None = None,
        box_size: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        nan_policy: NanPolicy = "raise",
        copy: bool = True,
        threads: int | None = None,
    ) -> None:
        core, labels = build(
            data,
            metric=metric,
            algorithm=algorithm,
            p=p,
            metric_params=metric_params,
            leaf_size=leaf_size,
            box_size=box_size,
            groups=groups,
            nan_policy=nan_policy,
            copy=copy,
            threads=threads,
        )
        self._set_core(core, labels)

    @classmethod
    def _from_core(cls, core: _core.Index, labels: _storage.Labels) -> Self:
        index = cls.__new__(cls)
        index._set_core(core, labels)
        return index

    def _set_core(self, core: _core.Index, labels: _storage.Labels) -> None:
        self._core = core
        self._set_up(core, labels, core.plain_query(), core.size)

    def _current(self) -> _core.Index:
        return self._core


BUILD_OPTIONS = signature(Index).parameters.keys() - {"data"}


def load(path: _storage.Path, mmap: bool = False) -> Any:
    """Reads an index that `save` wrote.

    Args:
        path: The file to read.
        mmap: True maps the file instead of reading it, so that processes share its memory. That
            checks the file's size and settings but trusts its arrays, so use it on files that you
            wrote, or have loaded once without it. A `DynamicIndex` is always built again in memory.

    Returns:
        An `Index` or a `DynamicIndex`, whichever was saved.

    Raises:
        ValueError: If the file is damaged, or has a newer format.
        OSError: If the file cannot be read.

    Examples:
        >>> nearmost.Index([[0, 0], [3, 4]]).save("points.nearmost")
        >>> nearmost.load("points.nearmost", mmap=True).query([3, 3]).indices
        array([1])
    """
    core, labels = _storage.load(path, mmap)
    if isinstance(core, _core.Dynamic):
        return DynamicIndex._from_core(core, labels)
    return Index._from_core(core, labels)


@documented(BUILDING, SEARCHING)
def knn(
    data: Points,
    queries: Points | None = None,
    k: int = 1,
    *,
    metric: Metric = "euclidean",
    algorithm: Algorithm = "auto",
    p: float | None = None,
    metric_params: Mapping[str, Any] | None = None,
    leaf_size: int | None = None,
    box_size: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    nan_policy: NanPolicy = "raise",
    copy: bool = False,
    max_distance: ArrayLike = inf,
    traversal: Traversal = "depth_first",
    allowed: ArrayLike | None = None,
    query_groups: ArrayLike | None = None,
    match: Match | None = None,
    threads: int | None = None,
    progress: Progress = None,
    stats: Stats | None = None,
) -> Neighbors:
    """Finds the k nearest rows of `data` to each query, in one call.

    The answer is that of `Index(data).query(queries, k)`. Since the number of queries is known,
    this skips any preparation that would take longer than it saves. A memory-mapped file is read
    once, a piece at a time. To search the same data again, build an `Index`.

    Returns:
        `Neighbors(distances, indices)`, each of shape (queries, k), or (k,) for one 1-D query.

    Examples:
        >>> points = [[0, 0], [3, 4], [6, 8]]
        >>> distances, indices = nearmost.knn(points, [[0, 1], [6, 6]], k=2, metric="manhattan")
        >>> distances
        array([[1., 6.],
               [2., 5.]])
        >>> indices
        array([[0, 1],
               [2, 1]])

        Without queries, each row is searched among the others.

        >>> nearmost.knn(points).indices.ravel()
        array([1, 0, 1])
    """
    omits_nan = isinstance(nan_policy, str) and nan_policy == "omit"
    data = with_vectors_as_rows(data, "data", omits_nan)
    queries = with_vectors_as_rows(queries, "queries", omits_nan)
    core, labels = build(
        data,
        metric=metric,
        algorithm=algorithm,
        p=p,
        metric_params=metric_params,
        leaf_size=leaf_size,
        box_size=box_size,
        groups=groups,
        nan_policy=nan_policy,
        copy=copy,
        threads=threads,
        expect=(_count_rows(data if queries is None else queries), as_count(k, "k")),
        may_stream=queries is not None,
    )
    return Index._from_core(core, labels).query(
        queries,
        k,
        max_distance=max_distance,
        traversal=traversal,
        allowed=allowed,
        query_groups=query_groups,
        match=match,
        threads=threads,
        progress=progress,
        stats=stats,
    )


def _count_rows(table: Any) -> int:
    """Estimates the number of rows without converting the table. Bad input is refused later."""
    shape = getattr(table, "shape", None)
    if isinstance(shape, tuple):
        # The length of a lazy array may be NaN, or may be lazy too.
        return int(shape[0]) if len(shape) == 2 and isinstance(shape[0], (int, Integral)) else 1
    holds_rows = isinstance(table, list | tuple) and (not table or hasattr(table[0], "__len__"))
    return len(table) if holds_rows else 1
