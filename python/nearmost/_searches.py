"""The searches that `Index` and `DynamicIndex` share."""

from __future__ import annotations

from math import inf
from typing import TYPE_CHECKING, Any

import numpy as np

from nearmost import _storage
from nearmost._arguments import as_count, as_float, as_one_or_each
from nearmost._arrays import as_floats
from nearmost._build import ALGORITHMS
from nearmost._docstrings import documented
from nearmost._encoded import as_encoded
from nearmost._groups import Groups
from nearmost._input import as_queries, schema_for
from nearmost._option_docs import SEARCHING
from nearmost._results import BoxRows, Neighbors, Pairs, RadiusNeighbors, result
from nearmost._search import SearchContext

if TYPE_CHECKING:
    from collections.abc import Callable

    from numpy.typing import ArrayLike

    from nearmost import _core
    from nearmost._arrays import Floats, Ints
    from nearmost._build import Algorithm, Metric
    from nearmost._input import Points, Rows
    from nearmost._search import Match, Progress, Stats, Traversal

    PlainQuery = Callable[[object, object, object, object], tuple[Floats, Ints] | None]

_new_tuple = tuple.__new__
_DEPTH_FIRST: Traversal = "depth_first"


class Searches:
    """The base of both kinds of index."""

    def _set_up(
        self, core: _core.Index, labels: _storage.Labels, plain_query: PlainQuery, no_row: int
    ) -> None:
        """`no_row` is what marks an empty slot."""
        self._schema = schema_for(core.metric, core.columns, labels.columns, core.omits_nan)
        self._groups = labels.groups
        self._plain_query = plain_query
        self._rows = no_row

    def _set_core(self, core: Any, labels: _storage.Labels) -> None:
        raise NotImplementedError

    def _current(self) -> _core.Index:
        """The rows as they are now."""
        raise NotImplementedError

    def _searchable(self, queries: Rows | None) -> _core.Index:
        """The same, ready for a search of these queries."""
        return self._current()

    def __getstate__(self) -> dict[str, Any]:
        state = {**vars(self), "_core": _storage.state_of(self._current())}
        state["_names"], state["_groups"] = self._schema.names, self._groups.encode()
        for name in "_plain_query", "_schema", "_dynamic":
            state.pop(name, None)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        # A pickle from version 0.1.0 has neither column names nor groups.
        labels = _storage.Labels(
            vars(self).pop("_names", None), Groups.decode(state.get("_groups", b""))
        )
        self._set_core(_storage.restore(*vars(self).pop("_core")), labels)

    def __len__(self) -> int:
        return self._current().size

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}(shape={self.shape}, metric={self.metric!r}, "
            f"algorithm={self.algorithm!r}, nbytes={self.nbytes})"
        )

    @property
    def shape(self) -> tuple[int, int]:
        """The rows and columns of the data."""
        return len(self), self._schema.columns

    @property
    def metric(self) -> Metric:
        """The metric's own name, whichever alias was given, or the callable."""
        core = self._current()
        return core.metric if core.function is None else core.function.func

    @property
    def algorithm(self) -> Algorithm:
        """The algorithm in use, which is "brute" where a tree cannot bound the metric."""
        return ALGORITHMS[self._current().algorithm]

    @property
    def nbytes(self) -> int:
        """The memory that the index holds, without the data that it borrows."""
        return self._current().nbytes

    @documented(SEARCHING)
    def query(
        self,
        queries: Points | None = None,
        k: int = 1,
        *,
        max_distance: ArrayLike = inf,
        traversal: Traversal = _DEPTH_FIRST,
        allowed: ArrayLike | None = None,
        query_groups: ArrayLike | None = None,
        match: Match | None = None,
        threads: int | None = None,
        progress: Progress = None,
        stats: Stats | None = None,
    ) -> Neighbors:
        """Finds the k nearest rows of each query.

        Args:
            k: How many neighbours to find for each query. An `Index` refuses more than it has rows
                to give, and a `DynamicIndex` leaves the extra slots empty.

        Returns:
            `Neighbors(distances, indices)`, each of shape (queries, k), or (k,) for one 1-D query.
            They are ordered by distance and then by row, and `found` marks the filled slots.

        Examples:
            >>> index = nearmost.Index([[0], [1], [5]])
            >>> index.query([4], k=2)
            Neighbors(distances=array([1., 3.]), indices=array([2, 1]))
            >>> index.query([4], allowed=[True, False, False]).indices
            array([0])
        """
        if (
            allowed is None
            and query_groups is None
            and match is None
            and progress is None
            and stats is None
            and traversal is _DEPTH_FIRST
        ):
            # One query of a tree takes less time than the conversions below, so the core first
            # tries the arguments as they are. It gives None if any of them needs converting.
            arrays = self._plain_query(queries, k, max_distance, threads)
            if arrays is not None:
                neighbors = _new_tuple(Neighbors, arrays)
                neighbors._rows = self._rows
                return neighbors
        rows, flat = as_queries(queries, self._schema)
        k, core = as_count(k, "k"), self._searchable(rows)
        limits = as_one_or_each(max_distance, "max_distance", _count(core, rows), "queries")
        with self._request(
            core, rows, query_groups, match, allowed, threads, progress, stats, traversal
        ) as request:
            arrays = core.query(rows, k, limits, flat, request)
        return result(Neighbors, arrays, self._rows, rows is None)

    @documented(SEARCHING)
    def query_radius(
        self,
        queries: Points | None = None,
        *,
        radius: ArrayLike,
        allowed: ArrayLike | None = None,
        query_groups: ArrayLike | None = None,
        match: Match | None = None,
        threads: int | None = None,
        progress: Progress = None,
        stats: Stats | None = None,
    ) -> RadiusNeighbors:
        """Finds the rows at or within a distance of each query.

        Returns:
            `RadiusNeighbors(offsets, distances, indices)`, three flat arrays. The neighbours of
            query i lie at `offsets[i]:offsets[i + 1]`, nearest first.

        Examples:
            >>> index = nearmost.Index([[0], [1], [5]])
            >>> offsets, distances, indices = index.query_radius([[1], [4]], radius=1)
            >>> np.split(indices, offsets[1:-1])
            [array([1, 0]), array([2])]
        """
        return self._query_radius(
            queries,
            radius,
            query_groups,
            match,
            allowed=allowed,
            threads=threads,
            progress=progress,
            stats=stats,
        )

    @documented(SEARCHING)
    def count_radius(
        self,
        queries: Points | None = None,
        *,
        radius: ArrayLike,
        allowed: ArrayLike | None = None,
        query_groups: ArrayLike | None = None,
        match: Match | None = None,
        threads: int | None = None,
        progress: Progress = None,
        stats: Stats | None = None,
    ) -> Ints:
        """Counts the rows at or within a distance of each query, without listing them.

        Returns:
            An int64 array of shape (queries,), or a scalar for one 1-D query.

        Examples:
            >>> nearmost.Index([[0], [1], [5]]).count_radius([[1], [4]], radius=1)
            array([2, 1])
        """
        rows, flat = as_queries(queries, self._schema)
        core = self._searchable(rows)
        radii = as_one_or_each(radius, "radius", _count(core, rows), "queries")
        with self._request(
            core, rows, query_groups, match, allowed, threads, progress, stats
        ) as request:
            counts = core.count_radius(rows, radii, request)
        return counts[0] if flat else counts

    @documented(SEARCHING)
    def query_pairs(
        self,
        *,
        radius: float,
        allowed: ArrayLike | None = None,
        match: Match | None = None,
        threads: int | None = None,
        progress: Progress = None,
        stats: Stats | None = None,
    ) -> Pairs:
        """Finds each pair of indexed rows that lie at or within a distance of each other.

        Args:
            radius: The greatest distance to include.
            match: "same" keeps only pairs within a group, and "other" only pairs across groups.

        Returns:
            `Pairs(distances, indices)`, of shapes (pairs,) and (pairs, 2). Each pair is listed
            once with its earlier row first, and the pairs ascend.

        Examples:
            >>> nearmost.Index([[0], [1], [5]]).query_pairs(radius=4).indices
            array([[0, 1],
                   [1, 2]])
        """
        core = self._searchable(None)
        with self._request(core, None, None, match, allowed, threads, progress, stats) as request:
            lengths, ends = core.query_pairs(as_float(radius, "radius"), request)
        return result(Pairs, (lengths, ends.reshape(-1, 2)), self._rows, True)

    @documented(SEARCHING)
    def query_box(
        self,
        low: Points,
        high: Points,
        *,
        allowed: ArrayLike | None = None,
        query_groups: ArrayLike | None = None,
        match: Match | None = None,
        threads: int | None = None,
        progress: Progress = None,
        stats: Stats | None = None,
    ) -> BoxRows:
        """Finds the rows inside each axis-aligned box, its sides included.

        Rows are compared as they were given, whatever the metric or `box_size`.

        Args:
            low: The lowest corner, of shape (columns,) or (boxes, columns). It may be infinite.
            high: The highest corner, in the same form.

        Returns:
            `BoxRows(offsets, indices)`. The rows inside box i lie at `offsets[i]:offsets[i + 1]`,
            in the order of the rows.

        Examples:
            >>> nearmost.Index([[0, 0], [1, 9], [5, 5]]).query_box([1, 0], [np.inf, 6]).indices
            array([2])
        """
        schema = self._schema._replace(boolean=False)
        lows, highs = (
            as_queries(side if as_encoded(side) is None else as_floats(side, "box"), schema)[0]
            for side in (low, high)
        )
        if not isinstance(lows, np.ndarray) or not isinstance(highs, np.ndarray):
            raise TypeError("low and high must be dense arrays of numbers")
        if lows.shape[1] == highs.shape[1] and 1 in (len(lows), len(highs)):
            lows, highs = np.broadcast_arrays(lows, highs)
        core = self._searchable(lows)
        with self._request(
            core, lows, query_groups, match, allowed, threads, progress, stats
        ) as request:
            return BoxRows(*core.query_box(lows, highs, request))

    def save(self, path: _storage.Path) -> None:
        """Writes the index to a file, for `nearmost.load`.

        Args:
            path: The file to write. A crash or a full disk leaves an older file there whole.

        Raises:
            ValueError: If the metric is a callable. Pickle such an index instead.
            OSError: If the file cannot be written.

        Examples:
            >>> nearmost.Index([[0, 0], [3, 4]]).save("points.nearmost")
            >>> nearmost.load("points.nearmost").shape
            (2, 2)
        """
        _storage.save(self._current(), _storage.Labels(self._schema.names, self._groups), path)

    def _query_radius(
        self,
        queries: Points | None,
        radius: ArrayLike,
        query_groups: ArrayLike | None = None,
        match: Match | None = None,
        *,
        by_row: bool = False,
        distances: bool = True,
        **options: Any,
    ) -> RadiusNeighbors:
        """`query_radius`, with each query's rows in row order if `by_row` or not `distances`."""
        rows, _ = as_queries(queries, self._schema)
        core = self._searchable(rows)
        radii = as_one_or_each(radius, "radius", _count(core, rows), "queries")
        with self._request(core, rows, query_groups, match, **options) as request:
            arrays = core.query_radius(rows, radii, by_row, distances, request)
        return result(RadiusNeighbors, arrays, self._rows, rows is None)

    def _request(
        self,
        core: _core.Index,
        rows: Rows | None,
        query_groups: ArrayLike | None,
        match: Match | None,
        *options: Any,
        **named: Any,
    ) -> SearchContext:
        codes = None
        if query_groups is not None:
            codes = self._groups.of_queries(query_groups, _count(core, rows))
            match = "same" if match is None else match
        return SearchContext(core.size, match, codes, *options, **named)


def _count(core: _core.Index, queries: Rows | None) -> int:
    return core.size if queries is None else queries.shape[0]
