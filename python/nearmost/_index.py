"""The index and its searches."""

from __future__ import annotations

from inspect import signature
from math import inf
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

from nearmost import _storage
from nearmost._arguments import as_count, as_float, as_one_or_each
from nearmost._build import ALGORITHMS, build
from nearmost._input import as_queries, schema_for
from nearmost._results import Neighbors, Pairs, RadiusNeighbors, result
from nearmost._search import SearchContext

if TYPE_CHECKING:
    from collections.abc import Mapping

    from numpy.typing import ArrayLike

    from nearmost import _core
    from nearmost._arrays import Floats, Ints
    from nearmost._build import Algorithm, Metric
    from nearmost._columns import Names
    from nearmost._input import Points, Rows
    from nearmost._search import Progress, Stats, Traversal

_new_tuple = tuple.__new__
_DEPTH_FIRST: Traversal = "depth_first"


class Index:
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
        box_size: The period of every column, or of each, with 0 for an open one.
        copy: False borrows `data`, which must then not change.
        threads: For the build. None uses every CPU that the process may.

    Every search takes:
        queries: One row a point, or one 1-D point. None searches each row without itself.
        allowed: A boolean for each row; only true rows are returned. It is read in place, so it
            must not change during the search.
        threads: As above.
        progress: True for a tqdm bar, or a callable `progress(done, total)`.
        stats: A `Stats`, to which the search adds its work.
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
        copy: bool = True,
        threads: int | None = None,
    ) -> None:
        core, names = build(
            data,
            metric=metric,
            algorithm=algorithm,
            p=p,
            metric_params=metric_params,
            leaf_size=leaf_size,
            box_size=box_size,
            copy=copy,
            threads=threads,
        )
        self._set_core(core, names)

    @classmethod
    def _from_core(cls, core: _core.Index, names: Names | None) -> Self:
        index = cls.__new__(cls)
        index._set_core(core, names)
        return index

    def _set_core(self, core: _core.Index, names: Names | None) -> None:
        self._core = core
        self._rows = core.size
        self._schema = schema_for(core.metric, core.columns, names)
        self._plain_query = core.plain_query()

    def __getstate__(self) -> dict[str, Any]:
        state = {**vars(self), "_core": _storage.state_of(self._core)}
        state["_names"] = self._schema.names
        del state["_plain_query"], state["_schema"]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        # A pickle from version 0.1.0 has no column names.
        self._set_core(_storage.restore(*state["_core"]), vars(self).pop("_names", None))

    def __len__(self) -> int:
        return self._rows

    def __repr__(self) -> str:
        return (
            f"Index(shape={self.shape}, metric={self.metric!r}, algorithm={self.algorithm!r}, "
            f"nbytes={self.nbytes})"
        )

    @property
    def shape(self) -> tuple[int, int]:
        """The rows and columns of the data."""
        return self._rows, self._core.columns

    @property
    def metric(self) -> Metric:
        """The metric's own name, whichever alias was given, or the callable."""
        return self._core.metric if self._core.function is None else self._core.function.func

    @property
    def algorithm(self) -> Algorithm:
        """The algorithm in use, which is "brute" where a tree cannot bound the metric."""
        return ALGORITHMS[self._core.algorithm]

    @property
    def nbytes(self) -> int:
        """The memory that the index holds, without the data that it borrows."""
        return self._core.nbytes

    def query(
        self,
        queries: Points | None = None,
        k: int = 1,
        *,
        max_distance: float = inf,
        traversal: Traversal = _DEPTH_FIRST,
        allowed: ArrayLike | None = None,
        threads: int | None = None,
        progress: Progress = None,
        stats: Stats | None = None,
    ) -> Neighbors:
        """The k nearest rows of each query that lie at or within `max_distance`."""
        if allowed is None and progress is None and stats is None and traversal is _DEPTH_FIRST:
            # One query of a tree takes less time than the conversions below, so the core first
            # tries the arguments as they are. It gives None if any of them needs converting.
            arrays = self._plain_query(queries, k, max_distance, threads)
            if arrays is not None:
                neighbors = _new_tuple(Neighbors, arrays)
                neighbors._rows = self._rows
                return neighbors
        rows, flat = as_queries(queries, self._schema)
        k, max_distance = as_count(k, "k"), as_float(max_distance, "max_distance")
        with SearchContext(self._rows, allowed, threads, progress, stats, traversal) as request:
            arrays = self._core.query(rows, k, max_distance, flat, request)
        return result(Neighbors, arrays, self._rows, rows is None)

    def query_radius(
        self,
        queries: Points | None = None,
        *,
        radius: ArrayLike,
        allowed: ArrayLike | None = None,
        threads: int | None = None,
        progress: Progress = None,
        stats: Stats | None = None,
    ) -> RadiusNeighbors:
        """The rows at or within `radius` of each query: one radius for all, or one for each."""
        return self._query_radius(
            queries, radius, allowed=allowed, threads=threads, progress=progress, stats=stats
        )

    def count_radius(
        self,
        queries: Points | None = None,
        *,
        radius: ArrayLike,
        allowed: ArrayLike | None = None,
        threads: int | None = None,
        progress: Progress = None,
        stats: Stats | None = None,
    ) -> Ints:
        """How many rows `query_radius` would give each query. A 1-D query gets a scalar."""
        rows, flat = as_queries(queries, self._schema)
        with SearchContext(self._rows, allowed, threads, progress, stats) as request:
            counts = self._core.count_radius(rows, self._radii(radius, rows), request)
        return counts[0] if flat else counts

    def query_pairs(
        self,
        *,
        radius: float,
        allowed: ArrayLike | None = None,
        threads: int | None = None,
        progress: Progress = None,
        stats: Stats | None = None,
    ) -> Pairs:
        """Each pair of allowed rows i < j at or within `radius` of each other."""
        with SearchContext(self._rows, allowed, threads, progress, stats) as request:
            lengths, ends = self._core.query_pairs(as_float(radius, "radius"), request)
        return result(Pairs, (lengths, ends.reshape(-1, 2)), self._rows, True)

    def save(self, path: _storage.Path) -> None:
        """Writes the index for `load`. A crash or a full disk leaves an older file whole."""
        _storage.save(self._core, self._schema.names, path)

    def _query_radius(
        self,
        queries: Points | None,
        radius: ArrayLike,
        *,
        by_row: bool = False,
        distances: bool = True,
        **options: Any,
    ) -> RadiusNeighbors:
        """`query_radius`, with each query's rows in row order if `by_row` or not `distances`."""
        rows, _ = as_queries(queries, self._schema)
        radii = self._radii(radius, rows)
        with SearchContext(self._rows, **options) as request:
            arrays = self._core.query_radius(rows, radii, by_row, distances, request)
        return result(RadiusNeighbors, arrays, self._rows, rows is None)

    def _radii(self, radius: ArrayLike, queries: Rows | None) -> Floats:
        count = self._rows if queries is None else queries.shape[0]
        return as_one_or_each(radius, "radius", count, "queries")


