"""SciPy's KD-tree interface over `Index`."""

from __future__ import annotations

from functools import cached_property
from math import inf, isnan, nextafter
from typing import TYPE_CHECKING, Any

import numpy as np

from nearmost import _core
from nearmost._arguments import as_choice, as_flag, as_float
from nearmost._arrays import as_contiguous, as_floats
from nearmost._docstrings import documented
from nearmost._index import Index
from nearmost._pairs import count_pairs, list_pairs
from nearmost.spatial._conventions import (
    MATRIX_TYPES,
    as_box,
    as_matrix,
    as_radii,
    as_weights,
    threads_for_workers,
    transposed,
)
from nearmost.spatial._option_docs import BUILDING, SEARCHING
from nearmost.spatial._ranks import as_ranks, query_ranks

if TYPE_CHECKING:
    from collections.abc import Callable

    from numpy.typing import ArrayLike, NDArray

    from nearmost._arrays import Floats, Ints
    from nearmost._build import Algorithm

_MAX_CACHED_INDEXES = 4


@documented(BUILDING)
class cKDTree:
    """A drop-in for `scipy.spatial.cKDTree`. Its answers are exact, and ties go to the lower row.

    It has the attributes `data`, `n`, `m`, `leafsize`, `mins`, `maxes` and `boxsize`.

    Examples:
        >>> from nearmost.spatial import cKDTree
        >>> cKDTree([[0, 0], [3, 4]]).query([3, 3])
        (1.0, 1)
    """

    _row_type: Callable[[Any], Any] = int

    def __init__(
        self,
        data: ArrayLike,
        leafsize: int = 16,
        compact_nodes: bool = True,
        copy_data: bool = False,
        balanced_tree: bool = True,
        boxsize: ArrayLike | None = None,
    ) -> None:
        self.data = as_floats(data, "data")
        if as_flag(copy_data, "copy_data"):
            self.data = self.data.copy()
        if self.data.ndim != 2 or self.data.shape[1] == 0:
            raise ValueError(f"data must have shape (n, m), but has shape {self.data.shape}")
        if not 1 <= as_float(leafsize, "leafsize") < inf:
            raise ValueError(f"leafsize must be finite and at least 1, but is {leafsize}")
        self.n, self.m = self.data.shape
        self.leafsize = int(leafsize)
        self.boxsize = None if boxsize is None else as_box(boxsize, self.data)
        self._periods = None if self.boxsize is None else self.boxsize.tolist()
        self._indexes: dict[tuple[float, Algorithm], Index] = {}
        self._index(2)

    def __getstate__(self) -> dict[str, Any]:
        """Leaves out the indexes, which would double the size. They are rebuilt on first use."""
        return {**vars(self), "_indexes": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        # The core reads `data` as queries, and pickle's out-of-band buffers may be unaligned.
        self.data = as_contiguous(self.data, np.float64)

    @cached_property
    def mins(self) -> Floats:
        """The least value in each column."""
        return self.data.min(axis=0) if self.n else np.zeros(self.m)

    @cached_property
    def maxes(self) -> Floats:
        """The greatest value in each column."""
        return self.data.max(axis=0) if self.n else np.zeros(self.m)

    @documented(SEARCHING)
    def query(
        self,
        x: ArrayLike,
        k: ArrayLike = 1,
        eps: float = 0.0,
        p: float = 2.0,
        distance_upper_bound: float = inf,
        workers: int = 1,
    ) -> tuple[Any, Any]:
        """Finds the k nearest rows of each point.

        Args:
            k: The number of neighbours, or a list of the ranks to return, counted from 1.
            distance_upper_bound: Leaves out rows at this distance or farther.

        Returns:
            The distances and the rows, each of shape (..., k). A plain k of 1 drops the last axis.
            A missing neighbour has distance infinity and row `n`.

        Examples:
            >>> from nearmost.spatial import KDTree
            >>> KDTree([[0], [1], [5]]).query([4], k=2)
            (array([1., 3.]), array([2, 1]))
        """
        ranks = as_ranks(k)
        queries, shape = self._queries(x)
        bound = as_float(distance_upper_bound, "distance_upper_bound")
        if isnan(bound):
            raise ValueError("distance_upper_bound must not be NaN")
        # SciPy's bound is exclusive, and that of an `Index` is inclusive.
        limit = inf if bound == inf else nextafter(bound, 0)
        available = self.n if bound > 0 else 0
        threads = threads_for_workers(workers)
        distances, rows = query_ranks(
            self._index(p), queries, ranks, available, self.n, limit, threads
        )
        if not isinstance(ranks, int) or ranks > 1:
            shape = (*shape, rows.shape[1])
        elif not shape:
            return distances.item(), self._row_type(rows.item())
        return distances.reshape(shape), rows.reshape(shape)

    @documented(SEARCHING)
    def query_ball_point(
        self,
        x: ArrayLike,
        r: ArrayLike,
        p: float = 2.0,
        eps: float = 0.0,
        workers: int = 1,
        return_sorted: bool | None = None,
        return_length: bool = False,
    ) -> Any:
        """Finds the rows at or within a distance of each point.

        Args:
            r: The greatest distance to include. It is one number, or one for each point.
            return_sorted: Has no effect, since the rows always ascend.
            return_length: Counts the rows instead of listing them.

        Returns:
            A list of rows for one point, or an object array of such lists with the shape of `x`
            less its last axis. With `return_length`, each list is replaced by its length.

        Examples:
            >>> from nearmost.spatial import KDTree
            >>> KDTree([[0], [1], [5]]).query_ball_point([2], r=2)
            [0, 1]
        """
        queries, shape = self._queries(x)
        radii = as_radii(r, shape)
        core, request = self._index(p)._core, self._request(threads_for_workers(workers))
        if as_flag(return_length, "return_length"):
            counts = core.count_radius(queries, radii, request)
            return counts.reshape(shape) if shape else counts[0]
        offsets, _, rows = core.query_radius(queries, radii, True, False, request)
        lists = _core.lists_of(offsets, rows, self.n)
        return np.fromiter(lists, object, len(lists)).reshape(shape) if shape else lists[0]

    @documented(SEARCHING)
    def query_ball_tree(
        self, other: cKDTree, r: float, p: float = 2.0, eps: float = 0.0
    ) -> list[list[int]]:
        """Finds the rows of another tree at or within a distance of each point of this one.

        Returns:
            A list of n lists, each with rows of `other` in ascending order.

        Examples:
            >>> from nearmost.spatial import KDTree
            >>> KDTree([[0], [5]]).query_ball_tree(KDTree([[1], [4], [6]]), r=1)
            [[0], [1, 2]]
        """
        other = self._as_compatible_tree(other)
        if self.n > 2 * other.n:
            offsets, _, rows = self._radius_search(other, r, p, distances=False)
            offsets, rows = transposed(offsets, rows, self.n)
        else:
            offsets, _, rows = other._radius_search(self, r, p, distances=False)
        return _core.lists_of(offsets, rows, other.n)

    @documented(SEARCHING)
    def query_pairs(
        self, r: float, p: float = 2.0, eps: float = 0.0, output_type: str = "set"
    ) -> Any:
        """Finds each pair of rows that lie at or within a distance of each other.

        Args:
            output_type: "set", or "ndarray", which is much quicker for many pairs.

        Returns:
            The pairs i < j, as a set of tuples or as an array of shape (pairs, 2) in any order.

        Examples:
            >>> from nearmost.spatial import KDTree
            >>> KDTree([[0], [1], [5]]).query_pairs(r=2)
            {(0, 1)}
        """
        as_choice(output_type, "output_type", ("set", "ndarray"))
        pairs = list_pairs(self._tree(p), as_float(r, "r"))
        return _core.set_of(pairs, self.n) if output_type == "set" else pairs

    @documented(SEARCHING)
    def count_neighbors(
        self,
        other: cKDTree,
        r: ArrayLike,
        p: float = 2.0,
        weights: ArrayLike | tuple[ArrayLike | None, ArrayLike | None] | None = None,
        cumulative: bool = True,
    ) -> Any:
        """Counts the pairs of a point here and a point of another tree, within each radius.

        Args:
            r: One radius, or a 1-D array of them.
            weights: A tuple with an array of weights or None for each tree, or one array if `other`
                is this tree. A pair then counts as the product of its two weights.
            cumulative: False leaves the pairs within each radius out of the next one's count. The
                radii must then ascend.

        Returns:
            The counts, with the shape of `r`. They are integers without weights, and floats with.

        Examples:
            >>> from nearmost.spatial import KDTree
            >>> KDTree([[0], [5]]).count_neighbors(KDTree([[1], [4], [6]]), r=[1, 4])
            array([3, 5])
        """
        radii = as_floats(r, "r")
        if radii.ndim > 1:
            raise ValueError(f"r must be one radius or a list, but has shape {radii.shape}")
        if not isinstance(weights, tuple):
            if weights is not None and other is not self:
                raise ValueError("two trees need a tuple of weights, one array or None for each")
            weights = weights, weights
        if len(weights) != 2:
            raise ValueError(f"a tuple of weights needs two items, but has {len(weights)}")
        other = self._as_compatible_tree(other)
        first, second = weights
        own_weights, other_weights = as_weights(first, self.n), as_weights(second, other.n)
        options: dict[str, Any] = {
            "radii": np.atleast_1d(radii),
            "cumulative": as_flag(cumulative, "cumulative"),
        }
        if self.n == 0 or other.n == 0:
            counts = np.zeros(radii.size, np.int64 if first is None and second is None else float)
        elif other is self and first is second:
            counts = self._count_own_pairs(p, own_weights, **options)
        elif self.n >= other.n:
            counts = count_pairs(
                self._tree(p), other.data, weights=(own_weights, other_weights), **options
            )
        else:
            counts = count_pairs(
                other._tree(p), self.data, weights=(other_weights, own_weights), **options
            )
        if radii.ndim:
            return counts
        return counts[0] if counts.dtype == float else counts.item()

    @documented(SEARCHING)
    def sparse_distance_matrix(
        self, other: cKDTree, max_distance: float, p: float = 2.0, output_type: str = "dok_matrix"
    ) -> Any:
        """Measures the distances from these rows to those of another tree, up to a limit.

        Args:
            max_distance: The greatest distance to include.
            output_type: "dok_array", "coo_array", "dok_matrix", "coo_matrix", "dict" or "ndarray".

        Returns:
            A sparse matrix of shape (n, other.n), a dict from (i, j) to the distance, or for
            "ndarray" an array of records with the fields i, j and v.

        Examples:
            >>> from nearmost.spatial import KDTree
            >>> KDTree([[0], [5]]).sparse_distance_matrix(KDTree([[2]]), 2, output_type="dict")
            {(0, 0): 2.0}
        """
        as_choice(output_type, "output_type", MATRIX_TYPES)
        other = self._as_compatible_tree(other)
        max_distance = as_float(max_distance, "max_distance")
        data_tree, query_tree = (self, other) if self.n > other.n else (other, self)
        offsets, distances, rows = data_tree._radius_search(
            query_tree, max_distance, p, distances=True
        )
        queries = np.repeat(np.arange(query_tree.n), np.diff(offsets))
        i, j = (queries, rows) if query_tree is self else (rows, queries)
        return as_matrix(i, j, distances, (self.n, other.n), output_type)

    def _index(self, p: float, algorithm: Algorithm = "auto") -> Index:
        """The index for this p, which is built on first use.

        An index cannot be empty, so an empty tree indexes one dummy row, which `_request` masks.
        """
        p = as_float(p, "p")
        index = self._indexes.get((p, algorithm))
        if index is None:
            if not p >= 1:
                raise ValueError(f"p must be from 1 to infinity, but is {p}")
            data = self.data if self.n else np.zeros((1, self.m))
            index = Index(data, metric="minkowski", p=p, algorithm=algorithm, box_size=self.boxsize)
            if len(self._indexes) >= _MAX_CACHED_INDEXES:
                self._indexes.clear()
            self._indexes[p, algorithm] = index
        return index

    def _tree(self, p: float) -> Index:
        """An index for this p that is a tree, as a dual-tree traversal needs."""
        index = self._index(p)
        return self._index(p, "kd_tree") if index.algorithm == "brute" else index

    def _request(self, threads: int | None) -> _core.Request:
        """The options for a direct call to the core, which avoids the overhead of `Index`."""
        return _core.Request(
            None if self.n else np.zeros(1, bool), 0, threads or 0, None, False, 0, None
        )

    def _queries(self, x: ArrayLike) -> tuple[Floats, tuple[int, ...]]:
        """The points as a 2-D table, and their original shape without its last axis."""
        points = as_floats(x, "queries")
        if (points.shape[-1] if points.ndim else 1) != self.m:
            raise ValueError(f"x has shape {points.shape}, but its last axis must be {self.m} long")
        return points.reshape(-1, self.m), points.shape[:-1]

    def _as_compatible_tree(self, other: Any) -> cKDTree:
        """The other tree, which may be SciPy's, converted to a tree in this tree's box."""
        if not hasattr(other, "boxsize"):
            raise TypeError(f"other must be a KDTree, but is of type {type(other).__name__}")
        if other.m != self.m:
            raise ValueError(f"this tree has {self.m} columns, but the other has {other.m}")
        if isinstance(other, cKDTree) and other._periods == self._periods:
            return other
        return cKDTree(other.data, boxsize=self.boxsize)

    def _radius_search(
        self, other: cKDTree, r: float, p: float, *, distances: bool
    ) -> tuple[Ints, Floats, Ints]:
        """The rows here within `r` of each point of `other`."""
        radius = np.array(as_float(r, "r"))
        core = self._index(p)._core
        return core.query_radius(other.data, radius, True, distances, self._request(None))

    def _count_own_pairs(
        self, p: float, weights: Floats | None, radii: Floats, cumulative: bool
    ) -> NDArray[Any]:
        """Counts as SciPy does: each pair of rows in both orders, and each row with itself."""
        once = count_pairs(
            self._tree(p), None, radii, weights=(weights, None), cumulative=cumulative
        )
        own = (radii >= 0) * (self.n if weights is None else np.square(weights).sum())
        counts: NDArray[Any] = 2 * once + (own if cumulative else np.diff(own, prepend=0))
        return counts


@documented(BUILDING)
class KDTree(cKDTree):
    """A drop-in for `scipy.spatial.KDTree`. Its answers are exact, and ties go to the lower row.

    As in SciPy, it differs from `cKDTree` only in its default `leafsize`, and in returning a single
    row number as a NumPy integer.

    Examples:
        >>> from nearmost.spatial import KDTree
        >>> KDTree([[1], [5]], boxsize=10).query([[9]])
        (array([2.]), array([0]))
    """

    _row_type = np.intp

    def __init__(
        self,
        data: ArrayLike,
        leafsize: int = 10,
        compact_nodes: bool = True,
        copy_data: bool = False,
        balanced_tree: bool = True,
        boxsize: ArrayLike | None = None,
    ) -> None:
        super().__init__(data, leafsize, compact_nodes, copy_data, balanced_tree, boxsize)
