"""The immutable index, and the functions that make one."""

from __future__ import annotations

from inspect import signature
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

from nearmost import _core, _storage
from nearmost._arguments import as_count
from nearmost._build import build
from nearmost._dynamic import DynamicIndex
from nearmost._searches import Searches
from nearmost._vectors import with_vectors_as_rows

if TYPE_CHECKING:
    from collections.abc import Mapping

    from numpy.typing import ArrayLike

    from nearmost._build import Algorithm, Metric, NanPolicy
    from nearmost._input import Points
    from nearmost._results import Neighbors


class Index(Searches):
    """An immutable index of the rows of `data`, which any number of threads may search.

    Args:
        data: One row a point: an array, a list, a data frame or a SciPy sparse matrix.
            A frame of queries with the same column names in another order is matched by name.
        metric: A name, "precomputed" if `data` and queries hold distances to the indexed rows,
            or a callable `metric(query, row, **metric_params)`.
        algorithm: Changes the time a search takes, and never its answer.
        p: The power of the "minkowski" metric.
        metric_params: The metric's other parameters, such as `w`, `V` or `VI`.
        leaf_size: The fewest rows in a tree's leaf.
        box_size: The period of every column, or of each, with 0 for an open one. Only the nearest
            image of a row counts; `neighbor_list` takes a skewed cell, and gives every image.
        groups: A label for each row, for searches with `match`: integers, strings or a categorical.
        nan_policy: With "omit", a row with a NaN or a masked value keeps its number but is never
            returned, and such a query finds nothing.
        copy: False borrows `data`, which must then not change.
        threads: For the build. None uses every CPU that the process may.

    See `Searches` for the options that every search takes.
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
_SEARCH_OPTIONS = {
    "max_distance",
    "traversal",
    "allowed",
    "query_groups",
    "match",
    "progress",
    "stats",
}


def load(path: _storage.Path, mmap: bool = False) -> Any:
    """The `Index` or `DynamicIndex` that `save` wrote. A damaged or newer file is a ValueError.

    `mmap=True` maps the file instead of reading it, and shares its pages between processes. It
    checks the file's size and settings but trusts its arrays, so use it on files that you wrote
    or have loaded once without it. A `DynamicIndex` is built again from its rows, in memory.
    """
    core, labels = _storage.load(path, mmap)
    if isinstance(core, _core.Dynamic):
        return DynamicIndex._from_core(core, labels)
    return Index._from_core(core, labels)


def knn(data: Points, queries: Points | None = None, k: int = 1, **options: Any) -> Neighbors:
    """The k nearest rows of `data` to each query, or to each row without itself.

    Takes the options of `Index` and of `Index.query`. It borrows the data, and builds only what
    pays for this many queries. It reads a mapped file once, a piece at a time.
    """
    for name in options.keys() - BUILD_OPTIONS - _SEARCH_OPTIONS:
        valid = ", ".join(sorted(BUILD_OPTIONS | _SEARCH_OPTIONS))
        raise TypeError(f"knn has no option {name!r}; the valid names are: {valid}")
    search = {name: options.pop(name) for name in _SEARCH_OPTIONS & options.keys()}
    data, queries = with_vectors_as_rows(data, "data"), with_vectors_as_rows(queries, "queries")
    expect = _count_rows(data if queries is None else queries), as_count(k, "k")
    options = {"copy": False, **options, "expect": expect, "may_stream": queries is not None}
    index = Index._from_core(*build(data, **options))
    return index.query(queries, k, threads=options.get("threads"), **search)


def _count_rows(table: Any) -> int:
    """Estimates the number of rows without converting the table. Bad input is refused later."""
    shape = getattr(table, "shape", None)
    if isinstance(shape, tuple):
        # The length of a lazy array may be NaN, or may be lazy too.
        return int(shape[0]) if len(shape) == 2 and isinstance(shape[0], Integral) else 1
    holds_rows = isinstance(table, list | tuple) and (not table or hasattr(table[0], "__len__"))
    return len(table) if holds_rows else 1
