"""What searches return: named tuples of arrays that convert to sparse graphs."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar, cast

import numpy as np

from nearmost._arguments import as_flag
from nearmost._docstrings import documented
from nearmost._option_docs import GRAPH

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from scipy.sparse import csr_array

    from nearmost._arrays import Floats, Ints


NO_ID = 2**63 - 1
"""Marks an empty slot in an answer of a `DynamicIndex`."""


_NO_GRAPH = "ids cannot number the columns of a graph; search Index(index.rows(index.ids)) for one"


class _SearchResult:
    """Holds the facts about a search that `to_csr` needs and that are not fields of the tuple."""

    # Pickled results refer to these two attributes by name.
    _rows: int
    _searched_itself = False

    def _replace(self, **arrays: Any) -> Self:
        fields = tuple((cast(Any, self)._asdict() | arrays).values())
        return result(type(self), fields, self._rows, self._searched_itself)


_Result = TypeVar("_Result", bound=_SearchResult)


def result(kind: type[_Result], arrays: tuple[Any, ...], rows: int, itself: bool) -> _Result:
    """Makes the result of searching `rows` rows. `itself` says that they were also the queries."""
    made = kind(*arrays)
    made._rows = rows
    made._searched_itself = itself
    return made


class _Neighbors(NamedTuple):
    distances: Floats
    indices: Ints


class Neighbors(_SearchResult, _Neighbors):
    """The nearest rows of each query, ordered by distance and then by row. It unpacks as a tuple.

    Attributes:
        distances: A float64 array of shape (queries, k), or (k,) for one 1-D query. An empty slot
            holds infinity.
        indices: The rows, as an int64 array of the same shape. An empty slot holds the index's row
            count or, for a `DynamicIndex`, `NO_ID`, so that indexing with it fails.

    Examples:
        >>> neighbors = nearmost.knn([[0], [5]], [1], k=2, max_distance=2)
        >>> neighbors
        Neighbors(distances=array([ 1., inf]), indices=array([0, 2]))
        >>> neighbors.found
        array([ True, False])
    """

    @property
    def found(self) -> NDArray[np.bool_]:
        """Which slots are filled, as a boolean array of the shape of `indices`."""
        return self.indices < self._rows

    @documented(GRAPH)
    def to_csr(self, *, include_self: bool | None = None) -> csr_array[np.float64]:
        """Converts the neighbours to a sparse graph of their distances.

        Examples:
            >>> nearmost.knn([[0], [1], [5]]).to_csr(include_self=False).toarray()
            array([[0., 1., 0.],
                   [1., 0., 0.],
                   [0., 4., 0.]])
        """
        found = self.found
        offsets = np.append(0, np.cumsum(found.sum(axis=-1)))
        return _graph(self, offsets, self.distances[found], self.indices[found], include_self)


class _RadiusNeighbors(NamedTuple):
    offsets: Ints
    distances: Floats
    indices: Ints


class RadiusNeighbors(_SearchResult, _RadiusNeighbors):
    """The rows within a radius of each query, as three flat arrays. It unpacks as a tuple.

    Attributes:
        offsets: An int64 array of shape (queries + 1,). The neighbours of query i lie at
            `offsets[i]:offsets[i + 1]`, ordered by distance and then by row.
        distances: A float64 array with the distance of each neighbour.
        indices: An int64 array with the row of each neighbour.

    Examples:
        >>> found = nearmost.Index([[0], [1], [5]]).query_radius([[1], [4]], radius=1)
        >>> found.indices[found.offsets[0] : found.offsets[1]]
        array([1, 0])
    """

    @documented(GRAPH)
    def to_csr(self, *, include_self: bool | None = None) -> csr_array[np.float64]:
        """Converts the neighbours to a sparse graph of their distances.

        Examples:
            >>> nearmost.Index([[0], [1], [5]]).query_radius([[2]], radius=2).to_csr().toarray()
            array([[2., 1., 0.]])
        """
        return _graph(self, self.offsets, self.distances, self.indices, include_self)


class _Pairs(NamedTuple):
    distances: Floats
    indices: Ints


class Pairs(_SearchResult, _Pairs):
    """The pairs of rows that lie within a radius of each other. It unpacks as a tuple.

    Attributes:
        distances: A float64 array of shape (pairs,).
        indices: An int64 array of shape (pairs, 2). Each pair has its earlier row first, and the
            pairs ascend.

    Examples:
        >>> nearmost.Index([[0], [1], [5]]).query_pairs(radius=2)
        Pairs(distances=array([1.]), indices=array([[0, 1]]))
    """

    @documented(GRAPH)
    def to_csr(self, *, include_self: bool | None = None) -> csr_array[np.float64]:
        """Converts the pairs to a sparse graph of their distances, with each in both directions.

        Examples:
            >>> pairs = nearmost.Index([[0], [3]]).query_pairs(radius=3)
            >>> pairs.to_csr(include_self=False).toarray()
            array([[0., 3.],
                   [3., 0.]])
        """
        if self._rows == NO_ID:
            raise ValueError(_NO_GRAPH)
        starts, ends = self.indices.ravel(), self.indices[:, ::-1].ravel()
        distances = np.repeat(self.distances, 2)
        order = np.lexsort((ends, distances, starts))
        offsets = np.append(0, np.cumsum(np.bincount(starts, minlength=self._rows)))
        return _graph(self, offsets, distances[order], ends[order], include_self)


class BoxRows(NamedTuple):
    """The rows inside each box, as two flat arrays. It unpacks as a tuple.

    Attributes:
        offsets: An int64 array of shape (boxes + 1,). The rows inside box i lie at
            `offsets[i]:offsets[i + 1]`, in the order of the rows.
        indices: An int64 array of rows.

    Examples:
        >>> nearmost.Index([[0], [1], [5]]).query_box([[0], [4]], [[1], [9]])
        BoxRows(offsets=array([0, 2, 3]), indices=array([0, 1, 2]))
    """

    offsets: Ints
    indices: Ints


def _graph(
    found: _SearchResult, offsets: Ints, distances: Floats, indices: Ints, include_self: bool | None
) -> csr_array[np.float64]:
    from scipy.sparse import csr_array

    if found._rows == NO_ID:
        raise ValueError(_NO_GRAPH)
    if found._searched_itself and include_self is None:
        raise TypeError(
            "a search without queries leaves each row out of its own neighbours, so to_csr needs "
            "include_self=True (for scikit-learn's metric='precomputed') or include_self=False"
        )
    if as_flag(include_self, "include_self"):
        if not found._searched_itself:
            raise ValueError("include_self=True needs a search without queries")
        distances = np.insert(distances, offsets[:-1], 0.0)
        indices = np.insert(indices, offsets[:-1], np.arange(found._rows))
        offsets = offsets + np.arange(len(offsets))
    # Much of SciPy and scikit-learn takes only 32-bit positions.
    position = np.int32 if max(len(indices), found._rows) < 2**31 else np.int64
    return csr_array(
        (distances.copy(), indices.astype(position), offsets.astype(position)),
        shape=(len(offsets) - 1, found._rows),
    )