BUILD_OPTIONS = signature(Index).parameters.keys() - {"data"}
_SEARCH_OPTIONS = {"max_distance", "traversal", "allowed", "progress", "stats"}


def load(path: _storage.Path, mmap: bool = False) -> Index:
    """The index that `Index.save` wrote. A truncated, altered or newer file is a ValueError.

    `mmap=True` maps the file instead of reading it, and shares its pages between processes. It
    checks the file's size and settings but trusts its arrays, so use it on files that you wrote
    or have loaded once without it.
    """
    return Index._from_core(*_storage.load(path, mmap))


def knn(data: Points, queries: Points | None = None, k: int = 1, **options: Any) -> Neighbors:
    """The k nearest rows of `data` to each query, or to each row without itself.

    Takes the options of `Index` and of `Index.query`. It borrows the data, and builds only what
    pays for this many queries.
    """
    for name in options.keys() - BUILD_OPTIONS - _SEARCH_OPTIONS:
        valid = ", ".join(sorted(BUILD_OPTIONS | _SEARCH_OPTIONS))
        raise TypeError(f"knn has no option {name!r}; the valid names are: {valid}")
    search = {name: options.pop(name) for name in _SEARCH_OPTIONS & options.keys()}
    expect = _count_rows(data if queries is None else queries), as_count(k, "k")
    index = Index._from_core(*build(data, **{"copy": False, **options}, expect=expect))
    return index.query(queries, k, threads=options.get("threads"), **search)


def _count_rows(table: Any) -> int:
    """Estimates the number of rows without converting the table. Bad input is refused later."""
    shape = getattr(table, "shape", None)
    if isinstance(shape, tuple):
        # The length of a lazy array may be NaN, or may be lazy too.
        return int(shape[0]) if len(shape) == 2 and isinstance(shape[0], Integral) else 1
    holds_rows = isinstance(table, list | tuple) and (not table or hasattr(table[0], "__len__"))
    return len(table) if holds_rows else 1
